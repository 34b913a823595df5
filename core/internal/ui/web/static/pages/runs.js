// The runs of all workspaces, newest first. The filters live in the address.

import { get } from "../api.js";
import { badge, empty, failure, fill, h, heading, sheet } from "../dom.js";
import { ago, cost, count, duration, when } from "../format.js";
import { dotted, firstLine, folderOf, runPath, stateBadge, update } from "../run/parts.js";

await sheet("/pages/runs.css");

/** @typedef {import("../run/types.js").Run} Run */

const STATES = ["running", "done", "failed", "stopped", "unfinished"];
const REFRESH = 4000;

/** @param {Run} run */
function row(run) {
  const ended = run.state === "running" ? Date.now() : Date.parse(run.ended_at ?? "");
  const { usage } = run;
  return h("a", { class: "run-row", href: `#/${runPath(run.name)}` },
    h("span", {}, stateBadge(run.state)),
    h("span", { class: "what" }, h("b", { class: "clip" }, firstLine(run.task) || run.flow, " ", run.imported && badge("imported")),
      h("small", { class: "clip", title: run.workspace }, dotted(run.flow, folderOf(run.workspace), [...new Set(run.agents.map((agent) => agent.cli))].join(", "), firstLine(run.reason)))),
    h("span", { class: "number roomy" }, ended ? duration(Math.max(0, ended - Date.parse(run.began_at)) / 1000) : "–"),
    h("span", { class: "number roomy" }, usage ? count(usage.output_tokens) : "–"),
    h("span", { class: "number roomy" }, typeof usage?.cost === "number" ? cost(usage.cost) : "–"),
    h("time", { class: "number muted", title: when(run.began_at) }, ago(run.began_at)));
}

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { query }, signal) {
  const asked = { q: "", status: "", flow: "", workspace: "", before: "" };
  const names = /** @type {(keyof typeof asked)[]} */ (Object.keys(asked));
  for (const name of names) asked[name] = query.get(name) ?? "";
  /** Where each newer page began. @type {string[]} */
  const trail = [];
  /** @type {Run[]} */
  let runs = [];
  let loading = new AbortController();
  let timer = 0;

  /** @param {Partial<typeof asked>} change */
  const ask = (change, delay = 0) => {
    if (change.before === undefined) trail.length = 0;
    Object.assign(asked, { before: "" }, change);
    const given = String(new URLSearchParams(Object.entries(asked).filter(([, value]) => value)));
    history.replaceState(null, "", given ? `#/runs?${given}` : "#/runs");
    loading.abort();
    clearTimeout(timer);
    timer = setTimeout(load, delay);
  };
  /** @param {"status" | "flow" | "workspace"} name @param {string} all */
  const filter = (name, all) => {
    const node = h("select", { "aria-label": name, onchange: (event) => ask({ [name]: event.target.value }) }, h("option", { value: "" }, all));
    const offer = (/** @type {string} */ value) => [...node.options].some((option) => option.value === value) || node.append(h("option", { value, selected: value === asked[name] }, value));
    offer(asked[name]);
    return { node, offer };
  };
  const [status, flow, workspace] = [filter("status", "Any status"), filter("flow", "Any flow"), filter("workspace", "Any workspace")];
  STATES.forEach(status.offer);
  const search = h("input", { type: "search", class: "grow", value: asked.q, placeholder: "Search tasks, flows, agents…", "aria-label": "Search", oninput: (event) => ask({ q: event.target.value }, 150) });
  const [rows, instead] = [h("div"), h("div")];
  const table = h("div", { class: "card flush", hidden: true },
    h("div", { class: "run-row columns roomy", "aria-hidden": "true" }, ["Status", "Run", "Took", "Output", "Cost", "Began"].map((title, i) => h("span", { class: i > 1 && "number" }, title))), rows);
  const newer = h("button", { onclick: () => ask({ before: trail.pop() ?? "" }) }, "← Newer");
  const older = h("button", { onclick: () => runs.at(-1)?.name !== asked.before && (trail.push(asked.before), ask({ before: runs.at(-1)?.name }), scrollTo(0, 0)) }, "Older →");
  const pager = h("nav", { class: "row end", "aria-label": "More runs", hidden: true }, newer, older);

  async function load() {
    const began = Date.now();
    const mine = AbortSignal.any([signal, (loading = new AbortController()).signal]);
    try {
      const page = await get("runs", asked, mine);
      runs = page.runs;
      for (const run of runs) flow.offer(run.flow), workspace.offer(run.workspace);
      update(rows, ...runs.map(row));
      [table.hidden, instead.hidden, newer.disabled, older.disabled, pager.hidden] = [!runs.length, runs.length > 0, !asked.before, !page.more, !asked.before && !page.more];
      const filters = names.filter((name) => asked[name]).join();
      update(instead, filters && !(filters === "status" && asked.status === "running") ? empty("No run fits", "Try fewer words, or another filter.")
        : empty(filters ? "Nothing is running" : "No runs yet", h("a", { href: "#/start" }, "Start a run")));
    } catch (error) {
      if (mine.aborted) return;
      instead.hidden = false;
      return fill(instead, failure(error, load));
    }
    const again = () => (document.hidden && !mine.aborted ? (timer = setTimeout(again, REFRESH)) : load());
    timer = setTimeout(again, Math.max(REFRESH, 20 * (Date.now() - began)));
  }

  root.addEventListener("keydown", (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [search, ...rows.querySelectorAll("a")];
    const at = stops.findIndex((stop) => stop === event.target);
    if (!move || at < 0) return;
    event.preventDefault();
    stops[at + move]?.focus();
  });
  root.append(heading("Runs", "Of every workspace, newest first."), h("div", { class: "row run-filters" }, search, status.node, flow.node, workspace.node), instead, table, pager);
  await load();
}
