// Axes. A scale has `ticks`, and `place`, which maps a value to 0..1.

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

/** The smallest of 1, 2 and 5 times a power of ten that is at least `rough`. */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough * (1 - 1e-6)) ?? 10);
}

function wholeNumbers(first, last) {
  return Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => first + index);
}

function linearScale(values, mostSteps = 4) {
  let [low, high] = extent(values);
  const flat = high - low <= 1e-9 * Math.abs(high);
  if (flat) [low, high] = extent([0, high || 1]);
  const step = roundStep((high - low) / mostSteps);
  return {
    ticks: wholeNumbers(Math.ceil(low / step - 1e-4), Math.floor(high / step + 1e-4)).map((index) => index * step),
    place: (value) => (value - low) / (high - low),
    valueAt: (place) => low + place * (high - low),
  };
}

/** A linear scale that ends on ticks. */
function roundedScale(values) {
  const [low, high] = extent(values);
  const step = roundStep((high - low) / 4 || Math.abs(high) || 1);
  return linearScale([Math.floor(low / step + 1e-4) * step, Math.ceil(high / step - 1e-4) * step], 5);
}

/** Logarithmic on both sides of zero where values span orders of magnitude, and linear otherwise. */
function magnitudeScale(values) {
  const [smallest, largest] = extent(values.filter((value) => value !== 0).map(Math.abs));
  if (!(largest > 30 * smallest)) return roundedScale(values);
  // Level 0 is zero, and each level from it is a power of ten.
  const base = Math.floor(Math.log10(smallest)) - 1;
  const level = (value) => value && Math.sign(value) * (Math.log10(Math.abs(value)) - base);
  const [lowest, highest] = extent(values.map(level));
  const [low, high] = [Math.floor(lowest), Math.ceil(highest)];
  const levels = wholeNumbers(low, high).filter((tick) => tick % Math.ceil((high - low) / 6) === 0);
  return {
    ticks: levels.map((tick) => Math.sign(tick) * 10 ** (Math.abs(tick) + base)),
    place: (value) => (level(value) - low) / (high - low),
    logarithmic: true,
  };
}

/** Where `x` falls among the rising `xs`: two neighbouring indices, and the share of the way between them. */
function locate(xs, x) {
  let [before, after] = [0, xs.length - 1];
  while (after - before > 1) {
    const middle = (before + after) >> 1;
    if (xs[middle] <= x) before = middle;
    else after = middle;
  }
  const span = xs[after] - xs[before];
  return { before, after, share: span > 0 ? clamp((x - xs[before]) / span, 0, 1) : 1 };
}

/** The index of the one among the rising `xs` that is nearest to `x`. */
function nearest(xs, x) {
  const { before, after, share } = locate(xs, x);
  return share < 0.5 ? before : after;
}
