// The stretches of a recording that were held out, trained on or unused.

/** Each run of one role as {role, from, to}. A change of role lies midway between two samples. */
function stretchesOf(time, roles) {
  const stretches = [];
  roles.forEach((role, at) => {
    const last = stretches.at(-1);
    const to = (time[at] + (time[at + 1] ?? time[at])) / 2;
    if (last?.role === role) last.to = to;
    else stretches.push({ role, from: last?.to ?? time[0], to });
  });
  return stretches;
}

/** The stretches between two times, as a drawing that fills its parent. Held-out ones also get a solid top edge. */
function bands(stretches, start, end) {
  const place = (time) => (1000 * clamp((time - start) / (end - start), 0, 1)).toFixed(2);
  const shape = (role, look, height) => {
    const shown = stretches.filter((one) => one.role === role && one.to > start && one.from < end);
    const boxes = shown.map(({ from, to }) => `M${place(from)} 0H${place(to)}V${height}H${place(from)}z`);
    return svgElement("path", { class: look, d: boxes.join("") });
  };
  const shapes = [shape("unused", "unused", 100), shape("held-out", "held-out", 100), shape("held-out", "edge", 3)];
  return svgElement("svg", { class: "bands", viewBox: "0 0 1000 100", preserveAspectRatio: "none" }, shapes);
}

/** A legend's entries, with each role's share of the time. */
function roleShares(stretches) {
  return ["held-out", "training", "unused"].map((role) => {
    const time = stretches.reduce((sum, one) => sum + (one.role === role ? one.to - one.from : 0), 0);
    const share = formatPercent(time / (stretches.at(-1).to || 1));
    return element("li", { class: role }, role.replace("-", " "), element("b", {}, share));
  });
}
