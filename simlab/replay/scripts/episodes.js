// The table of episodes. It shows a page at a time, so its length costs nothing.

const ROWS_PER_PAGE = 12;

class EpisodeTable {
  /** `onPlay(seed)` hears of a click on a playable row. The data's rows come with the worst first. */
  constructor(data, onPlay) {
    const { episodes, recordings } = data;
    this.rows = episodes.rows.map((row, rank) => ({ ...row, rank }));
    this.playable = new Set(recordings.map((recording) => recording.seed));
    this.columns = episodeColumns(data, this.playable).map((column, index) => this.sortable(column, index));
    this.table = byId("episodes").appendChild(table(this.columns, []));
    this.onPlay = onPlay;
    this.current = null;

    this.filters = [() => true, (row) => row.success === false, (row) => this.playable.has(row.seed)];
    for (const reason of new Set(this.rows.map((row) => row.reason))) {
      const matches = (row) => row.reason === reason;
      byId("reasons").append(element("option", {}, `${reason} (${formatCount(this.rows.filter(matches).length)})`));
      this.filters.push(matches);
    }
    for (const id of ["filter", "find"]) {
      recall(id);
      byId(id).addEventListener("input", () => this.turnTo(0));
    }
    byId("previous-page").addEventListener("click", () => this.turnTo(this.page - 1));
    byId("next-page").addEventListener("click", () => this.turnTo(this.page + 1));
    byId("play-worst").hidden = recordings.length === 0;
    byId("play-worst").addEventListener("click", () => onPlay((this.worstListed() ?? recordings[0]).seed));
    byId("kept").textContent = whatWasKept(episodes, [...this.playable]);
    byId("kept").hidden = !byId("kept").textContent;
    const allIsWell = this.rows.every((row) => row.success && this.playable.has(row.seed));
    this.sortBy(...(remembered("sorting") ?? [allIsWell ? 0 : 1, 1]), remembered("page"));
  }

  /** The first press on a title puts the worst at the top, and the next turns the order round. */
  sortable(column, index) {
    const button = element("button", {}, column.title, column.unit ? element("small", {}, column.unit) : null);
    button.addEventListener("click", () =>
      this.sortBy(index, index === this.sorting[0] ? -this.sorting[1] : column.first),
    );
    return { ...column, title: button };
  }

  /** `direction` is 1 for rising and -1 for falling. What has no value comes last. */
  sortBy(index, direction, page = 0) {
    const { key } = this.columns[index];
    const compare = (a, b) =>
      a === null || b === null ? (a === null) - (b === null) : direction * ((a > b) - (a < b));
    const keyed = this.rows.map((row) => [key(row), row]);
    this.rows = keyed.sort(([a, one], [b, other]) => compare(a, b) || one.rank - other.rank).map(([, row]) => row);
    this.sorting = [index, direction];
    remember("sorting", this.sorting);
    const order = direction > 0 ? "ascending" : "descending";
    [...this.table.tHead.rows[0].cells].forEach((cell, at) =>
      cell.setAttribute("aria-sort", at === index ? order : "none"),
    );
    this.turnTo(page);
  }

  matching() {
    const typed = byId("find").value.trim();
    return this.rows.filter(this.filters[byId("filter").selectedIndex]).filter((row) => row.seed.startsWith(typed));
  }

  worstListed() {
    return this.matching()
      .filter((row) => this.playable.has(row.seed))
      .sort((a, b) => a.rank - b.rank)[0];
  }

