// Each gate with its margin.

function gateMargin({ value, limit, unit, passed }) {
  if (value === null) return "undefined";
  const gap = Math.abs(limit - value);
  if (passed && gap === 0) return "met";
  const margin = limit ? formatPercent(gap / Math.abs(limit)) : `${formatNumber(gap)} ${unit}`.trim();
  return passed ? `${margin} margin` : `missed by ${margin}`;
}

function showGates(gates, place = byId("gates")) {
  for (const gate of gates) {
    const { metric, value, limit, unit, passed, at_least } = gate;
    const amount = (number) => (number === null ? "no value" : formatAmount(number, unit));
    const figures = element("small", {}, `${amount(value)}, ${at_least ? "at least" : "limit"} ${amount(limit)}`);
    const used = !passed ? 1 : at_least ? 1 - (value - limit) / (Math.abs(value) || 1) : value / (limit || 1);
    const parts = [element("span", {}, metric, figures), badge(passed, gateMargin(gate)), bar(used)];
    place.append(element("div", { class: `gate ${passed ? "good" : "bad"}` }, parts));
  }
}
