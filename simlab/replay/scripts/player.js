// Plays one episode at a time, and keeps the view, the plots and the readouts on the same clock.

class Player {
  /** `onChoice(seed)` hears which episode is loaded. The worst comes first. */
  constructor(data, onChoice) {
    const { recordings, episodes, wording } = data;
    this.data = data;
    this.recordings = new Map(recordings.map((recording) => [recording.seed, recording]));
    this.rows = new Map(episodes.rows.filter((row) => this.recordings.has(row.seed)).map((row) => [row.seed, row]));
    this.onChoice = onChoice;
    this.viewer = new Viewer(data.geoms);
    this.clip = data.clip && new Clip(data.clip);
    this.clock = new Clock((time) => this.show(time));
    const lengths = Array.from(this.rows.values(), (row) => wording.logs[row.seed]?.seconds ?? row.time);
    this.clock.suitSpeedTo(lengths.sort((a, b) => a - b)[lengths.length >> 1]);

    const option = ({ seed, reason }) =>
      element("option", { value: seed }, `${caseName(seed, wording.logs)} · ${reason}`);
    byId("episode").append(...[...this.rows.values()].map(option));
    byId("compare").title = wording.baseline && `The baseline is ${wording.baseline}.`;
    ["episode", "ghost", "speed"].forEach(recall);
    byId("episode").addEventListener("change", (event) => this.choose(event.target.value));
    byId("ghost").addEventListener("change", () => this.arrange());
    this.choose(byId("episode").value);
  }

  choose(seed) {
    const { signals, scenes } = this.recordings.get(seed);
    this.row = this.rows.get(seed);
    this.log = this.data.wording.logs[seed];
    this.signals = unpackTracks(signals, this.log);
    // A log's motion is the baseline's too, so it has no ghost.
    this.scenes = unpackTracks(this.log ? { result: scenes.result } : scenes, this.log);
    byId("episode").value = seed;
    remember("episode", byId("episode").selectedIndex);
    byId("compare").hidden = !this.signals.baseline;
    byId("dwell").hidden = !this.signals.result.rows.has("dwell");
    this.explain();
    this.clip?.load(seed, this.signals.result.end);
    this.clock.time = 0;
    this.arrange();
    this.onChoice(seed);
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.clock.pause();
    else this.clock.play();
  }

  /** Chooses an episode, and takes the user there. */
  present(seed) {
    this.choose(seed);
    byId(byId("stage").hidden ? "scrubber" : "view").focus({ preventScroll: true });
    byId("player").scrollIntoView({ block: "start" });
  }

  explain() {
    const ending = `${endingOf(this.row, this.data)} ${placeOfContact(this.scenes.result)}`.trim();
    byId("ending").hidden = !ending;
    byId("ending").firstElementChild.textContent = ending;
    byId("sampled").hidden = !this.log;
    byId("sampled").firstElementChild.textContent = formatCount(this.signals.result.recorded);
  }

  /** Lays the episode out with or without its baseline. With it, the clock runs until both have ended. */
  arrange() {
    const { result } = this.signals;
    const baseline = byId("ghost").checked ? this.signals.baseline : null;
    this.clock.load([result, baseline], this.log?.seconds);
    this.viewer.load(this.scenes, baseline !== null);
    this.charts = signalCharts(this.data.plots, result, baseline, this.clock);
    byId("plots").replaceChildren(...this.charts.map((chart) => chart.node));
    this.clock.seek(this.clock.time);
  }

  show(time) {
    const { result, baseline } = this.signals;
    this.viewer.draw(time);
    this.clip?.draw(time);
    for (const chart of this.charts) chart.mark(time);
    showStatus(byId("status"), this.row, this.log || time >= result.end);
    showStatus(byId("baseline-status"), this.row.baseline, this.log || !byId("ghost").checked || time >= baseline?.end);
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
  byId("dwell").querySelector("span").textContent = `${Math.floor(100 * share + 1e-4)}%`;
}