  turnTo(page) {
    const rows = this.matching();
    const first = page * ROWS_PER_PAGE;
    const shown = rows.slice(first, first + ROWS_PER_PAGE);
    const body = tableBody(this.columns, shown);
    shown.forEach(({ seed }, index) => this.playable.has(seed) && this.makePlayable(body.rows[index], seed));
    this.table.tBodies[0].replaceWith(body);
    this.page = page;
    remember("page", page);
    this.highlight(this.current);

    const [from, to, all] = [first + 1, first + shown.length, rows.length].map(formatCount);
    byId("page-range").textContent = rows.length ? `${from}–${to} of ${all}` : "No episode matches";
    enable({ "previous-page": page > 0, "next-page": first + shown.length < rows.length });
    byId("pages").hidden = rows.length > 0 && rows.length <= ROWS_PER_PAGE;
  }

  makePlayable(line, seed) {
    line.className = "playable";
    line.dataset.seed = seed;
    line.addEventListener("click", () => this.onPlay(seed));
  }

  highlight(seed) {
    this.current = seed;
    for (const line of this.table.querySelectorAll(".playable")) {
      line.setAttribute("aria-current", line.dataset.seed === seed);
    }
  }
}

/** Each is a column of `table`, with a `unit`, the `key` to sort by, and the direction to sort in `first`. */
function episodeColumns(data, playable) {
  const { rows, metrics } = data.episodes;
  const { logs } = data.wording;
  const seedCell = ({ seed }) => {
    const name = logs[seed]?.name ?? seed;
    return playable.has(seed) ? element("button", { "aria-label": `Play ${caseName(seed, logs)}` }, name) : name;
  };
  const outcome = (one) => (one ? badge(one.success, one.reason) : "–");
  const result = (row) => [outcome(row), element("span", { class: "note" }, endingOf(row, data))];
  const figure = (title, unit, key, first = -1) =>
    rows.some((row) => key(row) !== null)
      ? [{ title, unit, key, first, numeric: true, cell: (row) => formatNumber(key(row), 4) }]
      : [];
  const metric = (title, index) => {
    const cell = (row) => {
      const gate = exceededGates(row, data).find((one) => one.metric === title);
      const text = formatNumber(row.metrics[index]);
      return gate ? element("mark", { title: `Over the limit of ${formatAmount(gate.limit, gate.unit)}` }, text) : text;
    };
    return { title, unit: unitOf(title, data), key: (row) => row.metrics[index], first: -1, numeric: true, cell };
  };
  const baselineCell = ({ baseline }) => [
    outcome(baseline),
    baseline && !logs.length ? element("small", {}, formatSeconds(baseline.time)) : null,
  ];
  const baseline = { title: "Baseline", key: (row) => row.baseline?.reason ?? null, first: -1, cell: baselineCell };
  return [
    { title: logs.length ? "Log" : "Seed", key: (row) => BigInt(row.seed), first: 1, cell: seedCell },
    { title: "Result", key: (row) => row.rank, first: 1, cell: result },
    ...figure(logs.length ? "Length" : "Time", "s", (row) => logs[row.seed]?.seconds ?? row.time),
    ...(rows.some((row) => row.baseline) ? [baseline] : []),
    ...figure("Return", "", (row) => row.return, 1),
    ...figure("Baseline's", "", (row) => (row.success === null ? (row.baseline?.return ?? null) : null), 1),
    ...metrics.map(metric),
  ];
}

const caseName = (seed, logs) => logs[seed]?.name ?? `Seed ${seed}`;

function unitOf(name, { gates, wording: { units } }) {
  return gates.find((gate) => gate.metric === name)?.unit ?? (Object.hasOwn(units, name) ? units[name] : "");
}

/** Says what the page leaves out, if anything. */
function whatWasKept({ count, rows }, seeds) {
  const [all, listed] = [count, rows.length].map(formatCount);
  const sentences = [];
  if (rows.length < count)
    sentences.push(`The table lists ${listed} of ${all} episodes: recorded ones first, then the worst.`);
  if (seeds.length === 0) sentences.push("This page holds no episode to play.");
  else if (seeds.length < count)
    sentences.push(
      `This page can play ${seeds.length} of ${all} episodes, marked ▸. To see another, run its seed alone.`,
    );
  return sentences.join(" ");
}
