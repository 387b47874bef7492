// The page of `simlab compare`.

const difference = (name, factor) => (row) =>
  estimate(row.difference[`${name}_difference`], row.difference[`${name}_interval`], factor);

function showDifferences(packColumn, rows) {
  const ofSuccess = [
    { title: "Successes", unit: "% points", better: 1, of: difference("success", 100) },
    { title: "Cost", better: -1, of: difference("cost") },
  ];
  const ofReturn = { title: "Return", better: 1, of: difference("return") };
  const measures = data.judged_by === "success" ? [...ofSuccess, ofReturn] : [ofReturn];
  byId("differences").append(table([packColumn, ...measures.map((one) => estimateColumn(one, rows))], rows));
}

/** For each pack, the share of its episodes whose value is at most x. Those with a value of null never count. */
function showShares(title, xUnit, valueOf) {
  const sorted = data.rows.map((row) => row.episodes.map(valueOf).filter((x) => x !== null).sort((a, b) => a - b));
  if (!sorted.flat().length) return;
  const [low, high] = extent(sorted.flat());
  const share = (count) => (100 * count) / data.seeds.length;
  const series = sorted.map((values, index) => ({
    name: data.rows[index].pack,
    x: [low, ...values.flatMap((x) => [x, x]), high],
    y: [0, ...values.flatMap((_, count) => [share(count), share(count + 1)]), share(values.length)],
  }));
  const chart = new Chart({ title, unit: "%", xUnit, series, yScale: () => roundedScale([0, 100]) });
  chart.mark((low + high) / 2);
  showChart(chart);
}

const packColumn = { title: "Pack", cell: (row) => [row.pack, element("span", { class: "note" }, row.controller)] };
showRows([packColumn]);
showDifferences(packColumn, data.rows.slice(1));
if (data.judged_by === "success") {
  showShares("Episodes solved by each time", "s", (one) => (one.success ? one.time : null));
}
showShares("Episodes with at most each return", "", (one) => one.return);
