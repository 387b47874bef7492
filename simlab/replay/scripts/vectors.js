// Vectors in three dimensions, as plain arrays.

const plus = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
const times = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const norm = (a) => Math.sqrt(dot(a, a));
const unit = (a) => times(a, 1 / (norm(a) || 1));
const midpoint = (a, b) => times(plus(a, b), 0.5);
const mean = (points) => times(points.reduce(plus, [0, 0, 0]), 1 / (points.length || 1));

const AXES = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

/** Three unit vectors at right angles, the last along `z`. */
function axesAlong(z) {
  const along = norm(z) > 0 ? unit(z) : AXES[2];
  const x = unit(cross(Math.abs(along[2]) < 0.9 ? AXES[2] : AXES[0], along));
  return [x, cross(along, x), along];
}

/** A vector turned by a quaternion of any length, whose w comes first. */
function turned([w, ...axis], vector) {
  const across = times(cross(axis, vector), 2 / (w * w + dot(axis, axis) || 1));
  return plus(plus(vector, times(across, w)), cross(axis, across));
}
