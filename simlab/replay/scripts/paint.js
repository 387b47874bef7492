// Painting single shapes on a 2D canvas. A colour is "#rrggbb".

const THINNEST = 1.25; // the radius, in pixels, below which a shape would fade from sight

/** A colour moved toward white (brightness up to 1) or black (down to -1). */
function shade(colour, brightness, opacity = 1) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const moved = channels.map((value) => value + brightness * (brightness > 0 ? 255 - value : value));
  return `rgb(${moved.join(" ")} / ${opacity})`;
}

/** Each stop is [place, brightness, opacity]. */
function shaded(gradient, colour, stops) {
  for (const [place, brightness, opacity] of stops) gradient.addColorStop(place, shade(colour, brightness, opacity));
  return gradient;
}

function disc(view, point, radius) {
  const { x, y, scale } = view.project(point);
  return { x, y, r: Math.max(THINNEST, radius * scale) };
}

function circle({ x, y, r }) {
  const path = new Path2D();
  path.arc(x, y, r, 0, 2 * Math.PI);
  return path;
}

function polygon(corners) {
  const path = new Path2D();
  for (const { x, y } of corners) path.lineTo(x, y);
  path.closePath();
  return path;
}

function strokeLine(pen, from, to) {
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
  pen.stroke();
}

function paintBall(pen, ball, colour) {
  const { x, y, r } = ball;
  const gradient = pen.createRadialGradient(x - 0.35 * r, y - 0.4 * r, 0, x - 0.1 * r, y - 0.1 * r, 1.15 * r);
  pen.fillStyle = shaded(gradient, colour, [
    [0, 0.6],
    [0.5, 0],
    [1, -0.45],
  ]);
  pen.fill(circle(ball));
}

function paintSphere(pen, view, { centre, radius }, colour) {
  paintBall(pen, disc(view, centre, radius), colour);
}

/** Gradient stops across a cylinder. The light is on its first edge where `lit` is 1, and on its last where -1. */
function cylinderShading(lit) {
  const highlight = 0.5 - 0.2 * lit;
  return [
    [0, -0.3 + 0.15 * lit],
    [highlight / 2, 0.04],
    [highlight, 0.38],
    [(1 + highlight) / 2, 0.04],
    [1, -0.3 - 0.15 * lit],
  ];
}

/** The outline around two discs, shaded across like a cylinder lit from the upper left. */
function paintCapsule(pen, view, { points, radius }, colour) {
  const [a, b] = points.map((point) => disc(view, point, radius));
  const length = Math.hypot(b.x - a.x, b.y - a.y);
  if (length <= Math.abs(a.r - b.r) + 0.01) return paintBall(pen, a.r > b.r ? a : b, colour);
  const along = Math.atan2(b.y - a.y, b.x - a.x);
  const tangent = Math.acos((a.r - b.r) / length);
  const outline = new Path2D();
  outline.arc(a.x, a.y, a.r, along + tangent, along - tangent);
  outline.arc(b.x, b.y, b.r, along - tangent, along + tangent);

  const [acrossX, acrossY] = [-Math.sin(along), Math.cos(along)];
  const edge = (side) => [a.x + side * a.r * acrossX, a.y + side * a.r * acrossY];
  const gradient = pen.createLinearGradient(...edge(-1), ...edge(1));
  pen.fillStyle = shaded(gradient, colour, cylinderShading((acrossX + acrossY) / Math.SQRT2));
  pen.fill(outline);
}

function paintBox(pen, view, shape, colour) {
  pen.lineWidth = 0.75;
  pen.strokeStyle = shade(colour, -0.25);
  for (const { corners, normal } of facesToward(shape, view.eye)) {
    const face = polygon(corners.map(view.project));
    pen.fillStyle = shade(colour, 0.7 * dot(normal, view.light) - 0.36);
    pen.fill(face);
    pen.stroke(face);
  }
}

function paintLine(pen, view, { points }, colour) {
  pen.lineWidth = 2;
  pen.strokeStyle = colour;
  strokeLine(pen, ...points.map(view.project));
}

const PAINTERS = { capsules: paintCapsule, spheres: paintSphere, boxes: paintBox, lines: paintLine };

function paintSolid(pen, view, shape, colour) {
  PAINTERS[shape.kind](pen, view, shape, colour);
}

/** A sphere of glass: clear in the middle, with a firm rim. */
function paintBubble(pen, view, { centre, radius }, colour) {
  const ball = disc(view, centre, radius);
  const gradient = pen.createRadialGradient(ball.x - 0.3 * ball.r, ball.y - 0.35 * ball.r, 0, ball.x, ball.y, ball.r);
  pen.fillStyle = shaded(gradient, colour, [
    [0, 0.6, 0.25],
    [0.55, 0, 0.14],
    [1, 0, 0.42],
  ]);
  pen.fill(circle(ball));
  pen.lineWidth = 1.25;
  pen.strokeStyle = colour;
  pen.stroke(circle(ball));
}

function paintArrow(pen, view, { points }, colour) {
  const [from, to] = points.map(view.project);
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  if (length < 1) return;
  const head = Math.min(12, 0.6 * length);
  const [alongX, alongY] = [(head * (to.x - from.x)) / length, (head * (to.y - from.y)) / length];
  const neck = { x: to.x - alongX, y: to.y - alongY };
  const barb = (side) => ({ x: neck.x + 0.45 * side * alongY, y: neck.y - 0.45 * side * alongX });
  pen.lineWidth = Math.min(3, head / 2);
  pen.strokeStyle = pen.fillStyle = colour;
  strokeLine(pen, from, neck);
  pen.fill(polygon([to, barb(1), barb(-1)]));
}
