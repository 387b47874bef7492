// The user's choices live in the history, so that Back brings them back. Browsers would restore only the controls.

/** None if they were made on another page that lay in the same place. */
const choices = () => (history.state?.digest === data.digest ? history.state : { digest: data.digest });
const remembered = (name) => choices()[name];

function remember(name, value) {
  if (value !== remembered(name)) history.replaceState({ ...choices(), [name]: value }, "");
}

/** Sets a menu, a box or a field as it was left, and notes each change. Call this before the control is read. */
function recall(id) {
  const control = byId(id);
  const property = control.type === "checkbox" ? "checked" : control.options ? "selectedIndex" : "value";
  control[property] = remembered(id) ?? control[property];
  for (const event of ["input", "change"]) control.addEventListener(event, () => remember(id, control[property]));
}

for (const control of document.querySelectorAll("input, select")) control.autocomplete = "off";
