// The diff of the whole run, of each item, and of each turn.

import { empty, failure, fill, h } from "../dom.js";
import { plural } from "../format.js";
import { firstLine, plusMinus, update, winnerBadge } from "./parts.js";
import { Colourer } from "./syntax.js";

const ROWS = 1000;
const LISTED = 200;

/** @typedef {{kind: string, old?: number, now?: number, text: string}} Row */
/** @typedef {{name: string, notes: string[], rows: Row[], added: number, removed: number}} File */

/** @param {string} patch as git writes it */
export function parsePatch(patch) {
  /** @type {File[]} */
  const files = [];
  let [old, now] = [0, 0];
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    const opens = line.startsWith("diff --git ");
    if (opens || !files.length) files.push({ name: opens ? (/ "?b\/(.*?)"?$/.exec(line)?.[1] ?? line.slice(11)) : "", notes: [], rows: [], added: 0, removed: 0 });
    if (opens) continue;
    const file = files[files.length - 1];
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) [old, now] = [Number(hunk[1]), Number(hunk[2])];
    if (!hunk && !file.rows.length) {
      if (!/^(index|---|\+\+\+|similarity|rename to) /.test(line)) file.notes.push(line.replace(/^(new|deleted) file mode.*/, "$1").replace(/^Binary files .*/, "binary"));
    } else if (line[0] === "+") file.added++, file.rows.push({ kind: "added", now: now++, text });
    else if (line[0] === "-") file.removed++, file.rows.push({ kind: "removed", old: old++, text });
    else if (line[0] === " ") file.rows.push({ kind: "same", old: old++, now: now++, text });
    else file.rows.push({ kind: "hunk", text: line });
  }
  return files;
}

/** Its rows are drawn only once it is opened, a thousand at a time. @param {File} file @param {boolean} open */
function fileView(file, open) {
  const rows = h("div", { class: "diff mono" });
  const [before, after] = [new Colourer(file.name), new Colourer(file.name)];
  /** @param {string} kind @param {string} text */
  const colour = (kind, text) => {
    if (kind === "hunk") {
      before.reset();
      after.reset();
      return text;
    }
    if (kind === "same") before.line(text);
    return (kind === "removed" ? before : after).line(text);
  };
  const extend = () => {
    for (const { kind, old, now, text } of file.rows.slice(rows.children.length, rows.children.length + ROWS)) {
      rows.append(h("div", { class: kind }, h("i", {}, old), h("i", {}, now), h("span", {}, colour(kind, text))));
    }
    more.hidden = rows.children.length === file.rows.length;
  };
  const more = h("button", { class: "quiet", hidden: true, onclick: extend }, "Show more lines");
  return h("details", { class: "card flush file", open, ontoggle: () => rows.children.length || extend() },
    h("summary", {}, h("b", { class: "mono clip" }, file.name), h("span", { class: "muted small grow" }, file.notes.join(", ")), plusMinus(file)), rows, more);
}

/** Says what a run's patch lacks. @param {{path: string, ignored: boolean, omitted: boolean}[]} files @param {string[]} caveats */
function notes(files, caveats) {
  const unseen = files.filter((file) => file.ignored || file.omitted).map((file) => file.path);
  const more = unseen.length > 10 ? ` and ${unseen.length - 10} more` : "";
  const lacking = unseen.length ? [`Also changed, but ignored by git or too large to keep: ${unseen.slice(0, 10).join(", ")}${more}`] : [];
  return [...caveats, ...lacking].map((text) => h("p", { class: "muted small" }, text));
}

/** Returns a function that draws patches, and leaves their files folded once it has drawn enough rows. */
function patchDrawer() {
  let rows = 0;
  return (/** @type {string} */ patch) => (patch ? parsePatch(patch).map((file) => fileView(file, (rows += file.rows.length) < 2 * ROWS)) : []);
}

/** @typedef {import("./feed.js").Feed} Feed */
/** @typedef {{title: import("../dom.js").Child[], parts: Element[]}} View */

/** @param {Feed} feed @returns {Promise<View>} */
async function ofRun(feed) {
  const { patch, files, caveats, added, removed, undone, masked } = await feed.read("changes");
  const winners = feed.items.filter((item) => item.winner).slice(0, 3);
  const said = [undone && "These changes have been undone.", masked && "A secret is masked here, but not in the files.", ...(caveats ?? [])].filter(Boolean);
  return {
    title: [h("h2", {}, "All changes"), h("span", { class: "muted small" }, plural(files.length, "file")), plusMinus({ added, removed }),
      winners.map((item) => h("span", { class: "small" }, winnerBadge(item), " ", item.name))],
    parts: [...notes(files, said), ...(patch ? patchDrawer()(patch) : [empty("No changes", "The run has changed no file that git would show.")])],
  };
}

