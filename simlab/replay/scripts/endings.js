// Why an episode ended, in a sentence.

const SHORTER_STEP = "Try a shorter timestep.";
const ENDINGS = new Map([
  ["timeout", (when) => `Time ran out at ${when}.`],
  ["terminated", (when) => `The environment ended the episode at ${when}.`],
  ["missed", () => "It missed its gates."],
  ["ringing", () => "It tracked well, but its gains would ring in the real control loop."],
  ["no_margin", () => "It succeeded, but not with its actions made stronger by the gain margin."],
  ["invalid", () => "No real arm could have these parameters, or their simulation failed."],
  ["self_contact", (when) => `The cable touched itself at ${when}.`],
  ["workspace", (when) => `The tip left the workspace at ${when}.`],
  ["tension", (when) => `The cable was pulled beyond its limit of tension at ${when}.`],
  [
    "numerical",
    (when) => `The simulation broke down after ${when}: it moved too fast for a physics step. ${SHORTER_STEP}`,
  ],
  ["pile_up", (when) => `After ${when}, there were more contacts than the engine has room for. Try the mujoco engine.`],
  ["unsettled", (when) => `After ${when}, the engine's solver did not settle. ${SHORTER_STEP}`],
]);

/** The gates on which an episode's metrics are over their limits, each with the episode's value. */
function exceededGates(row, { gates, episodes }) {
  const own = gates.map((gate) => ({ ...gate, value: row.metrics[episodes.metrics.indexOf(gate.metric)] }));
  return own.filter(({ value, limit, at_least }) => typeof value === "number" && !at_least && value > limit);
}

/** Empty where nothing went wrong. */
function endingOf(row, data) {
  const excesses = exceededGates(row, data).map(
    ({ metric, value, limit, unit }) =>
      `Its ${metric} is ${formatAmount(value, unit)}, over the limit of ${formatAmount(limit, unit)}.`,
  );
  if (row.success || (row.success === null && ["timeout", "success"].includes(row.reason))) return excesses.join(" ");
  if (row.reason === "missed" && !excesses.length) {
    return "It missed: no metric is over its gate, but the error left its limit during the final dwell.";
  }
  const own = (when) => `The task ended it as “${row.reason}” at ${when}.`;
  return [(ENDINGS.get(row.reason) ?? own)(formatSeconds(row.time)), ...excesses].join(" ");
}

/** Where the scene marks a contact in its last frame, if it does. */
function placeOfContact(scene) {
  const contact = shapesAt(scene, scene.end, []).find((shape) => shape.role === "contact");
  const place = contact?.centre.map((value) => formatNumber(Number(value.toFixed(3)))).join(", ");
  return contact ? `The contact is at (${place}) m, marked in red.` : "";
}
