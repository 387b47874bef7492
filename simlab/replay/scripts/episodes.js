// The table of episodes. It shows a page at a time, so its length costs nothing.

const ROWS_PER_PAGE = 12;

class EpisodeTable {
  /** `onPlay(seed)` hears of a click on a playable row. */
  constructor({ episodes, recordings }, onPlay) {
    this.rows = episodes.rows;
    this.playable = new Set(recordings.map((recording) => recording.seed));
    this.columns = episodeColumns(episodes, this.playable);
    this.onPlay = onPlay;
    this.current = null;

    for (const id of ["filter", "find"]) byId(id).addEventListener("input", () => this.turnTo(0));
    byId("previous-page").addEventListener("click", () => this.turnTo(this.page - 1));
    byId("next-page").addEventListener("click", () => this.turnTo(this.page + 1));
    byId("kept").textContent = whatWasKept(episodes, [...this.playable]);
    byId("kept").hidden = !byId("kept").textContent;
    this.turnTo(0);
  }

  matching() {
    const filters = { all: () => true, failed: (row) => row.success === false, playable: (row) => this.playable.has(row.seed) };
    const typed = byId("find").value.trim();
    return this.rows.filter(filters[byId("filter").value]).filter((row) => row.seed.startsWith(typed));
  }

  turnTo(page) {
    const rows = this.matching();
    const first = page * ROWS_PER_PAGE;
    const shown = rows.slice(first, first + ROWS_PER_PAGE);
    const node = table(this.columns, shown);
    shown.forEach(({ seed }, index) => this.playable.has(seed) && this.makePlayable(node.tBodies[0].rows[index], seed));
    byId("episodes").replaceChildren(node);
    this.page = page;
    this.highlight(this.current);

    const [from, to, all] = [first + 1, first + shown.length, rows.length].map(formatCount);
    byId("page-range").textContent = rows.length ? `${from}–${to} of ${all}` : "No episode matches";
    byId("previous-page").disabled = page === 0;
    byId("next-page").disabled = first + shown.length === rows.length;
    byId("pages").hidden = rows.length > 0 && rows.length <= ROWS_PER_PAGE;
  }

  makePlayable(line, seed) {
    line.className = "playable";
    line.dataset.seed = seed;
    line.addEventListener("click", () => this.onPlay(seed));
  }

  highlight(seed) {
    this.current = seed;
    for (const line of byId("episodes").querySelectorAll(".playable")) {
      line.setAttribute("aria-current", line.dataset.seed === seed);
    }
  }
}

function episodeColumns({ rows, metrics }, playable) {
  const seedCell = ({ seed }) =>
    playable.has(seed) ? element("button", { "aria-label": `Play seed ${seed}` }, seed) : seed;
  const outcome = (one) =>
    one ? [badge(one.success, one.reason), element("small", {}, formatSeconds(one.time))] : "–";
  const returnColumn = (title, whose) => {
    const value = (row) => whose(row)?.return ?? null;
    return rows.some((row) => value(row) !== null) ? [{ title, numeric: true, cell: (row) => formatNumber(value(row)) }] : [];
  };
  return [
    { title: "Seed", cell: seedCell },
    { title: "Result", cell: outcome },
    ...(rows.some((row) => row.baseline) ? [{ title: "Baseline", cell: (row) => outcome(row.baseline) }] : []),
    ...returnColumn("Return", (row) => row),
    ...returnColumn("Baseline's", (row) => (row.success === null ? row.baseline : null)),
    ...metrics.map((title, index) => ({ title, numeric: true, cell: (row) => formatNumber(row.metrics[index]) })),
  ];
}

/** Says what the page leaves out, if anything. */
function whatWasKept({ count, rows }, seeds) {
  const [all, listed] = [count, rows.length].map(formatCount);
  const sentences = [];
  if (rows.length < count)
    sentences.push(`The table lists ${listed} of ${all} episodes: recorded ones first, then failures.`);
  if (seeds.length === 0) sentences.push("This page holds no episode to play.");
  else if (seeds.length < count)
    sentences.push(`This page can play ${seeds.length} of ${all} episodes. Their seeds: ${seeds.join(", ")}.`);
  return sentences.join(" ");
}
