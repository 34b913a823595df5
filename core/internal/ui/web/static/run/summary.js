// The head of a run's page: what was asked, how it ended, and what it has spent.

import { badge, h } from "../dom.js";
import { cost, count, duration, headroom, percent, plural, roughly, secondsIn, when } from "../format.js";
import { actions } from "./actions.js";
import { dotted, firstLine, folderOf, plusMinus, runPath, stateBadge, toneOf, update } from "./parts.js";

/** @typedef {import("./feed.js").Feed} Feed */
/** @typedef {{files: unknown[], added: number, removed: number}} Size */

/** @param {Feed} feed */
export function summary(feed) {
  const [title, notices, figures] = ["run-title", "run-notices", "run-figures"].map((name) => h("div", { class: name }));
  const size = netSize(feed);
  const draw = () => {
    const { run, status } = feed;
    update(title,
      h("h1", { class: "clip", title: run.task.slice(0, 1000) }, firstLine(run.task) || run.flow),
      h("p", { class: "muted small" }, stateBadge(feed.standing), run.imported && badge("imported"), !run.fenced && badge("unfenced", "warn"),
        h("span", {}, dotted(run.flow, folderOf(run.workspace), run.branch && `on ${run.branch.name}`, when(run.chain[0]?.began_at ?? run.began_at))),
        run.picked_up && h("a", { href: `#/${runPath(run.picked_up)}` }, "resumes an earlier run"),
        run.continues && !run.picked_up && h("a", { href: `#/${runPath(run.continues)}` }, "continues an earlier run"),
        run.continued_by && h("a", { href: `#/${runPath(run.continued_by)}` }, "continued by a later run"),
        run.pull_request && h("a", { href: run.pull_request, target: "_blank", rel: "noreferrer" }, "pull request")));
    update(notices,
      run.latest !== run.name && h("p", { class: "notice info later" }, "This run was resumed. The totals below are those of all its parts.", h("a", { href: `#/${runPath(run.latest)}` }, "Go to the latest part")),
      outcome(feed), feed.trouble && h("p", { class: "notice warn", role: "alert" }, feed.trouble),
      status?.starts_at && h("p", { class: "notice" }, `It waits until ${when(status.starts_at)}, at no cost to its budget.`),
      ...(status?.resting ?? []).map((rest) => h("p", { class: "notice warn" }, `${rest.account} rests until ${when(rest.until)}, as ${rest.why}.`)),
      ...(status?.quotas ?? []).map((quota) => h("p", { class: "muted" }, `${quota.account}: ${headroom(quota)}`)));
    update(figures, progress(feed), ...spending(feed), changed(size(), feed.live));
  };
  feed.watchers.push(draw);
  draw();
  return h("header", { class: "run-head" }, h("div", { class: "heading" }, title, actions(feed)), notices, figures);
}

/** Returns a function for the latest size of all changes, which asks again once more work is done. @param {Feed} feed */
function netSize(feed) {
  /** @type {Size | undefined} */
  let size;
  let [asked, due] = ["", 0];
  const ask = async () => {
    const began = Date.now();
    due = Infinity;
    size = await feed.read("changes", { stat: 1 }).catch(() => undefined); // the tab of the changes says why
    // A live run's size takes a scan of its workspace, so that is given a twentieth of the time at most.
    due = Date.now() + Math.max(3000, 20 * (Date.now() - began));
    feed.changed();
  };
  return () => {
    const now = `${feed.endings} ${feed.run.standing}`;
    if (now !== asked && (feed.live ? Date.now() >= due : due < Infinity)) {
      asked = now;
      ask();
    }
    return size;
  };
}

/** Until its items are merged, a live run may have changed nothing. @param {Size | undefined} size @param {boolean} live */
function changed(size, live) {
  return size && (size.files.length > 0 || !live) && h("div", {}, h("span", {}, "Changes"), h("p", {}, h("b", {}, plural(size.files.length, "file")), " ", size.files.length > 0 && plusMinus(size)));
}

/** @param {Feed} feed */
function outcome({ run, live }) {
  const killed = run.imported ? "It had recorded no end when it was exported." : "It was killed before it could record an end.";
  // A list or a dict is drawn on the board.
  const value = typeof run.value === "object" ? "" : String(run.value ?? "");
  const text = run.state === "unfinished" ? killed : run.reason || value;
  const tone = toneOf(run.state === "unfinished" ? "killed" : run.state);
  // A reason may go on to say what to do, so all of it is shown.
  return !live && text && h("p", { class: `notice outcome ${tone}` }, run.reason ? h("span", { class: "reason" }, text) : h("span", { class: "clip", title: text.slice(0, 1000) }, firstLine(text)));
}

/** @param {Feed} feed */
function progress({ board, live }) {
  const { total, done, failed, running, seconds_left: left } = board.count;
  /** @param {string} tone @param {number} n */
  const part = (tone, n) => h("i", { class: tone, style: { width: `${(100 * n) / total}%` } });
  return total > 0 && h("div", { class: "progress" },
    h("span", {}, dotted("Items", live && left !== null && `about ${roughly(left)} left`)),
    h("p", {}, h("b", {}, `${done + failed} of ${total}`), " ", failed > 0 && h("span", { class: "bad toned" }, `${failed} failed`)),
    h("div", { class: "parts" }, part("good", done), part("bad", failed), part("info", running)));
}

/** @param {Feed} feed */
function spending({ status, run, live }) {
  const budget = status?.budget ?? run.budget;
  const { total } = run;
  const now = live ? status : undefined;
  const seconds = now ? now.seconds + (now.ticking ? Math.max(0, Date.now() - Date.parse(now.at)) / 1000 : 0) : total.seconds;
  const known = [total.cost, now?.usage.cost].flatMap((dollars) => dollars ?? []);
  return [
    figure("Time", seconds, secondsIn(budget.duration), (n) => duration(n).replace(/ 0[ms]$/, "")),
    figure(total.partial && known.length > 0 && !live ? "Cost, at least" : "Cost", known.length ? Math.max(...known) : null, typeof budget.cost === "number" ? budget.cost : null, cost),
    figure("Output tokens", Math.max(total.output_tokens, now?.usage.output ?? 0), budget.output_tokens, count),
    ...(budget.quota && status ? [figure("Weekly quota", status.quota_used, parseFloat(budget.quota) / 100, percent)] : []),
  ];
}

/** @param {string} name @param {number | null | undefined} spent @param {number | null} limit @param {(n: number) => string} spell */
function figure(name, spent, limit, spell) {
  const share = Math.min(100, Math.round((100 * (spent ?? 0)) / (limit || 1)));
  return h("div", { class: name === "Output tokens" && limit === null && "roomy" }, h("span", {}, name), h("p", {}, h("b", {}, typeof spent === "number" ? spell(spent) : "unknown"), limit !== null && ` of ${spell(limit)}`),
    limit !== null && h("div", { class: `share ${share >= 100 ? "bad" : share >= 80 ? "warn" : "info"}`, role: "meter", "aria-label": `${name} against the budget`, "aria-valuenow": share, style: { "--share": `${share}%` } }));
}
