// The diff that each turn made, and that of the whole run.

import { empty, failure, h } from "../dom.js";
import { plural } from "../format.js";
import { firstLine, plusMinus, update } from "./parts.js";

const ROWS = 1000;
/** Stands for the whole run where a step is chosen. */
const ALL = -1;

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
  const extend = () => {
    for (const { kind, old, now, text } of file.rows.slice(rows.children.length, rows.children.length + ROWS)) {
      rows.append(h("div", { class: kind }, h("i", {}, old), h("i", {}, now), h("span", {}, text)));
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

/** @param {import("./feed.js").Feed} feed @param {import("./types.js").Go} go @returns {import("./types.js").Panel} */
export function changes(feed, go) {
  const [turns, view] = [h("nav", { class: "turns", "aria-label": "Turns that changed files" }), h("div", { class: "patch" })];
  const node = h("div", { class: "changes" }, turns, view);
  let chosen = 0;
  /** @param {number} step */
  const load = async (step) => {
    chosen = step;
    const parts = await feed.read(step === ALL ? "changes" : `diffs/${step}`).then(({ patch, files = [], caveats = [] }) => {
      let rows = 0;
      const shown = patch ? parsePatch(patch).map((file) => fileView(file, (rows += file.rows.length) < 2 * ROWS)) : [empty("No changes", "The run has changed no file that git would show.")];
      return [...notes(files, caveats), ...shown];
    }, (error) => [failure(error, () => load(step))]);
    if (chosen !== step) return;
    const action = step === ALL ? h("button", { onclick: () => load(ALL) }, "Refresh") : h("button", { onclick: () => go("transcript", step) }, "Show in transcript");
    view.replaceChildren(h("div", { class: "row" }, h("h2", { class: "grow" }, step === ALL ? "All changes" : `Step ${step}`), action));
    for (const part of parts) view.append(part);
    view.scrollTop = 0;
  };
  const draw = () => {
    if (node.hidden) return;
    const steps = feed.ordered().filter((step) => step.diff);
    if (!chosen) load(ALL);
    const all = h("button", { class: "agent", "aria-pressed": String(chosen === ALL), onclick: () => (load(ALL), draw()) }, h("b", { class: "clip" }, "All changes"));
    update(turns, all, ...steps.map(({ step, agent, text, diff }) => diff && h("button", { class: "agent", "aria-pressed": String(step === chosen), style: { "--tone": feed.colour(agent) }, onclick: () => go("changes", step) },
      h("b", { class: "clip" }, agent, " ", h("small", {}, `step ${step} · ${plural(diff.files, "file")}`)), plusMinus(diff), h("small", { class: "clip about" }, firstLine(text)))));
  };
  feed.watchers.push(draw);
  return { node, show: (step) => (step && load(step), draw()) };
}
