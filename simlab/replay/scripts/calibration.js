// Sets a calibration's findings around the replay's player.

document.title = `${data.task} report · simlab`;
document.querySelector(".eyebrow").textContent = `simlab ${data.calibration.command}`;
byId("summary").closest(".side-by-side").before(byId("fitted"));
(byId("player") ?? byId("fitted")).before(byId("errors"));
