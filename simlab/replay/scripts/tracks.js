// Unpacks what tracks.py packed.

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array };

function decode({ type, base64, offset = 0, scale = 1 }) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return Array.from(new ARRAY_TYPES[type](bytes.buffer), (value) => offset + scale * value);
}

/** A flat row of numbers for each frame. */
function unpackRows(packed, frames) {
  const [sources, still, moving] = [packed.sources, packed.still, packed.moving].map(decode);
  const width = moving.length / frames;
  const number = (frame, source) =>
    source < still.length ? still[source] : moving[frame * width + source - still.length];
  return Array.from({ length: frames }, (_, frame) => sources.map((source) => number(frame, source)));
}

class Track {
  constructor({ recorded, time, arrays }) {
    this.recorded = recorded;
    this.time = decode(time);
    this.end = this.time.at(-1);
    this.names = Object.keys(arrays);
    this.rows = new Map(this.names.map((name) => [name, unpackRows(arrays[name], this.time.length)]));
  }

  /** The named array at any time: interpolated between frames, and held after the last. */
  at(name, time) {
    const { before, after, share } = locate(this.time, time);
    const rows = this.rows.get(name);
    return rows[before].map((value, index) => (1 - share) * value + share * rows[after][index]);
  }

  /** Each column of the named array over time. There are none if the track lacks the array. */
  columns(name) {
    const rows = this.rows.get(name) ?? [[]];
    return rows[0].map((_, index) => rows.map((row) => row[index]));
  }
}

/** An episode's tracks as {result, baseline}; the baseline is null where none was traced. */
function unpackTracks({ result, baseline }) {
  return { result: new Track(result), baseline: baseline ? new Track(baseline) : null };
}
