// Building the page. Strings only ever become text nodes or attribute values, so users' text stays text.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svgElement(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function tableRow(tag, columns, contentOf) {
  const cell = (column) => element(tag, column.numeric ? { class: "numeric" } : {}, contentOf(column));
  return element("tr", {}, columns.map(cell));
}

function tableBody(columns, rows) {
  return element(
    "tbody",
    {},
    rows.map((row) => tableRow("td", columns, (column) => column.cell(row))),
  );
}

/** Each column is {title, cell: row => content, numeric}. */
function table(columns, rows) {
  const head = element(
    "thead",
    {},
    tableRow("th", columns, (column) => column.title),
  );
  return element("table", {}, head, tableBody(columns, rows));
}

/** Enables or disables controls, by their ids. If that takes the focus from one, the first that is enabled gets it. */
function enable(states) {
  const focused = document.activeElement;
  for (const [id, enabled] of Object.entries(states)) byId(id).disabled = !enabled;
  if (focused?.disabled) byId(Object.keys(states).find((id) => states[id]))?.focus();
}

/** `good` is null for what is neither good nor bad. */
function badge(good, text) {
  return element("span", { class: good === null ? "badge" : `badge ${good ? "good" : "bad"}` }, text);
}

/** A bar filled to `share`, from 0 to 1. */
function bar(share) {
  return element("span", { class: "bar" }, element("span", { style: `width: ${100 * clamp(share, 0, 1)}%` }));
}
