// Unpacks what tracks.py packed.

const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
};

function decode({ type, base64, offset = 0, scale = 1 }) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return Array.from(new ARRAY_TYPES[type](bytes.buffer), (value) => offset + scale * value);
}

function rowsOf(numbers, width) {
  return wholeNumbers(0, numbers.length / width - 1).map((row) => numbers.slice(row * width, (row + 1) * width));
}

const blend = (a, b, share) => a.map((value, index) => (1 - share) * value + share * b[index]);

/** A flat row of numbers for each frame. */
function unpackRows(packed, frames) {
  const [sources, still, moving] = [packed.sources, packed.still, packed.moving].map(decode);
  const width = moving.length / frames;
  const number = (frame, source) =>
    source < still.length ? still[source] : moving[frame * width + source - still.length];
  return Array.from({ length: frames }, (_, frame) => sources.map((source) => number(frame, source)));
}

class Track {
  /** With a `log`, its frames are separate samples of that, with nothing known between them. */
  constructor({ recorded, time, arrays }, log) {
    this.recorded = recorded;
    this.sampled = Boolean(log);
    this.time = decode({ ...time, offset: log?.start });
    this.end = this.time.at(-1);
    this.names = Object.keys(arrays);
    this.rows = new Map(this.names.map((name) => [name, unpackRows(arrays[name], this.time.length)]));
  }

  /** The named array's rows on both sides of a time, and the share of the way between them. */
  around(name, time) {
    const { before, after, share } = locate(this.time, time);
    const rows = this.rows.get(name);
    return [rows[before], rows[after], this.sampled ? Math.round(share) : share];
  }

  /** The named array at any time: interpolated between frames, and held after the last. */
  at(name, time) {
    return blend(...this.around(name, time));
  }

  heldAt(name, time) {
    const [before, after, share] = this.around(name, time);
    return share < 1 ? before : after;
  }

  /** Rows of a position and a quaternion. Each turns the short way round. */
  posesAt(name, time) {
    const [before, after, share] = this.around(name, time);
    const ends = rowsOf(after, 7);
    return rowsOf(before, 7).map((start, body) => {
      const side = Math.sign([3, 4, 5, 6].reduce((sum, at) => sum + start[at] * ends[body][at], 0)) || 1;
      return blend(
        start,
        ends[body].map((value, at) => (at < 3 ? value : side * value)),
        share,
      );
    });
  }

  /** Each column of the named array over time. There are none if the track lacks the array. */
  columns(name) {
    const rows = this.rows.get(name) ?? [[]];
    return rows[0].map((_, index) => rows.map((row) => row[index]));
  }
}

/** An episode's tracks as {result, baseline}; the baseline is null where none was traced. */
function unpackTracks({ result, baseline }, log) {
  return { result: new Track(result, log), baseline: baseline ? new Track(baseline, log) : null };
}
