// What the camera looks at through a whole episode.

const FRAMING_SAMPLES = 24;

/** How far from `centre` the farthest part of some shapes lies. */
function farthest(shapes, centre) {
  const distances = shapes.flatMap(({ points, radius }) => points.map((point) => norm(minus(point, centre)) + radius));
  return extent(distances)[1];
}

/** The sphere around the box around some shapes. */
function boundsOf(shapes) {
  const along = (axis) =>
    shapes.flatMap(({ points, radius }) => points.flatMap((p) => [p[axis] - radius, p[axis] + radius]));
  const ends = [0, 1, 2].map((axis) => extent(along(axis)));
  const centre = ends.map(([low, high]) => (low + high) / 2);
  return { centre, radius: farthest(shapes, centre) || 1, lowest: ends[2][0] };
}

/** All but the fixtures, at times spread over each track. What a blow-up threw far from the `start` is left out. */
function movingShapes(tracks, start) {
  const { centre, radius } = boundsOf(start);
  const shares = wholeNumbers(0, FRAMING_SAMPLES).map((step) => step / FRAMING_SAMPLES);
  const shapes = tracks.flatMap((track) => shares.flatMap((share) => shapesAt(track, share * track.end)));
  return shapes.filter((shape) => shape.role !== "fixture" && farthest([shape], centre) < Math.max(20 * radius, 5));
}

/** Frames what moves and the small fixtures close to it, from a distance that clears the large ones. */
function framing(tracks) {
  const start = shapesAt(tracks[0], 0);
  const moving = movingShapes(tracks, start);
  const subject = moving.length ? moving : start;
  const action = boundsOf(subject);
  const isClose = (shape) => shape.reach < action.radius / 2 && farthest([shape], action.centre) < 1.5 * action.radius;
  const { centre, radius, lowest } = boundsOf([...subject, ...start.filter(isClose)]);
  const distance = Math.max(4.5 * radius, 1.6 * farthest(start, centre));
  return { centre, radius, distance, lowest: Math.min(lowest, boundsOf(start).lowest) };
}
