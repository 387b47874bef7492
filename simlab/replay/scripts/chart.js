// A line chart with a cursor, whose legend reads out the recorded values nearest to it.

const MOST_DOTS = 4;
const SIDEWAYS_PIXELS = 12; // how far a finger moves before it counts as a drag, and not as a scroll

const percent = (place) => `${(100 * place).toFixed(3)}%`;
const lookOf = ({ colour, dashed }) => ({ class: dashed ? "dashed" : "", style: `--colour: ${colour}` });

function seriesColour(index) {
  const lightness = `calc(var(--series-lightness) + ${[0, 0.1, -0.13][Math.floor(index / 5) % 3]})`;
  return index === 0 ? "var(--accent)" : `oklch(${lightness} 0.17 ${260 + 137.5 * index})`;
}

class Chart {
  /**
   * Each series is {name, x, y, colour, dashed, dotted}, with x rising. The x axis covers them and `xRange`.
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
    this.area = element("div", { class: "area" }, this.axes(xUnit, limit), this.lines(), marks);
    const remark = [unit, this.y.logarithmic ? "log scale" : ""].filter(Boolean).join(", ");
    const caption = element("figcaption", {}, title, element("small", {}, remark));
    this.node = element(
      "figure",
      { class: crowded ? "chart crowded" : "chart" },
      caption,
      this.area,
      this.legend(limit),
    );
    this.listen(onPick);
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
    this.paths = this.series.map((one) => {
      const points = one.x.map((x, at) => point(x, one.y[at]));
      const path = svgElement("path", {
        d: one.dotted ? `M${points.join("h0M")}h0` : `M${points.join("L")}`,
        ...lookOf(one),
      });
      path.classList.toggle("dotted", Boolean(one.dotted));
      return path;
    });
    return svgElement("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" }, [...this.paths].reverse());
  }

  legend(limit) {
    this.switches = this.series.map((one, index) => {
      const button = element("button", { title: `Show only ${one.name}`, "aria-pressed": false }, one.name);
      button.addEventListener("click", () => this.isolate(index === this.isolated ? null : index));
      return button;
    });
    const entry = (one, index) => element("li", lookOf(one), this.switches[index], this.readouts[index]);
    const entries = this.series.map(entry);
    if (limit !== null) entries.push(element("li", { class: "limit" }, "limit", element("b", {}, formatNumber(limit))));
    return element("ul", { class: "legend" }, entries);
  }

  /** Fades all lines but one, or with null none. */
  isolate(chosen) {
    this.isolated = chosen;
    this.switches.forEach((button, index) => {
      button.setAttribute("aria-pressed", index === chosen);
      for (const node of [this.paths[index], this.dots[index], button.parentNode]) {
        node.classList.toggle("faded", chosen !== null && index !== chosen);
      }
    });
  }

  /** Rings one point, and makes its line stand out in a crowd. */
  flag(index, x, y) {
    const style = `left: ${percent(this.x.place(x))}; bottom: ${percent(this.y.place(y))}`;
    this.area.append(element("div", { class: "flag", style }));
    for (const node of [this.paths[index], this.switches[index]]) node.classList.add("flagged");
    if (this.series.length > MOST_DOTS) this.paths[index].parentNode.append(this.paths[index]);
  }

  /** A finger picks by a tap, or by a drag sideways. Up and down, it scrolls the page. */
  listen(onPick) {
    const follow = (event) => {
      const { left, width } = this.area.getBoundingClientRect();
      const x = this.x.valueAt(clamp((event.clientX - left) / width, 0, 1));
      if (onPick) onPick(x);
      else this.mark(x);
    };
    let [start, dragging] = [null, false];
    this.area.addEventListener("pointerdown", (event) => {
      [start, dragging] = [event, event.pointerType === "mouse"];
      if (dragging) follow(event);
    });
    this.area.addEventListener("pointermove", (event) => {
      const [across, down] = ["clientX", "clientY"].map((axis) => Math.abs(event[axis] - start?.[axis]));
      dragging ||= across > Math.max(SIDEWAYS_PIXELS, 2 * down);
      if (!onPick || (dragging && event.buttons)) follow(event);
    });
    this.area.addEventListener("click", follow);
  }

  mark(x) {
    this.cursor.style.left = percent(clamp(this.x.place(x), 0, 1));
    this.series.forEach((series, index) => {
      const at = nearest(series.x, x);
      this.dots[index].style.left = percent(this.x.place(series.x[at]));
      this.dots[index].style.bottom = percent(this.y.place(series.y[at]));
      this.readouts[index].textContent = formatNumber(series.y[at]);
    });
  }
}
