// The figures of an identification: its errors, metrics and coefficients.

const METRICS = new Map([
  ["torque_rmse", ["N·m", "Root mean square of predicted less measured torque, on the worst joint."]],
  ["normalized_torque_rmse", ["", "A joint's torque RMSE over its torque's standard deviation, on the worst joint."]],
  ["relative_torque_error", ["", "All joints' error over their torque's variation. Guessing the mean scores 1."]],
  ["joint_torque_error", ["", "The same for each joint that moves, on the worst. Noise or another's torque scores 1."]],
  ["position_rmse", ["rad", "How far short simulations under the measured torque drift from the log."]],
  ["velocity_rmse", ["rad/s", "The error in joint speed in those simulations."]],
  ["position_p95", ["rad", "The drift that 95% of their steps stay within."]],
  ["max_speed", ["rad/s", "The highest joint speed in them. An unstable model shows here."]],
]);

const formatTorque = (value) => (value === null ? "no value" : `${formatNumber(value)} N·m`);

function comparison(error, before) {
  if (error === null || !before) return [];
  const change = `${formatPercent(Math.abs(1 - error / before))} ${error <= before ? "less" : "more"} error`;
  return badge(error <= before, change);
}

function showErrors({ held_out, as_it_came }) {
  const [error = null, before = null] = [held_out.torque_rmse, as_it_came.torque_rmse];
  const figure = (id, title, value, remark) =>
    element(
      "div",
      { id },
      element("span", {}, title),
      element("p", {}, element("strong", {}, formatTorque(value)), remark),
      bar(value / (Math.max(error, before) || 1)),
    );
  byId("errors").append(
    figure("identified", "Identified model", error, comparison(error, before)),
    figure("before", "Model as it came", before, []),
  );
}

function showPlacements({ placements, pooled_placements: pooled }) {
  const largest = Math.max(pooled, ...placements) || 1;
  const row = (name, value) =>
    element("div", {}, element("span", {}, name), bar(value / largest), element("span", {}, formatTorque(value)));
  byId("placements").append(...placements.map((value, at) => row(`Split ${at + 1}`, value)), row("Pooled", pooled));
}

function showMetrics({ training, held_out, gates }) {
  const present = [...Object.keys(held_out), ...Object.keys(training)];
  const names = new Set([...[...METRICS.keys()].filter((name) => present.includes(name)), ...present]);
  const described = (name) => {
    const [unit, meaning] = METRICS.get(name) ?? ["", ""];
    const remarks = [unit, gates.some((gate) => gate.metric === name) ? "" : "not judged"].filter(Boolean);
    return [name, " ", element("small", {}, remarks.join(" · ")), element("span", { class: "note" }, meaning)];
  };
  const columns = [
    { title: "Metric", cell: described },
    { title: "Training", numeric: true, cell: (name) => formatNumber(training[name] ?? null) },
    { title: "Held out", numeric: true, cell: (name) => formatNumber(held_out[name] ?? null) },
  ];
  byId("metrics").append(table(columns, [...names]));
}

/** Numbers with the same decimals, enough for five digits of the largest. A solver's 1e-14 then reads as zero. */
function aligned(values) {
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const decimals = clamp(4 - Math.floor(Math.log10(largest)), 0, 8);
  return values.map((value) => Number(value.toFixed(decimals)).toFixed(decimals).replace("-", "−"));
}

function showCoefficients({ links, joints, parameters, joint_rmse, as_it_came_joint_rmse }) {
  const { mass, com, inertia, viscous, coulomb, bias, armature } = parameters;
  const column = (title, unit, values) => ({
    title: [title, element("small", {}, unit)],
    numeric: true,
    cell: (at) => aligned(values)[at],
  });
  const entry = (rows, index) => rows.map((row) => row[index]);
  const tableOf = (title, names, columns) => table([{ title, cell: (at) => names[at] }, ...columns], [...names.keys()]);

  byId("links").append(
    tableOf("Link", links, [
      column("Mass", "kg", mass),
      ...["x", "y", "z"].map((axis, at) => column(`Centre ${axis}`, "m", entry(com, at))),
      ...["xx", "yy", "zz", "xy", "xz", "yz"].map((axes, at) => column(`I${axes}`, "kg·m²", entry(inertia, at))),
    ]),
  );
  byId("joint-coefficients").append(
    tableOf("Joint", joints, [
      column("Viscous", "N·m·s/rad", viscous),
      column("Coulomb", "N·m", coulomb),
      column("Bias", "N·m", bias),
      column("Armature", "kg·m²", armature),
      column("Held-out RMSE", "N·m", joint_rmse),
      column("RMSE as it came", "N·m", as_it_came_joint_rmse),
    ]),
  );
}
