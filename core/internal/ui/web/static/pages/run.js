// A run's page: #/runs/NAME[/TAB[/STEP]][?item=ITEM&q=WORDS&at=OFFSET]. #/live leads to the live run, or lists them.
// A run opens on its board, or on its transcript if it has named no work and has no list or dict for a value. The transcript
// and the timeline show one part of a resumed run, and Details links to each.

import { get } from "../api.js";
import { h, sheet } from "../dom.js";
import { board, following, hasBoard } from "../run/board.js";
import { changes } from "../run/changes.js";
import { desk } from "../run/desk.js";
import { details } from "../run/details.js";
import { Feed } from "../run/feed.js";
import { firstLine, runPath } from "../run/parts.js";
import { rail } from "../run/rail.js";
import { hits } from "../run/search.js";
import { summary } from "../run/summary.js";
import { timeline } from "../run/timeline.js";
import { Transcript } from "../run/transcript.js";
import { render as list } from "./runs.js";

await Promise.all(["/pages/run.css", "/run/board.css", "/run/transcript.css"].map(sheet));

const TABS = ["board", "transcript", "timeline", "changes", "details"];

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { path: [name, asked = "", step], query }, signal) {
  if (!name) {
    const { runs } = await get("held", {}, signal);
    return runs.length === 1 ? location.replace(`#/${runPath(runs[0].name)}`) : list(root, { path: [], query: new URLSearchParams({ status: "live" }) }, signal);
  }
  // In this order, so that the board is never older than the record that says the run is over.
  const run = await get(runPath(name), {}, signal);
  const feed = new Feed(run, await get(runPath(run.name, "board"), {}, signal), signal);
  feed.item = query.get("item") ?? "";
  const latest = await feed.read("events", feed.filter);

  let current = "";
  /** @type {import("../run/types.js").Go} */
  const show = (tab, place = {}) => {
    current = tab || current;
    feed.item = place.item ?? feed.item;
    for (const [name, { node }] of Object.entries(panels)) node.hidden = name !== current;
    for (const button of tabs.children) button.ariaCurrent = button.getAttribute("data-tab") === current ? "page" : null;
    const home = current === "board" ? panels.board.node : thread;
    if (composer.parentNode !== home) home.append(composer);
    if (!document.activeElement?.checkVisibility()) /** @type {HTMLElement | null} */ (tabs.querySelector("[aria-current]"))?.focus();
    panels[current].show(place);
    feed.changed();
  };
  /** Whether the reader has asked for a tab, so that the page no longer picks one. */
  let chosen = false;
  /** @type {import("../run/types.js").Go} */
  const go = (tab, place = {}) => {
    const narrows = place.item !== undefined && place.item !== feed.item;
    chosen = true;
    show(tab, place);
    const given = String(new URLSearchParams(Object.entries({ item: feed.item, q: current === "search" ? words.value : "" }).filter(([, value]) => value)));
    const address = `#/${runPath(run.name, current, ...(place.step && current === "changes" ? [place.step] : []))}${given && `?${given}`}`;
    // Back leads from an item to where it was chosen.
    history[narrows ? "pushState" : "replaceState"](null, "", address);
  };

  const transcript = new Transcript(feed, go, latest);
  const composer = desk(feed);
  const thread = h("div", { class: "card flush thread" }, transcript.node);
  const found = hits(runPath(run.name, "search"), signal);
  const words = h("input", { type: "search", value: query.get("q"), placeholder: "Search this run…", "aria-label": "Search this run", maxlength: 200, oninput: () => go(words.value ? "search" : "transcript") });
  words.onfocus = () => words.value && current !== "search" && go("search");
  /** @type {Record<string, import("../run/types.js").Panel>} */
  const panels = {
    board: board(feed, go),
    transcript: { node: h("div", { class: "talk" }, thread, rail(feed, transcript, go)), show: (place) => transcript.show(place) },
    timeline: timeline(feed, go),
    changes: changes(feed, go),
    details: details(feed, go),
    search: { node: found.node, show: () => found.search({ q: words.value, item: feed.item }) },
  };
  const tabs = h("nav", { class: "tabs", "aria-label": "Views of the run" },
    TABS.map((tab) => h("button", { "data-tab": tab, onclick: () => go(tab) }, tab[0].toUpperCase() + tab.slice(1))));
  feed.onUnseen = () => {
    tabs.classList.toggle("asks", Boolean(feed.question) && current !== "board" && current !== "transcript");
    document.title = `${feed.question ? "Question · " : ""}${firstLine(feed.run.task).slice(0, 60) || feed.run.flow} · hmz`;
  };
  // A run that has only just begun has no items yet.
  feed.watchers.push(feed.onUnseen, () => !chosen && current !== "board" && feed.items.length > 0 && show("board"));
  thread.addEventListener("focusin", () => (chosen = true));
  root.classList.add("run");
  root.append(summary(feed), h("div", { class: "run-views" }, tabs, words), following(feed, go), ...Object.values(panels).map((panel) => panel.node));
  feed.follow(latest.to);
  chosen = Object.hasOwn(panels, asked);
  const at = query.get("at");
  show(chosen ? asked : hasBoard(feed) ? "board" : "transcript", { step: Number(step) || undefined, offset: at ? Number(at) : undefined });
}
