// The plots of one episode's signals.

function signalSeries(plot, result, baseline) {
  const signal = `signal/${plot.signal}`;
  const columns = result.columns(signal);
  const name = (index) => plot.series[index] ?? (columns.length === 1 ? "result" : `#${index}`);
  const dotted = result.sampled;
  const dashed = { name: "baseline", colour: "var(--neutral)", dashed: true };
  return [
    ...columns.map((y, index) => ({ name: name(index), x: result.time, y, dotted })),
    ...(baseline?.columns(signal) ?? []).map((y) => ({ ...dashed, x: baseline.time, y, dotted })),
  ];
}

/** A chart for each plot whose signal was recorded. All span the clock's time, and dragging on one scrubs it. */
function signalCharts(plots, result, baseline, clock) {
  const timeAxis = { xUnit: "s", xRange: [0, clock.end], onPick: (time) => clock.scrub(time) };
  return plots.flatMap((plot) => {
    const series = signalSeries(plot, result, baseline);
    if (!series.length) return [];
    const chart = new Chart({ ...plot, ...timeAxis, series });
    markPeak(chart, plot.unit, clock);
    return [chart];
  });
}

/** Marks the result's value that is farthest from zero, with a button that goes there. */
function markPeak(chart, unit, clock) {
  const own = chart.series.filter((one) => !one.dashed);
  const peaks = own.map(({ name, x, y }, index) => {
    const at = y.reduce((best, value, frame) => (Math.abs(value) > Math.abs(y[best]) ? frame : best), 0);
    return { index, name, time: x[at], value: y[at] };
  });
  const [peak] = peaks.sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  if (!peak?.value) return;
  const size = `${formatNumber(peak.value)} ${unit}`.trim();
  const text = `Peak${own.length > 1 ? `: ${peak.name},` : ""} ${size} at ${formatSeconds(peak.time)}`;
  const button = element("button", { class: "peak" }, text);
  button.addEventListener("click", () => clock.scrub(peak.time));
  chart.node.querySelector("figcaption").append(button);
  chart.flag(peak.index, peak.time, peak.value);
}
