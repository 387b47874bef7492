// Puts the replay page together.

document.title = `${data.task} replay · simlab`;
document.querySelector("h1").textContent = data.task;
byId("digest").textContent = data.digest;
byId("short-digest").textContent = data.digest.slice(0, 12);
byId("verdict").classList.add(data.passed ? "good" : "bad");
byId("verdict").firstElementChild.textContent = data.passed ? "Passed" : "Not passed";
for (const fact of ["controller", "engine"]) data[fact] ? byId(fact).append(data[fact]) : byId(fact).parentNode.remove();
for (const label of data.labels) byId("notes").lastElementChild.append(element("li", {}, label));
const parts = { notes: data.labels, player: data.recordings, gates: data.gates, parameters: data.parameters };
for (const [id, part] of Object.entries(parts)) if (!part.length) byId(id).closest("section").remove();
if (!data.training) byId("training").closest("section").remove();

showSummary(data.summary);
showComparisons(data.comparisons);
showGates(data.gates);
for (const parameter of data.parameters) byId("parameters").append(parameterRow(parameter));
if (data.training) showTraining(data.training);

const episodeTable = new EpisodeTable(data, (seed) => {
  player.choose(seed);
  byId("player").scrollIntoView({ block: "nearest" });
});
const player = data.recordings.length ? new Player(data, (seed) => episodeTable.highlight(seed)) : null;
