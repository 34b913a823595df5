// #/settings/PAGE frames the modules of settings/.

import { post } from "../api.js";
import { empty, failure, fill, h, heading, toast } from "../dom.js";
import { accounts } from "../settings/accounts.js";
import { fallbacks } from "../settings/fallbacks.js";
import { general } from "../settings/general.js";
import { runtimes } from "../settings/runtimes.js";

/** @typedef {(path: string, body: object, cancelled?: AbortSignal) => Promise<void>} Change posts, says what came of it and draws the tab again */
/** @typedef {(change: Change, signal: AbortSignal) => Promise<import("../dom.js").Child[]>} Tab */

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { path: [name = "general"] }, signal) {
  const tabs = new Map(Object.entries({ general, accounts, fallbacks, runtimes }));
  const body = h("div", { class: "stack", tabindex: -1, style: { outline: "none" } });

  async function draw() {
    const tab = tabs.get(name);
    fill(body, ...(tab ? await tab(change, signal).catch((error) => [failure(error, draw)]) : [empty("No such page of the settings")]));
  }

  /** @type {Change} */
  async function change(path, sent, cancelled) {
    try {
      toast((await post(path, sent, cancelled)).told);
    } catch (error) {
      void draw(); // a test that fails changes a state, and a change may have been made just before it was cancelled
      throw error;
    }
    await draw();
    // What had the focus is gone, and a dialog may still be closing.
    setTimeout(() => document.activeElement === document.body && body.focus());
  }

  fill(root, heading("Settings"),
    h("nav", { class: "tabs", "aria-label": "Settings" }, [...tabs.keys()].map((tab) =>
      h("a", { href: `#/settings/${tab}`, "aria-current": tab === name && "page" }, tab.charAt(0).toUpperCase() + tab.slice(1)))),
    body);
  await draw();
}
