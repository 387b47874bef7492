// The user's choices live in the history, so that Back brings them back. Browsers would restore only the controls.

const remembered = (name) => history.state?.[name];

function remember(name, value) {
  if (value !== remembered(name)) history.replaceState({ ...history.state, [name]: value }, "");
}

/** Sets a menu, a box or a field as it was left, and notes each change. Call this before the control is read. */
function recall(id) {
  const control = byId(id);
  const property = control.type === "checkbox" ? "checked" : control.options ? "selectedIndex" : "value";
  control[property] = remembered(id) ?? control[property];
  for (const event of ["input", "change"]) control.addEventListener(event, () => remember(id, control[property]));
}

for (const control of document.querySelectorAll("input, select")) control.autocomplete = "off";
