// The diff that each turn made.

import { empty, failure, h } from "../dom.js";
import { plural } from "../format.js";
import { firstLine, plusMinus, update } from "./parts.js";

const ROWS = 1000;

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

/** @param {import("./feed.js").Feed} feed @param {import("./types.js").Go} go @returns {import("./types.js").Panel} */
export function changes(feed, go) {
  const [turns, view] = [h("nav", { class: "turns", "aria-label": "Turns that changed files" }), h("div", { class: "patch" })];
  const none = empty("No changes", "In a git workspace, each turn that changes a file leaves its diff here.");
  const node = h("div", { class: "changes" }, turns, view, none);
  let chosen = 0;
  /** @param {number} step */
  const load = async (step) => {
    chosen = step;
    const parts = await feed.read(`diffs/${step}`).then(({ patch }) => {
      let rows = 0;
      return parsePatch(patch).map((file) => fileView(file, (rows += file.rows.length) < 2 * ROWS));
    }, (error) => [failure(error, () => load(step))]);
    if (chosen !== step) return;
    view.replaceChildren(h("div", { class: "row" }, h("h2", { class: "grow" }, `Step ${step}`), h("button", { onclick: () => go("transcript", step) }, "Show in transcript")));
    for (const part of parts) view.append(part);
    view.scrollTop = 0;
  };
  const draw = () => {
    if (node.hidden) return;
    const steps = feed.ordered().filter((step) => step.diff);
    turns.hidden = view.hidden = !(none.hidden = steps.length > 0);
    if (!chosen && steps.length) load(steps[0].step);
    update(turns, ...steps.map(({ step, agent, text, diff }) => diff && h("button", { class: "agent", "aria-pressed": String(step === chosen), style: { "--tone": feed.colour(agent) }, onclick: () => go("changes", step) },
      h("b", { class: "clip" }, agent, " ", h("small", {}, `step ${step} · ${plural(diff.files, "file")}`)), plusMinus(diff), h("small", { class: "clip about" }, firstLine(text)))));
  };
  feed.watchers.push(draw);
  return { node, show: (step) => (step && load(step), draw()) };
}
