// The plots of one episode's signals.

function signalSeries(plot, result, baseline) {
  const signal = `signal/${plot.signal}`;
  const columns = result.columns(signal);
  const name = (index) => plot.series[index] ?? (columns.length === 1 ? "result" : `#${index}`);
  const dashed = { name: "baseline", colour: "var(--neutral)", dashed: true };
  return [
    ...columns.map((y, index) => ({ name: name(index), x: result.time, y })),
    ...(baseline?.columns(signal) ?? []).map((y) => ({ ...dashed, x: baseline.time, y })),
  ];
}

/** A chart for each plot whose signal was recorded. All span the clock's time, and dragging on one scrubs it. */
function signalCharts(plots, result, baseline, clock) {
  const timeAxis = { xUnit: "s", xRange: [0, clock.end], onPick: (time) => clock.scrub(time) };
  return plots.flatMap((plot) => {
    const series = signalSeries(plot, result, baseline);
    return series.length ? [new Chart({ ...plot, ...timeAxis, series })] : [];
  });
}
