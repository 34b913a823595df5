// The router. A page is a module in pages/ that exports render(root, args, signal).

import { get } from "./api.js";
import { empty, failure, h } from "./dom.js";

/**
 * @typedef {object} Args
 * @property {string[]} path what follows the first word: ["a", "b"] for #/runs/a/b
 * @property {URLSearchParams} query what follows a "?"
 */

/** @typedef {{render(root: HTMLElement, args: Args, signal: AbortSignal): void | Promise<void>}} Page */

/** @param {string} word @param {string[]} path */
function moduleOf(word, path) {
  if (word === "live" || (word === "runs" && path.length > 0)) return "run";
  return ["runs", "start", "flows", "usage", "settings"].includes(word) ? word : "";
}

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let leave = new AbortController();

async function route() {
  leave.abort();
  const { signal } = (leave = new AbortController());
  const [place = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [word = "runs", ...path] = place.split("/").filter(Boolean);
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${word}` ? "page" : null;
  }
  // Each visit has its own root, so a page that was left cannot draw over the next.
  const root = h("div", { class: "page", "aria-busy": "true" });
  main.replaceChildren(root);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  document.title = `${word.charAt(0).toUpperCase()}${word.slice(1)} · hmz`;
  try {
    const name = moduleOf(word, path);
    if (!name) return root.append(empty("No such page", h("a", { href: "#/runs" }, "Go to the runs")));
    const page = /** @type {Page} */ (await import(`./pages/${name}.js`));
    if (!signal.aborted) await page.render(root, { path: path.map(decodeURIComponent), query: new URLSearchParams(query.join("?")) }, signal);
  } catch (error) {
    root.replaceChildren(failure(error, route));
  } finally {
    root.removeAttribute("aria-busy");
  }
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const search = /** @type {HTMLElement | null} */ (main.querySelector("input[type=search]"));
  if (event.key === "/" && search && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
route();

get("update").then(({ notice }) => {
  if (!notice) return;
  const bar = h("aside", { class: "notice info release" }, h("span", {}, notice), h("button", { type: "button", onclick: () => bar.remove() }, "Dismiss"));
  main.before(bar);
}, () => {}); // the page itself says when the server is gone
