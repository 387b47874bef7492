// Measured and predicted torque of each joint, over a window of one recording.

const LINES = [
  { name: "predicted", colour: "var(--accent)" },
  { name: "measured", colour: "var(--measured)" },
  { name: "as it came", colour: "var(--before)", dashed: true },
];
const MOST_POINTS = 1600;
const FEWEST_SAMPLES = 20;
const PIXELS_PER_SECOND = 8;

/** The samples from `first` to `last` as {x, y}. Of too many, each stretch keeps its lowest and its highest. */
function peaks(time, values, first, last) {
  const step = Math.ceil((2 * (last - first + 1)) / MOST_POINTS);
  const kept = new Set([first]);
  for (let start = first; start <= last; start += step) {
    let [low, high] = [start, start];
    for (let at = start; at < start + step && at <= last; at++) {
      if (values[at] < values[low]) low = at;
      if (values[at] >= values[high]) high = at;
    }
    kept.add(Math.min(low, high)).add(Math.max(low, high));
  }
  const samples = [...kept.add(last)];
  return { x: samples.map((at) => time[at]), y: samples.map((at) => values[at]) };
}

class TorquePlots {
  constructor(data) {
    this.data = data;
    const heldOut = data.tracks.map((track, at) => this.roles(at).includes("held-out"));
    const option = (name, at) => element("option", {}, heldOut[at] ? name : `${name} (nothing held out)`);
    byId("recording").append(...data.names.map(option));
    byId("recording").selectedIndex = Math.max(0, heldOut.indexOf(true));
    ["recording", "as-it-came"].forEach(recall);

    byId("recording").onchange = () => this.open(byId("recording").selectedIndex);
    byId("as-it-came").onchange = () => this.draw();
    byId("zoom-in").onclick = () => this.show(this.middle, this.span / 2);
    byId("zoom-out").onclick = () => this.show(this.middle, this.span * 2);
    byId("zoom-all").onclick = () => this.show(0, Infinity);
    byId("next-held-out").onclick = () => this.showNextHeldOut();
    byId("pan").oninput = () => this.show(byId("pan").value * this.end, this.span);
    this.open(byId("recording").selectedIndex);
  }

  roles(index) {
    const track = this.data.tracks[index];
    const names = new Map(Object.entries(this.data.roles).map(([name, code]) => [code, name]));
    const [codes] = new Track({ ...track, arrays: { role: track.arrays.role } }).columns("role");
    return codes.map((code) => names.get(Math.round(code)));
  }

  /** A recording too long to read at once opens on its first held-out stretch. */
  open(index) {
    const track = new Track(this.data.tracks[index]);
    [this.time, this.end, this.recorded] = [track.time, track.end, track.recorded];
    this.torques = this.data.joints.map((_, joint) => track.columns(`joint/${joint}`));
    this.stretches = stretchesOf(this.time, this.roles(index));
    this.heldOut = this.stretches.filter((one) => one.role === "held-out").map((one) => (one.from + one.to) / 2);
    this.shortest = Math.min(this.end, (FEWEST_SAMPLES * this.end) / this.time.length);
    byId("overview-bands").replaceChildren(bands(this.stretches, 0, this.end));
    byId("shares").replaceChildren(...roleShares(this.stretches));

    const readable = byId("joints").clientWidth / PIXELS_PER_SECOND;
    this.show(this.heldOut[0] ?? 0, this.end > 1.5 * readable ? readable / 2 : this.end);
  }

  showNextHeldOut() {
    const reach = Math.min(this.middle + this.span / 2, this.end);
    this.show(this.heldOut.find((time) => time > reach) ?? this.heldOut[0], this.span);
  }

  show(middle, span) {
    this.span = clamp(span, this.shortest, this.end);
    this.middle = clamp(middle, this.span / 2, this.end - this.span / 2);
    const whole = this.span >= this.end;
    const closer = this.span > this.shortest;
    const more = !whole && this.heldOut.length > 0;
    enable({ "zoom-in": closer, "zoom-out": !whole, "zoom-all": !whole, pan: !whole, "next-held-out": more });
    byId("pan").value = this.middle / this.end;
    byId("window").style.left = percent((this.middle - this.span / 2) / this.end);
    byId("window").style.width = percent(this.span / this.end);
    this.draw();
  }

  draw() {
    const first = locate(this.time, this.middle - this.span / 2).before;
    const last = locate(this.time, this.middle + this.span / 2).after;
    const [start, end] = [this.time[first], this.time[last]];
    const thinned = this.time.length < this.recorded ? ", thinned to its peaks" : "";
    const range = `${formatNumber(start, 4)} to ${formatSeconds(end)}`;
    byId("shown").textContent = `${range} of ${formatSeconds(this.end)}${thinned}`;

    const shading = bands(this.stretches, start, end);
    byId("joints").replaceChildren(...this.torques.map((_, joint) => this.chart(joint, first, last, shading)));
  }

  chart(joint, first, last, shading) {
    const { joints, names, joint_rmse, as_it_came_joint_rmse } = this.data;
    const compared = byId("as-it-came").checked;
    const lines = compared ? LINES : LINES.slice(0, 2);
    const series = lines.map((line, at) => ({ ...line, ...peaks(this.time, this.torques[joint][at], first, last) }));
    const chart = new Chart({ title: joints[joint], unit: "N·m", xUnit: "s", series });
    chart.node.querySelector(".area").prepend(shading.cloneNode(true));

    const before = compared ? `, as it came ${formatNumber(as_it_came_joint_rmse[joint])}` : "";
    const title = names.length > 1 ? "pooled held-out RMSE " : "held-out RMSE ";
    const error = element("b", {}, formatTorque(joint_rmse[joint]));
    chart.node.querySelector("figcaption").append(element("span", { class: "note" }, title, error, before));
    return chart.node;
  }
}
