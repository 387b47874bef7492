// The page of `simlab sweep`.

const MOST_LINES = 12;
const keys = Object.keys(data.vary);
const valueText = (value) =>
  typeof value === "number" ? formatNumber(value, 6) : typeof value === "string" ? value : JSON.stringify(value);

/** The rows along one key, by the values of the others. */
function linesAlong(key) {
  const others = keys.filter((other) => other !== key);
  const name = (row) => others.map((other) => `${other} ${valueText(row.values[other])}`).join(", ");
  const lines = new Map(data.rows.map((row) => [name(row), []]));
  for (const row of [...data.rows].sort((a, b) => a.values[key] - b.values[key])) lines.get(name(row)).push(row);
  return [...lines];
}

function showCurves(key, { title, unit, range = [], of }) {
  const lines = linesAlong(key);
  const series = lines.slice(0, MOST_LINES).map(([name, rows]) => {
    const [y, low, high] = [0, 1, 2].map((part) => rows.map((row) => of(row)[part]));
    return { name: name || "mean", x: rows.map((row) => row.values[key]), y, low, high };
  });
  const yScale = () => roundedScale([...range, ...series.flatMap((one) => [...one.low, ...one.high])]);
  const cut = lines.length > MOST_LINES ? `, the first ${MOST_LINES} of ${lines.length} lines` : "";
  const chart = new Chart({ title: `${title} by ${key}${cut}`, unit, series, yScale });
  for (const { x, y, low, high, colour } of chart.series) {
    const points = (ys) => x.map((at, i) => `${1000 * chart.x.place(at)} ${1000 - 1000 * chart.y.place(ys[i])}`);
    const path = (kind, d) => svgElement("path", { class: kind, d, style: `--colour: ${colour}` });
    const drawing = chart.node.querySelector("svg");
    drawing.prepend(path("band", `M${[...points(low), ...points(high).reverse()].join("L")}Z`));
    drawing.append(path("points", points(y).map((point) => `M${point}h0`).join("")));
  }
  chart.mark(series[0].x[0]);
  showChart(chart);
}

for (const key of keys) {
  const isAxis = data.vary[key].length > 1 && data.vary[key].every((value) => typeof value === "number");
  if (isAxis) for (const measure of MEASURES.slice(0, 2)) showCurves(key, measure);
}
showRows([
  ...keys.map((key) => ({ title: key, cell: (row) => valueText(row.values[key]) })),
  { title: "Tested limits", cell: (row) => (row.within_tested_limits ? "within" : "outside") },
]);
