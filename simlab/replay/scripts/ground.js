// What gives a sense of place: a grid, shadows and the axes.

const AXES = [
  ["x", [1, 0, 0], "#e5534b"],
  ["y", [0, 1, 0], "#3aa657"],
  ["z", [0, 0, 1], "#4c8dff"],
];
const RING = wholeNumbers(0, 11).map((step) => [Math.cos((step * Math.PI) / 6), Math.sin((step * Math.PI) / 6), 0]);

/** A grid just under a framing. It lies at z = 0 where that is close. */
function gridUnder({ centre, radius, lowest }) {
  const cell = roundStep(radius / 6);
  const height = Math.abs(lowest) < radius / 4 ? 0 : (Math.floor(lowest / (cell / 2) + 1e-3) * cell) / 2;
  return { cell, height, centre: [centre[0], centre[1], height], radius: 2.2 * radius };
}

/** Lines across a disc, which fade toward its edge. */
function paintGrid(pen, view, { cell, centre, radius }, colour) {
  pen.lineWidth = 1;
  for (const [across, along] of [
    [
      [1, 0, 0],
      [0, 1, 0],
    ],
    [
      [0, 1, 0],
      [1, 0, 0],
    ],
  ]) {
    const middle = dot(centre, across);
    for (const line of wholeNumbers(Math.ceil((middle - radius) / cell), Math.floor((middle + radius) / cell))) {
      const offset = line * cell - middle;
      const nearness = Math.max(0, 1 - (offset / radius) ** 2);
      const [through, half] = [plus(centre, times(across, offset)), times(along, radius * Math.sqrt(nearness))];
      const [from, to] = [minus(through, half), plus(through, half)].map(view.project);
      const fade = [
        [0, 0, 0],
        [0.5, 0, 0.42 * nearness],
        [1, 0, 0],
      ];
      pen.strokeStyle = shaded(pen.createLinearGradient(from.x, from.y, to.x, to.y), colour, fade);
      strokeLine(pen, from, to);
    }
  }
}

function convexHull(points) {
  const turnsLeft = (a, b, c) => (b.x - a.x) * (c.y - a.y) > (b.y - a.y) * (c.x - a.x);
  function half(sorted) {
    const chain = [];
    for (const point of sorted) {
      while (chain.length > 1 && !turnsLeft(chain.at(-2), chain.at(-1), point)) chain.pop();
      chain.push(point);
    }
    return chain.slice(0, -1);
  }
  points.sort((a, b) => a.x - b.x || a.y - b.y);
  return [...half(points), ...half(points.reverse())];
}

/** The shadows that a light straight above casts on the level plane at `height`. */
function paintShadows(pen, view, shapes, height, colour) {
  const shadows = new Path2D();
  for (const { points, radius, centre } of shapes) {
    const below = points.map(([x, y]) => [x, y, height]);
    const outline = radius ? below.flatMap((point) => RING.map((step) => plus(point, times(step, radius)))) : below;
    if (centre[2] > height && view.sees({ points: outline }))
      shadows.addPath(polygon(convexHull(outline.map(view.project))));
  }
  pen.fillStyle = colour;
  pen.fill(shadows);
}

/** Shadows on the top of a level box, such as a table. */
function paintShadowsOnBox(pen, view, box, shapes, colour) {
  const top = facesToward(box, view.eye).find((face) => face.normal[2] > 0.999);
  if (!top) return;
  pen.save();
  pen.clip(polygon(top.corners.map(view.project)));
  paintShadows(pen, view, shapes, top.middle[2], colour);
  pen.restore();
}

function paintAxes(pen, view) {
  const origin = { x: 42, y: view.height - 36 };
  Object.assign(pen, {
    lineWidth: 1.5,
    font: "600 11px system-ui, sans-serif",
    textAlign: "center",
    textBaseline: "middle",
  });
  for (const [name, axis, colour] of AXES) {
    const at = (pixels) => ({
      x: origin.x + pixels * dot(axis, view.right),
      y: origin.y - pixels * dot(axis, view.up),
    });
    pen.strokeStyle = pen.fillStyle = colour;
    strokeLine(pen, origin, at(20));
    pen.fillText(name, at(29).x, at(29).y);
  }
}
