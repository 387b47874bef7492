// The figures of the whole run: summary, parameters and training.

const MOST_INLINE_VALUES = 4;

const successesOf = ({ successes, episodes }) => `${formatCount(successes)} of ${formatCount(episodes)}`;

function intervalNote(interval, scale = 1, unit = "") {
  const ends = (interval ?? []).map((end) => formatNumber(Number((end * scale).toPrecision(3))));
  return element("span", { class: "note" }, interval ? `${ends.join(" to ")}${unit}` : "");
}

function showComparisons(comparisons) {
  if (!comparisons.length) return;
  const columns = [
    { title: "Result less", cell: (row) => row.name },
    {
      title: "Successes",
      numeric: true,
      cell: (row) => [`${formatNumber(100 * row.success_difference)}%`, intervalNote(row.success_interval, 100, "%")],
    },
    {
      title: "Cost",
      numeric: true,
      cell: (row) => [formatNumber(row.cost_difference), intervalNote(row.cost_interval)],
    },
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
  if (result) byId("headline").append(`${successesOf(result)} succeeded`);
  if (baseline) byId("headline").append(` · baseline ${successesOf(baseline)}`);

  const failures = (row) => row.failures.map(({ reason, count }) => `${formatCount(count)} ${reason}`).join(", ");
  const columns = [
    { title: "Run", cell: (row) => [row.name, element("span", { class: "note" }, failures(row))] },
    {
      title: "Successes",
      cell: (row) => [
        successesOf(row),
        bar(row.successes / (row.episodes || 1)),
        intervalNote(row.success_interval, 100, "%"),
      ],
    },
    {
      title: "Mean time",
      numeric: true,
      cell: (row) => [`${formatNumber(row.mean_time)} s`, intervalNote(row.time_interval)],
    },
    { title: "Mean cost", numeric: true, cell: (row) => formatNumber(row.mean_cost) },
  ];
  byId("summary").append(table(columns, summary));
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

function showTraining({ optimiser, seed, candidates, rounds }) {
  byId("search").textContent = `${optimiser}, seed ${seed}, ${formatCount(candidates)} candidates`;
  if (rounds.length === 0) return;
  const x = rounds.map((round) => round.candidates);
  const series = [
    { name: "best so far", x, y: rounds.map((round) => round.best_cost) },
    { name: "median of the round", x, y: rounds.map((round) => round.median_cost), colour: "var(--neutral)" },
  ];
  const chart = new Chart({ title: "Cost by candidates tried", series, yScale: magnitudeScale });
  chart.mark(x.at(-1));
  byId("training").append(chart.node);
}
