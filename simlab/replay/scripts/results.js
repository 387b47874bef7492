// The figures of the whole run: summary, parameters and training.

const MOST_INLINE_VALUES = 4;

const successesOf = ({ successes, episodes }) => `${formatCount(successes)} of ${formatCount(episodes)}`;

const withUnit = (unit) => (value) => `${formatNumber(Number(value.toPrecision(3)))} ${unit}`.trim();
const signed = (format) => (value) => (value > 0 ? "+" : "") + format(value);
const asPercent = (share) => formatPercent(share, 3);

const intervalNote = (interval, format) => element("span", { class: "note" }, interval?.map(format).join(" to ") ?? "");

/** A column of a figure and its interval, or none if the rows do not have that figure. */
function figureColumn(rows, title, figure, intervalOf, format) {
  if (rows.some((row) => (row[figure] ?? null) === null)) return [];
  return [{ title, numeric: true, cell: (row) => [format(row[figure]), intervalNote(intervalOf(row), format)] }];
}

function showComparisons(data) {
  const { comparisons } = data;
  if (!comparisons.length) return;
  const difference = (title, name, format) =>
    figureColumn(comparisons, title, `${name}_difference`, (row) => row[`${name}_interval`], signed(format));
  const successes = difference("Successes, % points", "success", (share) => formatHundredths(share, 3));
  const columns = [
    { title: "Difference", cell: (row) => `result minus ${row.name}` },
    ...successes,
    ...difference("Return", "return", withUnit("")),
    ...(successes.length ? difference("Cost", "cost", withUnit(unitOf("cost", data))) : []),
  ];
  byId("summary").append(table(columns, comparisons));
}

function showSummary(data) {
  const { summary, comparisons, wording } = data;
  const [result, baseline] = ["result", "baseline"].map((name) => summary.find((row) => row.name === name));
  const score = (row) => (row.successes === null ? formatNumber(row.mean_return) : successesOf(row));
  if (result)
    byId("headline").append(result.successes === null ? `Mean return ${score(result)}` : `${score(result)} succeeded`);
  if (baseline) byId("headline").append(` · baseline ${score(baseline)}`);
  byId("summary").append(summaryTable(summary, data));
  showComparisons(data);
  const remarks = [
    baseline && wording.baseline ? `The baseline is ${wording.baseline}.` : "",
    comparisons.length ? "Differences are paired by seed." : "",
    "Ranges are 95% confidence intervals.",
  ];
  byId("summary").append(element("p", { class: "note" }, remarks.join(" ")));
}

/** Where the cases are logs, the time is only that of a check, and is left out. */
function summaryTable(rows, data) {
  const failures = (row) =>
    (row.failures ?? []).map(({ reason, count }) => `${formatCount(count)} ${reason}`).join(", ");
  const successes = (row) => [
    successesOf(row),
    bar(row.successes / (row.episodes || 1)),
    intervalNote(row.success_interval, asPercent),
  ];
  const bySuccess = rows.every((row) => row.successes !== null);
  const columns = [
    { title: "Run", cell: (row) => [row.name, element("span", { class: "note" }, failures(row))] },
    ...(bySuccess ? [{ title: "Successes", cell: successes }] : []),
    ...figureColumn(rows, "Mean return", "mean_return", (row) => row.return_interval, withUnit("")),
    ...(data.wording.logs.length ? [] : figureColumn(rows, "Mean time", "mean_time", timeInterval, withUnit("s"))),
    ...(bySuccess ? figureColumn(rows, "Mean cost", "mean_cost", () => null, withUnit(unitOf("cost", data))) : []),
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

function showTraining(data) {
  const { optimiser, seed, candidates, rounds, steps, curve, runs } = data.training;
  const effort = steps ? `${formatCount(steps)} steps` : `${formatCount(candidates)} candidates`;
  byId("search").textContent = `${optimiser}, seed ${seed}, ${effort}`;
  for (const chart of curve ? learningCurves(curve) : searchCurves(rounds)) {
    chart.mark(chart.series[0].x.at(-1));
    byId("training").append(chart.node);
  }
  if (!runs) return;
  const remark = element("p", { class: "note" }, "Each run's result on the training seeds. The best was frozen.");
  byId("training").append(remark, element("div", { class: "scrolls" }, summaryTable(runs, data)));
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
  const chart = (title, unit, y) =>
    new Chart({ title, unit, xUnit: "M", series: [{ name: "with exploration", x, y }] });
  const returns = chart(
    "Mean return by steps",
    "",
    curve.map((point) => point.mean_return),
  );
  if (curve.some((point) => point.success_rate === undefined)) return [returns];
  return [
    chart(
      "Successes by steps",
      "%",
      curve.map((point) => 100 * point.success_rate),
    ),
    returns,
  ];
}
