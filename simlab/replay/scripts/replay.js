// Puts the replay page together.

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
