// The run's items of work, each with its state, time, cost and changes, and beneath them the run's value.

import { empty, fill, h } from "../dom.js";
import { duration, plural } from "../format.js";
import { costOf, firstLine, plusMinus, stateBadge, update, winnerBadge } from "./parts.js";
import { valueView } from "./value.js";

/** @typedef {import("./feed.js").Feed} Feed */
/** @typedef {import("./types.js").Item} Item */
/** @typedef {import("./types.js").Go} Go */

/** Reports whether the board has anything to show. @param {Feed} feed */
export function hasBoard({ items, run }) {
  return items.length > 0 || (typeof run.value === "object" && run.value !== null);
}

/** @param {Item} item @param {Feed} feed */
function timeOf(item, feed) {
  const open = feed.live && item.began && (item.state === "running" || item.state === "waiting");
  const seconds = item.seconds + (open ? Math.max(0, Date.now() - Date.parse(item.began ?? "")) / 1000 : 0);
  return seconds ? duration(open ? Math.ceil(seconds) : seconds).replace(/\.0s$/, "s") : "–";
}

/** @param {Item} item @param {number} depth @param {Feed} feed @param {Go} go */
function row(item, depth, feed, go) {
  const { name, status = "" } = item;
  return h("div", { class: item.phase ? "item phase" : "item", role: "row", "data-item": name, "data-state": item.state },
    h("span", { role: "cell" }, stateBadge(item.state)),
    h("span", { class: "what", role: "cell", style: { "--depth": depth } },
      h("span", { class: "name" }, h("button", { class: "link clip", title: `Follow ${name} alone`, onclick: () => go("transcript", { item: name }) }, item.title), winnerBadge(item)),
      h("small", { class: "clip", title: status.slice(0, 1000) }, firstLine(status))),
    h("span", { class: "number", role: "cell" }, timeOf(item, feed)),
    h("span", { class: "number", role: "cell" }, costOf(item)),
    h("span", { class: "number", role: "cell" }, item.files > 0 ? h("button", { class: "link", title: `${plural(item.files, "file")} changed`, onclick: () => go("changes", { item: name }) }, plusMinus(item)) : "–"));
}

/** An item's own phases show only while it is followed. @param {Feed} feed @param {Go} go */
function rows(feed, go) {
  /** @type {Map<string | undefined, {depth: number, inItem: boolean}>} */
  const parents = new Map();
  return feed.items.filter((item) => feed.shows({ item: item.name })).map((item) => {
    const { depth, inItem } = parents.get(item.parent) ?? { depth: 0, inItem: false };
    const shown = Boolean(feed.item) || !(item.phase && inItem);
    parents.set(item.name, { depth: depth + Number(shown), inItem: inItem || !item.phase });
    return shown && row(item, depth, feed, go);
  });
}

/** Changes only the cells that differ, so that a ticking time does not take a row from under a click. @param {Element | undefined} old @param {Element} row */
function reuse(old, row) {
  if (!old?.cloneNode().isEqualNode(row.cloneNode())) return row;
  update(old, ...row.children);
  return old;
}

/** @param {Feed} feed @param {Go} go @returns {import("./types.js").Panel} */
export function board(feed, go) {
  const [list, beneath, result] = [h("div", { role: "rowgroup" }), h("div"), h("section", { class: "result" })];
  const table = h("div", { role: "table", "aria-label": "Items" },
    h("div", { class: "item titles", role: "row" }, ["State", "Item", "Time", "Cost", "Changes"].map((title, i) => h("span", { class: i > 1 && "number", role: "columnheader" }, title))), list);
  const node = h("div", { class: "card flush thread board" }, h("div", { class: "items" }, table, beneath, result));
  /** The record whose value is drawn. @type {unknown} */
  let drawn;
  const draw = () => {
    if (node.hidden) return;
    const { run, items } = feed;
    table.hidden = items.length === 0;
    update(list, ...rows(feed, go).filter((row) => row !== false).map((row, i) => reuse(list.children[i], row)));
    update(beneath, Boolean(feed.board.more) && h("p", { class: "muted small more" }, `${plural(feed.board.more ?? 0, "more item")} left out.`),
      !hasBoard(feed) && empty("No items", feed.live ? "The flow has named no work so far." : "The flow named no work.", h("button", { onclick: () => go("transcript") }, "Show the transcript")));
    if (drawn !== run) fill(result, h("h2", {}, "Result"), valueView(run.value, run.table));
    drawn = run;
    result.hidden = Boolean(feed.item) || (run.value ?? "") === "";
  };
  feed.watchers.push(draw);
  return { node, show: draw };
}

/** Says which item is followed alone, on every tab. @param {Feed} feed @param {Go} go */
export function following(feed, go) {
  const about = h("span", { class: "grow" });
  const node = h("div", { class: "following" }, about, h("button", { class: "quiet", onclick: () => go("", { item: "" }) }, "Show all items"));
  const draw = () => {
    const item = feed.items.find(({ name }) => name === feed.item);
    node.hidden = !feed.item;
    update(about, h("b", { class: "clip" }, feed.item), item && stateBadge(item.state), item && winnerBadge(item),
      item && h("span", { class: "muted small clip roomy" }, [timeOf(item, feed), item.cost !== null && costOf(item), firstLine(item.status ?? "")].filter(Boolean).join(" · ")));
  };
  feed.watchers.push(draw);
  draw();
  return node;
}
