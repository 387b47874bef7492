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
const formatPercent = (share) => `${formatNumber(100 * share, 2)}%`;
