// The figures of the whole run: summary, parameters and training.

const MOST_INLINE_VALUES = 4;

const successesOf = ({ successes, episodes }) => `${formatCount(successes)} of ${formatCount(episodes)}`;

function intervalNote(interval, scale = 1, unit = "") {
  const ends = (interval ?? []).map((end) => formatNumber(Number((end * scale).toPrecision(3))));
  return element("span", { class: "note" }, interval ? `${ends.join(" to ")}${unit}` : "");
}

/** A column of a figure and its interval, or none if the rows do not have that figure. */
function figureColumn(rows, title, figure, interval, scale = 1, unit = "") {
  if (rows.some((row) => (row[figure] ?? null) === null)) return [];
  const cell = (row) => [`${formatNumber(scale * row[figure])}${unit}`, intervalNote(row[interval], scale, unit)];
  return [{ title, numeric: true, cell }];
}

function showComparisons(comparisons) {
  if (!comparisons.length) return;
  const successes = figureColumn(comparisons, "Successes", "success_difference", "success_interval", 100, "%");
  const columns = [
    { title: "Result less", cell: (row) => row.name },
    ...successes,
    ...figureColumn(comparisons, "Return", "return_difference", "return_interval"),
    ...(successes.length ? figureColumn(comparisons, "Cost", "cost_difference", "cost_interval") : []),
  ];
  const remark = element(
    "p",
    { class: "note" },
    "Differences are paired by seed. Ranges are 95% confidence intervals.",
  );
  byId("summary").append(table(columns, comparisons), remark);
}

function showSummary(summary) {
  const [result, baseline] = ["result", "baseline"].map((name) => summary.find((row) => row.name === name));
  const score = (row) => (row.successes === null ? formatNumber(row.mean_return) : successesOf(row));
  if (result) byId("headline").append(result.successes === null ? `Mean return ${score(result)}` : `${score(result)} succeeded`);
  if (baseline) byId("headline").append(` · baseline ${score(baseline)}`);
  byId("summary").append(summaryTable(summary));
}

function summaryTable(rows) {
  const failures = (row) => (row.failures ?? []).map(({ reason, count }) => `${formatCount(count)} ${reason}`).join(", ");
  const successes = (row) => [
    successesOf(row),
    bar(row.successes / (row.episodes || 1)),
    intervalNote(row.success_interval, 100, "%"),
  ];
  const bySuccess = rows.every((row) => row.successes !== null);
  const columns = [
    { title: "Run", cell: (row) => [row.name, element("span", { class: "note" }, failures(row))] },
    ...(bySuccess ? [{ title: "Successes", cell: successes }] : []),
    ...figureColumn(rows, "Mean return", "mean_return", "return_interval"),
    ...figureColumn(rows, "Mean time", "mean_time", "time_interval", 1, " s"),
    ...(bySuccess ? figureColumn(rows, "Mean cost", "mean_cost") : []),
  ];
  return table(columns, rows);
}

function parameterRow({ name, shape, values }) {
  const texts = values.map((value) => formatNumber(value, 5));
  const size = shape.reduce((product, length) => product * length, 1);
  if (size <= MOST_INLINE_VALUES && values.length === size) {
    return element("div", { class: "parameter" }, element("code", {}, name), element("span", {}, texts.join(", ")));
  }
  const amount = `${shape.map(formatCount).join(" × ")} values`;
  const remark = values.length < size ? `first ${formatCount(values.length)} of ${amount}` : amount;
  const heading = element("summary", {}, element("code", {}, name), element("span", { class: "note" }, remark));
  const grid = element(
    "div",
    { class: "values" },
    texts.map((text) => element("span", {}, text)),
  );
  return element("details", { class: "parameter" }, heading, grid);
}

function showTraining({ optimiser, seed, candidates, rounds, steps, curve, runs }) {
  const effort = steps ? `${formatCount(steps)} steps` : `${formatCount(candidates)} candidates`;
  byId("search").textContent = `${optimiser}, seed ${seed}, ${effort}`;
  for (const chart of curve ? learningCurves(curve) : searchCurves(rounds)) {
    chart.mark(chart.series[0].x.at(-1));
    byId("training").append(chart.node);
  }
  if (!runs) return;
  const remark = element("p", { class: "note" }, "Each run's result on the training seeds. The best was frozen.");
  byId("training").append(remark, element("div", { class: "scrolls" }, summaryTable(runs)));
}

function searchCurves(rounds) {
  const x = rounds.map((round) => round.candidates);
  const series = [
    { name: "best so far", x, y: rounds.map((round) => round.best_cost) },
    { name: "median of the round", x, y: rounds.map((round) => round.median_cost), colour: "var(--neutral)" },
  ];
  return rounds.length ? [new Chart({ title: "Cost by candidates tried", series, yScale: magnitudeScale })] : [];
}

function learningCurves(curve) {
  const x = curve.map((point) => point.steps / 1e6);
  const chart = (title, unit, y) => new Chart({ title, unit, xUnit: "M", series: [{ name: "with exploration", x, y }] });
  const returns = chart("Mean return by steps", "", curve.map((point) => point.mean_return));
  if (curve.some((point) => point.success_rate === undefined)) return [returns];
  return [chart("Successes by steps", "%", curve.map((point) => 100 * point.success_rate)), returns];
}
