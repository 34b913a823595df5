// Draws what a flow or an agent gave as its answer.

import { h } from "../dom.js";
import { markdown } from "./markdown.js";

const LONGEST = 32768;

/** @param {unknown} value @param {import("./types.js").Table | null} [table] the value as a table, if it has that shape */
export function valueView(value, table) {
  if (table) return tableView(table);
  if (value === null || value === undefined) return null;
  if (typeof value !== "string") return h("pre", { class: "output" }, JSON.stringify(value, null, 2).slice(0, LONGEST));
  // JSON is shown as it came, since parsing would round its long numbers.
  return /^\s*(\{\s*"[^]*\}|\[\s*[{"][^]*\])\s*$/.test(value) ? h("pre", { class: "output" }, value) : markdown(value.slice(0, LONGEST));
}

/** @param {import("./types.js").Table} table */
function tableView({ columns, rows }) {
  return h("div", { class: "value", tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", { class: cell.length > 40 && "long" }, cell)))))));
}
