// What the camera looks at through a whole episode.

const FRAMING_SAMPLES = 24;

/** How far from `centre` the farthest part of some shapes lies. */
function farthest(shapes, centre) {
  const distance = (shape) => {
    const offset = minus(shape.centre, centre);
    return Math.max(norm(offset) + reachAlong(shape, unit(offset)), reachOf(shape));
  };
  return extent(shapes.map(distance))[1];
}

/** The sphere around the box around some shapes. */
function boundsOf(shapes) {
  const along = (axis) =>
    shapes.flatMap((one) => [-1, 1].map((side) => dot(one.centre, axis) + side * reachAlong(one, axis)));
  const ends = AXES.map((axis) => extent(along(axis)));
  const centre = ends.map(([low, high]) => (low + high) / 2);
  return { centre, radius: farthest(shapes, centre) || 1, lowest: ends[2][0] };
}

/** Where the body stands on the ground. */
function footing(shapes) {
  const [x, y] = mean(shapes.filter((shape) => shape.role === "body").map((shape) => shape.centre));
  return [x, y, 0];
}

/**
 * Frames what moves and the small fixtures close to it, from a distance that clears the large ones. What a blow-up
 * threw far away is left out. A body that travels far is followed, and `centre` is then relative to its footing.
 */
function framing(tracks, geoms) {
  const shares = wholeNumbers(0, FRAMING_SAMPLES).map((step) => step / FRAMING_SAMPLES);
  const samples = tracks.map((track) => shares.map((share) => shapesAt(track, share * track.end, geoms)));
  const moves = (shape) => shape.role !== "fixture";
  const [opening] = samples[0];
  const size = boundsOf(opening.some(moves) ? opening.filter(moves) : opening).radius;
  const travel = samples[0].map((shapes) => norm(minus(footing(shapes), footing(opening))));
  const follows = travel.filter((distance) => distance > 2 * size).length > FRAMING_SAMPLES / 4;
  const followed = (shapes, by = footing(shapes)) => shapes.map((one) => ({ ...one, centre: minus(one.centre, by) }));
  const frames = follows
    ? samples[0].map((shapes) => followed(shapes.filter(({ role }) => role === "body")))
    : samples.flat();

  const [start] = frames;
  const home = boundsOf(start);
  const moving = frames
    .flat()
    .filter((one) => moves(one) && farthest([one], home.centre) < Math.max(20 * home.radius, 5));
  const subject = moving.length ? moving : start;
  const action = boundsOf(subject);
  const isClose = (one) => reachOf(one) < action.radius / 2 && farthest([one], action.centre) < 1.5 * action.radius;
  const bounds = boundsOf([...subject, ...start.filter(isClose)]);
  const radius = bounds.radius * (follows ? 1.4 : 1);
  const distance = Math.max(4.5 * radius, 1.6 * farthest(start, bounds.centre));
  return { centre: bounds.centre, radius, distance, follows, lowest: Math.min(bounds.lowest, home.lowest) };
}

/** The model's floor, or else a grid just under a framing. That lies at z = 0 where that is close. */
function gridUnder({ radius, lowest }, floor) {
  const cell = roundStep(radius / 6);
  const under = Math.abs(lowest) < radius / 4 ? 0 : (Math.floor(lowest / (cell / 2) + 1e-3) * cell) / 2;
  return { cell, height: floor ?? under, radius: 2.2 * radius };
}
