// The runs of all workspaces: first those that need the user, then all, newest first. The filters live in the address.
// The search box also narrows the list to the runs that have each word in their name, flow, task, workspace, reason or
// agents.

import { get } from "../api.js";
import { badge, empty, failure, fill, h, heading, sheet } from "../dom.js";
import { ago, count, duration, plural, when } from "../format.js";
import { costOf, dotted, firstLine, folderOf, runPath, stateBadge, toneOf, update } from "../run/parts.js";
import { hits } from "../run/search.js";

await sheet("/pages/runs.css");

/** @typedef {import("../run/types.js").Run} Run */

const STATES = ["live", "waiting", "running", "done", "failed", "stopped", "killed", "undone"];
const REFRESH = 4000;

/** What a run waits for, or why it ended before its time. @param {Run} run */
function why({ waiting, standing, reason }) {
  if (waiting?.on === "question") return `Asks: ${firstLine(waiting.text)}`;
  if (waiting) return dotted(waiting.until && `Waits until ${when(waiting.until)}`, firstLine(waiting.text));
  return standing === "killed" ? "It was killed before it could record an end." : firstLine(reason);
}

function titles() {
  return h("div", { class: "run-row columns roomy", "aria-hidden": "true" }, ["Status", "Run", "Took", "Output", "Cost", "Began"].map((title, i) => h("span", { class: i > 1 && "number", title: title === "Took" && "Without the waits for a person or a limit" }, title)));
}

/** One row stands for a whole chain of resumes. @param {Run} run */
function row(run) {
  const { total, chain } = run;
  const about = dotted(run.flow, folderOf(run.workspace), [...new Set(run.agents.map((agent) => agent.cli))].join(", "), chain.length > 1 && `resumed ${chain.length === 2 ? "once" : plural(chain.length - 1, "time")}`);
  return h("a", { class: "run-row", href: `#/${runPath(run.name)}` },
    h("span", {}, stateBadge(run.standing)),
    h("span", { class: "what" }, h("b", { class: "clip" }, firstLine(run.task) || run.flow, " ", run.imported && badge("imported")),
      h("small", { class: "clip", title: run.workspace }, about), why(run) && h("small", { class: `clip why ${run.needs && toneOf(run.standing)}` }, why(run))),
    h("span", { class: "number roomy" }, total.seconds ? duration(total.seconds) : "–"),
    h("span", { class: "number roomy" }, count(total.output_tokens)),
    h("span", { class: "number" }, costOf(total)),
    h("time", { class: "number muted", title: when(run.began_at) }, ago(run.began_at)));
}

/** Live runs have a route of their own, which takes no filter. @param {Record<string, string>} asked @param {AbortSignal} signal @returns {Promise<{attention?: Run[], runs: Run[], more: boolean}>} */
async function read(asked, signal) {
  if (asked.status !== "live") return get("chains", asked, signal);
  /** @type {{runs: Run[]}} */
  const { runs } = await get("held", {}, signal);
  const words = asked.q.toLowerCase().split(" ");
  const fits = (/** @type {Run} */ run) => [run.flow, ""].includes(asked.flow) && [run.workspace, ""].includes(asked.workspace)
    && words.every((word) => `${run.name} ${run.flow} ${run.task} ${run.workspace}`.toLowerCase().includes(word));
  const fitting = runs.filter(fits);
  return { attention: fitting.filter((run) => run.needs), runs: fitting, more: false };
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
    if ("q" in change || "workspace" in change) searchTranscripts();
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
  const search = h("input", { type: "search", class: "grow", value: asked.q, placeholder: "Search runs and their transcripts…", "aria-label": "Search", oninput: (event) => ask({ q: event.target.value }, 150) });
  const [rows, instead] = [h("div"), h("div")];
  const urgentRows = h("div");
  const attention = h("section", { class: "run-group attention", hidden: true }, h("h2", {}, "Needs you"), h("div", { class: "card flush" }, titles(), urgentRows));
  const found = hits("search", signal);
  const transcripts = h("section", { class: "run-group" }, h("h2", {}, "In transcripts"), found.node);
  const searchTranscripts = () => {
    transcripts.hidden = !asked.q.trim();
    found.search({ q: asked.q, workspace: asked.workspace });
  };
  const table = h("div", { class: "card flush", hidden: true }, titles(), rows);
  const newer = h("button", { onclick: () => ask({ before: trail.pop() ?? "" }) }, "← Newer");
  const older = h("button", { onclick: () => runs.at(-1)?.name !== asked.before && (trail.push(asked.before), ask({ before: runs.at(-1)?.name }), scrollTo(0, 0)) }, "Older →");
  const pager = h("nav", { class: "row end", "aria-label": "More runs", hidden: true }, newer, older);

  async function load() {
    const began = Date.now();
    const mine = AbortSignal.any([signal, (loading = new AbortController()).signal]);
    try {
      const page = await read(asked, mine);
      runs = page.runs;
      for (const run of runs) flow.offer(run.flow), workspace.offer(run.workspace);
      const urgent = page.attention ?? [];
      const others = runs.filter((run) => !urgent.some(({ name }) => name === run.name));
      update(urgentRows, ...urgent.map(row));
      update(rows, ...others.map(row));
      attention.hidden = urgent.length === 0;
      [table.hidden, instead.hidden, newer.disabled, older.disabled, pager.hidden] = [!others.length, runs.length > 0, !asked.before, !page.more, !asked.before && !page.more];
      const filters = names.filter((name) => asked[name]).join();
      update(instead, asked.q ? h("p", { class: "muted" }, "No run has these words in its task, flow or agents.")
        : filters && !(filters === "status" && asked.status === "live") ? empty("No run fits", "Try another filter.")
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
    const stops = [search, ...[...root.querySelectorAll("a")].filter((link) => link.matches(".run-row, .hit") && link.checkVisibility())];
    const at = stops.findIndex((stop) => stop === event.target);
    if (!move || at < 0) return;
    event.preventDefault();
    stops[at + move]?.focus();
  });
  root.append(heading("Runs", "Of every workspace, newest first."), h("div", { class: "row run-filters" }, search, status.node, flow.node, workspace.node), attention, instead, table, pager, transcripts);
  searchTranscripts();
  await load();
}
