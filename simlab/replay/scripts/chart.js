// A line chart with a cursor, whose legend reads out the recorded values nearest to it.

const MOST_DOTS = 4;

const percent = (place) => `${(100 * place).toFixed(3)}%`;
const lookOf = ({ colour, dashed }) => ({ class: dashed ? "dashed" : "", style: `--colour: ${colour}` });

function seriesColour(index) {
  return index === 0 ? "var(--accent)" : `oklch(var(--series-lightness) 0.15 ${260 + 137.5 * index})`;
}

class Chart {
  /**
   * Each series is {name, x, y, colour, dashed}, with x rising. The x axis covers them and `xRange`.
   * `limit` is a level to mark, and `yScale` a function of scales.js.
   * `onPick(x)` hears of presses and drags; without it the cursor follows the pointer.
   */
  constructor({ title, unit = "", xUnit = "", xRange = [], series, limit = null, yScale = roundedScale, onPick }) {
    this.series = series.map((one, index) => ({ colour: seriesColour(index), ...one }));
    this.x = linearScale([...xRange, ...series.flatMap((one) => extent(one.x))], 6);
    this.y = yScale([...series.flatMap((one) => one.y), ...(limit === null ? [] : [limit])]);
    this.cursor = element("div", { class: "cursor" });
    this.dots = this.series.map((one) => element("div", { class: "dot", style: `--colour: ${one.colour}` }));
    this.readouts = series.map(() => element("b"));

    const crowded = series.length > MOST_DOTS;
    const marks = crowded ? [this.cursor] : [this.cursor, ...this.dots];
    const area = element("div", { class: "area" }, this.axes(xUnit, limit), this.lines(), marks);
    const remark = [unit, this.y.logarithmic ? "log scale" : ""].filter(Boolean).join(", ");
    const caption = element("figcaption", {}, title, element("small", {}, remark));
    this.node = element("figure", { class: crowded ? "chart crowded" : "chart" }, caption, area, this.legend(limit));
    this.listen(area, onPick);
  }

  axes(xUnit, limit) {
    const height = (value) => `bottom: ${percent(this.y.place(value))}`;
    const tick = (axis, style, text) => element("span", { class: `tick ${axis}`, style }, text);
    const xLabel = (value) => `${formatNumber(value, 6)} ${xUnit}`;
    return [
      ...this.y.ticks.map((value) => element("div", { class: "rule", style: height(value) })),
      ...this.y.ticks.map((value) => tick("y", height(value), formatNumber(value, 6))),
      ...this.x.ticks.map((value) => tick("x", `left: ${percent(this.x.place(value))}`, xLabel(value))),
      limit === null ? null : element("div", { class: "rule limit", style: height(limit) }),
    ];
  }

  lines() {
    const point = (x, y) => `${(1000 * this.x.place(x)).toFixed(1)} ${(1000 - 1000 * this.y.place(y)).toFixed(1)}`;
    const paths = this.series.map((one) => {
      const points = one.x.map((x, at) => point(x, one.y[at]));
      return svgElement("path", { d: `M${points.join("L")}`, ...lookOf(one) });
    });
    return svgElement("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" }, paths.reverse());
  }

  legend(limit) {
    const entries = this.series.map((one, index) =>
      element("li", { title: one.name, ...lookOf(one) }, element("span", {}, one.name), this.readouts[index]),
    );
    if (limit !== null) entries.push(element("li", { class: "limit" }, "limit", element("b", {}, formatNumber(limit))));
    return element("ul", { class: "legend" }, entries);
  }

  listen(area, onPick) {
    const follow = (event) => {
      const { left, width } = area.getBoundingClientRect();
      const x = this.x.valueAt(clamp((event.clientX - left) / width, 0, 1));
      if (!onPick) this.mark(x);
      else if (event.buttons) onPick(x);
    };
    area.addEventListener("pointerdown", follow);
    area.addEventListener("pointermove", follow);
  }

  mark(x) {
    this.cursor.style.left = percent(clamp(this.x.place(x), 0, 1));
    this.series.forEach((series, index) => {
      const { before, after, share } = locate(series.x, x);
      const nearest = share < 0.5 ? before : after;
      this.dots[index].style.left = percent(this.x.place(series.x[nearest]));
      this.dots[index].style.bottom = percent(this.y.place(series.y[nearest]));
      this.readouts[index].textContent = formatNumber(series.y[nearest]);
    });
  }
}
