// Plays one episode at a time, and keeps the view, the plots and the readouts on the same clock.

class Player {
  /** `onChoice(seed)` hears which episode is loaded. */
  constructor({ recordings, episodes, plots }, onChoice) {
    this.recordings = new Map(recordings.map((recording) => [recording.seed, recording]));
    this.rows = new Map(episodes.rows.filter((row) => this.recordings.has(row.seed)).map((row) => [row.seed, row]));
    this.plots = plots;
    this.onChoice = onChoice;
    this.viewer = new Viewer();
    this.clock = new Clock((time) => this.show(time));
    const lengths = Array.from(this.rows.values(), (row) => row.time).sort((a, b) => a - b);
    this.clock.suitSpeedTo(lengths[lengths.length >> 1]);

    const option = ({ seed, reason }) => element("option", { value: seed }, `Seed ${seed} · ${reason}`);
    byId("episode").append(...[...this.rows.values()].map(option));
    byId("episode").addEventListener("change", (event) => this.choose(event.target.value));
    byId("ghost").addEventListener("change", () => this.arrange());
    this.choose(byId("episode").value);
  }

  choose(seed) {
    const { signals, scenes } = this.recordings.get(seed);
    this.row = this.rows.get(seed);
    this.signals = unpackTracks(signals);
    this.scenes = unpackTracks(scenes);
    byId("episode").value = seed;
    byId("compare").hidden = !this.signals.baseline;
    byId("dwell").hidden = !this.signals.result.rows.has("dwell");
    this.clock.time = 0;
    this.arrange();
    this.onChoice(seed);
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.clock.pause();
    else this.clock.play();
  }

  /** Lays the episode out with or without its baseline. With it, the clock runs until both have ended. */
  arrange() {
    const { result } = this.signals;
    const baseline = byId("ghost").checked ? this.signals.baseline : null;
    this.clock.end = Math.max(result.end, baseline?.end ?? 0);
    this.viewer.load(this.scenes, baseline !== null);
    this.charts = signalCharts(this.plots, result, baseline, this.clock);
    byId("plots").replaceChildren(...this.charts.map((chart) => chart.node));
    this.clock.seek(this.clock.time);
  }

  show(time) {
    const { result, baseline } = this.signals;
    this.viewer.draw(time);
    for (const chart of this.charts) chart.mark(time);
    showStatus(byId("status"), this.row, time >= result.end);
    showStatus(byId("baseline-status"), this.row.baseline, !byId("ghost").checked || time >= baseline?.end);
    if (result.rows.has("dwell")) showDwell(result.at("dwell", time)[0]);
  }
}

function showStatus(place, outcome, ended) {
  const status =
    ended && outcome ? badge(outcome.success, outcome.reason) : element("span", { class: "badge" }, "running");
  place.hidden = !outcome;
  if (!status.isEqualNode(place.firstChild)) place.replaceChildren(status);
}

function showDwell(share) {
  byId("dwell").querySelector("progress").value = share;
  byId("dwell").querySelector("span").textContent = `${Math.round(100 * share)}%`;
}
