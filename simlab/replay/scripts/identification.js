// Puts the identification report together.

showErrors(data);
showGates(data.gates);
if (data.placements.length) showPlacements(data);
showMetrics(data);
showCoefficients(data);
new TorquePlots(data);
