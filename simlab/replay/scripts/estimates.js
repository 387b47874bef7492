// Means with their intervals, in a table's columns. An estimate is [mean, low, high].

function estimate(mean, interval, factor = 1) {
  return [mean, ...(interval ?? [mean, mean])].map((value) => factor * value);
}

const SUCCESSES = {
  title: "Successes",
  unit: "%",
  range: [0, 100],
  of: ({ summary }) => estimate(summary.successes / summary.episodes, summary.success_interval, 100),
};
const RETURN = { title: "Return", of: ({ summary }) => estimate(summary.mean_return, summary.return_interval) };
const TIME = { title: "Time", unit: "s", of: ({ summary }) => estimate(summary.mean_time, timeInterval(summary)) };
const RANDOM = { title: "Return of random actions", of: (row) => RETURN.of({ summary: row.random_actions }) };
const MEASURES = data.judged_by === "success" ? [SUCCESSES, RETURN, TIME] : [RETURN, TIME, RANDOM];

/** The rows share one scale. A difference says which sign is `better`, and gets a mark at zero. */
function estimateColumn({ title, unit, range = [], better, of }, rows) {
  const scale = linearScale([...range, ...(better ? [0] : []), ...rows.flatMap(of)]);
  const mark = (kind, from, to) => {
    const width = to === undefined ? "" : `width: ${percent(scale.place(to) - scale.place(from))}`;
    return element("span", { class: kind, style: `left: ${percent(scale.place(from))}; ${width}` });
  };
  const cell = (row) => {
    const [mean, low, high] = of(row);
    const tone = !(low < high && low * high > 0) ? "unclear" : better * mean > 0 ? "good" : "bad";
    const ends = low < high ? `${formatNumber(low, 4)} to ${formatNumber(high, 4)}` : "";
    const marks = [better ? mark("zero", 0) : null, mark("span", low, high), mark("mean", mean)];
    const track = element("span", { class: `track ${better ? tone : ""}` }, marks);
    const figures = [formatNumber(mean, 4), element("span", { class: "note" }, ends)];
    return element("span", { class: "estimate" }, figures, track);
  };
  return { title: unit ? `${title}, ${unit}` : title, cell };
}

function showRows(namingColumns) {
  const failures = (row) => Object.entries(row.failures).map(([reason, count]) => `${formatCount(count)} ${reason}`);
  const gates = (row) => [
    badge(row.passed, row.passed ? "passed" : "missed"),
    element("span", { class: "note" }, failures(row).join(", ")),
  ];
  const measured = MEASURES.map((measure) => estimateColumn(measure, data.rows));
  byId("rows").append(table([...namingColumns, ...measured, { title: "Gates", cell: gates }], data.rows));
}

function showChart(chart) {
  byId("charts").append(element("div", { class: "card" }, chart.node));
}