/** @param {Feed} feed @returns {Promise<View>} */
async function ofItem(feed) {
  const { item } = feed;
  /** @type {{net: boolean, winner: boolean, added: number, removed: number, turns: {patch: string}[] | null, more: unknown}} */
  const found = await feed.read("changes", { item });
  const turns = found.turns ?? [];
  const draw = patchDrawer();
  const parts = turns.flatMap(({ patch }, i) => [...(turns.length > 1 ? [h("h3", {}, `Change ${i + 1} of ${turns.length}`)] : []), ...draw(patch)]);
  if (found.more) parts.push(h("p", { class: "muted small" }, "Later turns are left out. Choose one from the list."));
  return {
    title: [h("h2", {}, item), winnerBadge(found), plusMinus(found), !found.net && turns.length > 1 && h("span", { class: "muted small" }, "the sum of its turns")],
    parts: parts.length ? parts : [empty("No changes", "No turn of this item has changed a file.")],
  };
}

/** @param {Feed} feed @param {number} step @returns {Promise<View>} */
async function ofTurn(feed, step) {
  const [{ patch }] = await Promise.all([feed.read(`diffs/${step}`), feed.listSteps()]);
  const turn = feed.steps.get(step);
  return { title: [h("h2", {}, turn?.item), h("span", { class: "muted" }, `A turn of ${turn?.agent ?? "an agent"}`)], parts: patchDrawer()(patch) };
}

/** @param {Feed} feed @param {import("./types.js").Go} go @returns {import("./types.js").Panel} */
export function changes(feed, go) {
  const [choices, view] = [h("nav", { class: "turns", "aria-label": "What changed files" }), h("div", { class: "patch" })];
  const node = h("div", { class: "changes" }, choices, view);
  /** The turn that is shown, or 0. */
  let chosen = 0;
  let visit = 0;
  const load = async () => {
    const [mine, step] = [++visit, chosen];
    const reading = step ? ofTurn(feed, step) : feed.item ? ofItem(feed) : ofRun(feed);
    const { title, parts } = await reading.catch((error) => ({ title: [], parts: [failure(error, load)] }));
    if (mine !== visit) return;
    const action = step ? h("button", { onclick: () => go("transcript", { step }) }, "Show in transcript") : feed.live && h("button", { onclick: load }, "Refresh");
    fill(view, h("div", { class: "row" }, ...title, h("span", { class: "grow" }), action));
    for (const part of parts) view.append(part);
    view.scrollTop = 0;
  };
  /** @param {import("./types.js").Item} item */
  const itemChoice = (item) => h("button", { class: "agent", "aria-pressed": String(!chosen && feed.item === item.name), onclick: () => go("changes", { item: item.name }) },
    h("b", { class: "clip" }, item.name, " ", winnerBadge(item)), plusMinus(item));
  /** @param {import("./types.js").Step} turn */
  const turnChoice = ({ step, agent, text, diff }) => diff && h("button", { class: "agent", "data-step": step, "aria-pressed": String(step === chosen), style: { "--tone": feed.colour(agent) }, onclick: () => go("changes", { step }) },
    h("b", { class: "clip" }, agent, " ", h("small", {}, plural(diff.files, "file"))), plusMinus(diff), h("small", { class: "clip about" }, firstLine(text)));
  const draw = () => {
    if (node.hidden) return;
    const items = feed.items.filter((item) => item.files > 0 && feed.shows({ item: item.name }) && (!item.phase || !feed.board.count.total || item.name === feed.item));
    const turns = feed.ordered().filter((step) => step.diff && feed.shows(step) && (feed.item || !items.length || !step.item));
    update(choices, h("button", { class: "agent", "aria-pressed": String(!chosen && !feed.item), onclick: () => go("changes", { item: "" }) }, h("b", { class: "clip" }, "All changes")),
      ...items.map(itemChoice), ...turns.slice(-LISTED).map(turnChoice));
  };
  feed.watchers.push(draw);
  return {
    node,
    show({ step = 0 }) {
      chosen = step;
      feed.listSteps();
      draw();
      return load();
    },
  };
}
