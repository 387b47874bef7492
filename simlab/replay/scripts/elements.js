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

/** Each column is {title, cell: row => content, numeric}. */
function table(columns, rows) {
  const cell = (tag, column, content) => element(tag, column.numeric ? { class: "numeric" } : {}, content);
  const head = element(
    "tr",
    {},
    columns.map((column) => cell("th", column, column.title)),
  );
  const body = rows.map((row) =>
    element(
      "tr",
      {},
      columns.map((column) => cell("td", column, column.cell(row))),
    ),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, body));
}

/** `good` is null for what is neither good nor bad. */
function badge(good, text) {
  return element("span", { class: good === null ? "badge" : `badge ${good ? "good" : "bad"}` }, text);
}

/** A bar filled to `share`, from 0 to 1. */
function bar(share) {
  return element("span", { class: "bar" }, element("span", { style: `width: ${100 * clamp(share, 0, 1)}%` }));
}
