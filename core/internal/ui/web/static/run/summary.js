// The head of a run's page: what was asked, how it ended, and what it has spent.

import { save } from "../api.js";
import { badge, confirm, h } from "../dom.js";
import { cost, count, duration, headroom, percent, plural, when } from "../format.js";
import { dotted, firstLine, folderOf, once, plusMinus, runPath, stateBadge, toneOf, update } from "./parts.js";
import { resuming } from "./resume.js";

/** @typedef {import("./feed.js").Feed} Feed */

/** @param {Feed} feed */
export function summary(feed) {
  const [title, actions, notices, figures] = ["run-title", "row", "run-notices", "run-figures"].map((name) => h("div", { class: name }));
  const stop = once(() => feed.direct("held/stop"));
  const force = once(async () => (await confirm("Force the run to stop?", "Its CLIs are ended at once, in the middle of whatever they do.", "Force stop")) && feed.direct("held/force"));
  const saveExport = once(() => save(runPath(feed.run.name, "bundle")));
  const { resume, mend } = resuming(feed);
  const draw = () => {
    const { run, state } = feed;
    update(title,
      h("h1", { class: "clip", title: run.task.slice(0, 1000) }, firstLine(run.task) || run.flow),
      h("p", { class: "muted small" }, stateBadge(state), run.imported && badge("imported"), !run.fenced && badge("unfenced", "warn"),
        h("span", {}, dotted(run.flow, folderOf(run.workspace), run.branch && `on ${run.branch.name}`, when(run.began_at))),
        run.picked_up && h("a", { href: `#/${runPath(run.picked_up)}` }, "resumes an earlier run"),
        run.continues && !run.picked_up && h("a", { href: `#/${runPath(run.continues)}` }, "continues an earlier run")));
    update(actions,
      state === "running" && h("button", { class: "danger", onclick: stop }, "Stop"),
      state === "stopping" && h("button", { class: "danger", onclick: force }, "Force stop"),
      run.resumable && h("button", { class: "primary", onclick: resume }, "Resume"),
      run.resumable && Object.keys(run.params).length > 0 && h("button", { onclick: mend }, "Change params"),
      h("button", { onclick: saveExport, title: "Save the run as an archive, with secrets redacted" }, "Export"));
    update(notices, outcome(feed), feed.trouble && h("p", { class: "notice warn", role: "alert" }, feed.trouble),
      feed.status?.starts_at && h("p", { class: "notice" }, `It waits until ${when(feed.status.starts_at)}, at no cost to its budget.`),
      ...(feed.status?.resting ?? []).map((rest) => h("p", { class: "notice warn" }, `${rest.account} rests until ${when(rest.until)}, as ${rest.why}.`)),
      ...(feed.status?.quotas ?? []).map((quota) => h("p", { class: "muted" }, `${quota.account}: ${headroom(quota)}`)));
    update(figures, ...spending(feed));
  };
  feed.watchers.push(draw);
  draw();
  return h("header", { class: "run-head" }, h("div", { class: "heading" }, title, actions), notices, figures);
}

/** @param {Feed} feed */
function outcome({ run, state, live }) {
  const value = run.value ?? "";
  const unfinished = run.imported ? "It had recorded no end when it was exported." : "Its process went before the run could record an end.";
  const text = state === "unfinished" ? unfinished : run.reason || (typeof value === "string" ? value : JSON.stringify(value));
  return !live && text && h("p", { class: `notice outcome ${toneOf(state)}` }, h("span", { class: "clip", title: text.slice(0, 1000) }, firstLine(text)));
}

/** @param {Feed} feed */
function spending(feed) {
  const { status, run } = feed;
  const budget = status?.budget ?? run.budget;
  const steps = feed.ordered();
  const turns = steps.filter((step) => step.agent);
  // A killed run recorded no totals, so its turns' own are all that is known.
  const killed = feed.state === "unfinished";
  const priced = turns.flatMap((turn) => turn.cost ?? []);
  const usage = killed ? { cost: priced.length ? sum(priced) : null, output: sum(turns.map((turn) => turn.output ?? 0)) } : (status?.usage ?? { cost: run.usage?.cost, output: run.usage?.output_tokens ?? 0 });
  const seconds = killed ? steps.reduce((last, step) => Math.max(last, step.at + feed.secondsOf(step) - Date.parse(run.began_at) / 1000), 0)
    : status ? status.seconds + (status.ticking ? Math.max(0, Date.now() - Date.parse(status.at)) / 1000 : 0) : (run.usage?.seconds ?? 0);
  const diffs = turns.flatMap((turn) => turn.diff ?? []);
  const failed = turns.filter((turn) => turn.failed).length;
  return [
    figure("Time", seconds, secondsIn(budget.duration), (n) => duration(n).replace(/ 0[ms]$/, "")),
    figure("Cost", usage.cost, typeof budget.cost === "number" ? budget.cost : null, cost),
    figure("Output tokens", usage.output, budget.output_tokens, count),
    ...(budget.quota && status ? [figure("Weekly quota", status.quota_used, parseFloat(budget.quota) / 100, percent)] : []),
    h("div", {}, h("span", {}, run.picked_up ? "Work since resuming" : "Work"), h("p", {}, h("b", {}, plural(turns.length, "turn")), failed > 0 && ` ${failed} failed`, " ",
      diffs.length > 0 && plusMinus({ added: sum(diffs.map((diff) => diff.added)), removed: sum(diffs.map((diff) => diff.removed)) }))),
  ];
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, n) => total + n, 0);
}

/** @param {string} name @param {number | null | undefined} spent @param {number | null} limit @param {(n: number) => string} spell */
function figure(name, spent, limit, spell) {
  const share = Math.min(100, Math.round((100 * (spent ?? 0)) / (limit || 1)));
  return h("div", {}, h("span", {}, name), h("p", {}, h("b", {}, typeof spent === "number" ? spell(spent) : "unknown"), limit !== null && ` of ${spell(limit)}`),
    limit !== null && h("div", { class: `share ${share >= 100 ? "bad" : share >= 80 ? "warn" : "info"}`, role: "meter", "aria-label": `${name} against the budget`, "aria-valuenow": share, style: { "--share": `${share}%` } }));
}

/** @param {string | null} iso such as P1DT2H30M */
function secondsIn(iso) {
  /** @type {Record<string, number>} */
  const units = { D: 86400, H: 3600, M: 60, S: 1 };
  return iso === null ? null : sum([...iso.matchAll(/([\d.]+)([DHMS])/g)].map(([, n, unit]) => Number(n) * units[unit]));
}
