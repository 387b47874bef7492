// The time of the replay, with the controls that play, pause, scrub and set its speed.

const SHORTEST_SHOWING = 1.5; // seconds
const STEPS = { ",": -1, ".": 1 };
const ARROW_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }; // in the view, they orbit instead

class Clock {
  constructor(onTime) {
    this.onTime = onTime;
    this.time = this.end = 0;
    this.request = null;

    byId("play").addEventListener("click", () => this.toggle());
    byId("scrubber").addEventListener("input", (event) => this.scrub(event.target.valueAsNumber * this.end));
    byId("player").addEventListener("keydown", (event) => this.press(event));
  }

  /** Runs through some tracks, and to `end` if that is later. Keys step through the first one's frames. */
  load(tracks, end = 0) {
    const [own, ...others] = tracks.filter(Boolean);
    const later = others.flatMap((track) => track.time.filter((time) => time > own.end));
    this.frames = [...own.time, ...later];
    this.end = Math.max(end, this.frames.at(-1));
  }

  press(event) {
    const { key, target } = event;
    const step = target.matches("#scrubber, #plots *") ? (ARROW_STEPS[key] ?? STEPS[key]) : STEPS[key];
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select")) return;
    if (step) this.step(step);
    else if (key === " " && target.matches("#view, #scrubber")) this.toggle();
    else return;
    event.preventDefault();
  }

  /** To the next frame, or with -1 to the one before. */
  step(direction) {
    const { frames, time } = this;
    this.scrub(direction > 0 ? (frames.find((x) => x > time) ?? this.end) : (frames.findLast((x) => x < time) ?? 0));
  }

  /** Starts in slow motion if an episode of this length would be over too soon to follow. */
  suitSpeedTo(seconds) {
    const speeds = Array.from(byId("speed").options, (option) => Number(option.value));
    byId("speed").value = speeds.findLast((speed) => speed <= Math.min(1, seconds / SHORTEST_SHOWING)) ?? speeds[0];
  }

  seek(time) {
    this.time = clamp(time, 0, this.end);
    byId("scrubber").value = this.end ? this.time / this.end : 1;
    byId("scrubber").ariaValueText = formatSeconds(this.time);
    byId("time").textContent = `${this.time.toFixed(2)} / ${this.end.toFixed(2)} s`;
    this.onTime(this.time);
  }

  scrub(time) {
    this.pause();
    this.seek(time);
  }

  play() {
    this.pause();
    if (this.time >= this.end) this.seek(0);
    byId("play").setAttribute("aria-label", "Pause");
    this.request = requestAnimationFrame((now) => this.advance(now, now));
  }

  advance(before, now) {
    const seconds = Math.min((now - before) / 1000, 0.25); // a hidden tab must not skip to the end
    this.seek(this.time + seconds * Number(byId("speed").value));
    if (this.time >= this.end) this.pause();
    else this.request = requestAnimationFrame((next) => this.advance(now, next));
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.request = null;
    byId("play").setAttribute("aria-label", "Play");
  }

  toggle() {
    if (this.request === null) this.play();
    else this.pause();
  }
}
