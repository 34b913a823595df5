// What a role or a command may touch, in the server's plain words.

import { h } from "./dom.js";

/** @param {{may: string[], grant: string}} holder */
export function grantList({ may, grant }) {
  return h("ul", { class: "grant", title: grant }, may.map((sentence) => h("li", {}, sentence)));
}
