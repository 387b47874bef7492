// Numbers as people read them.

function formatNumber(value, digits = 3) {
  if (value === null) return "–";
  if (!Number.isFinite(value)) return String(value);
  const size = Math.abs(value);
  const rounded = size >= 10 ** digits && size < 1e6 ? Math.round(value) : Number(value.toPrecision(digits));
  const plain = size === 0 || (size >= 1e-4 && size < 1e6);
  return (plain ? String(rounded) : rounded.toExponential().replace("+", "")).replaceAll("-", "−");
}

const formatCount = (count) => count.toLocaleString("en");
const formatSeconds = (time) => `${formatNumber(time, 4)} s`;
const formatAmount = (value, unit) => `${formatNumber(value, 4)} ${unit}`.trim();

/** With as many more digits as it takes not to read as 100. */
function formatHundredths(share, digits = 2) {
  const text = formatNumber(100 * share, digits);
  return /^−?100$/.test(text) && Math.abs(Math.abs(share) - 1) > 1e-9 ? formatHundredths(share, digits + 1) : text;
}

const formatPercent = (share, digits) => `${formatHundredths(share, digits)}%`;

/** No time is below zero. An interval that would reach there is taken of the mean's logarithm instead. */
function timeInterval({ mean_time: mean, time_interval: interval }) {
  return interval && interval[0] <= 0 && mean > 0 ? interval.map((end) => mean * Math.exp(end / mean - 1)) : interval;
}
