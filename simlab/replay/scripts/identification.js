// Puts the identification report together.

showErrors(data.held_out.torque_rmse ?? null, data.as_it_came.torque_rmse ?? null);
showGates(data.gates);
if (data.placements.length) showPlacements(data);
showMetrics(data);
showCoefficients(data);
new TorquePlots(data);
