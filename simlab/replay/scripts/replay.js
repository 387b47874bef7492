// Puts the replay page together.

document.title = `${data.task} replay · simlab`;
document.querySelector("h1").textContent = data.task;
byId("digest").textContent = data.digest;
byId("short-digest").textContent = data.digest.slice(0, 12);
const checks = data.checks ?? [];
const missedChecks = checks.filter((check) => !check.passed).length;
const passed = data.passed && !missedChecks;
byId("verdict").classList.add(passed ? "good" : "bad");
byId("verdict").firstElementChild.textContent = passed ? "Passed" : "Not passed";
for (const fact of ["controller", "engine"])
  data[fact] ? byId(fact).append(data[fact]) : byId(fact).parentNode.remove();
for (const label of data.labels) byId("notes").lastElementChild.append(element("li", {}, label));
const parts = { notes: data.labels, player: data.recordings, gates: data.gates, checks, parameters: data.parameters };
for (const [id, part] of Object.entries(parts)) if (!part.length) byId(id).closest("section").remove();
if (!data.training) byId("training").closest("section").remove();

showSummary(data);
if (checks.length) byId("headline").append(` · ${checks.length - missedChecks} of ${checks.length} checks met`);
showGates(data.gates);
showGates(checks, byId("checks"));
for (const parameter of data.parameters) byId("parameters").append(parameterRow(parameter));
if (data.training) showTraining(data);

const episodeTable = new EpisodeTable(data, (seed) => player.present(seed));
const player = data.recordings.length ? new Player(data, (seed) => episodeTable.highlight(seed)) : null;
