// What can be done to a run: stop, resume, continue, undo, open a pull request, and export.

import { post, save } from "../api.js";
import { confirm, h, messageOf, toast } from "../dom.js";
import { plural, secondsIn } from "../format.js";
import { check, field, formDialog, input } from "../forms.js";
import { once, runPath, update } from "./parts.js";

/** @typedef {import("./feed.js").Feed} Feed */

const PATHS_SHOWN = 10;

/** @param {Feed} feed */
export function actions(feed) {
  const node = h("div", { class: "row run-actions" });
  /** @param {string} path */
  const stopping = (path) => feed.order(path).catch((error) => Promise.reject(new Error(`The run was not stopped: ${messageOf(error)}`)));
  const stop = once(() => stopping("held/stop"));
  const force = once(async () => (await confirm("Force the run to stop?", "Its CLIs are ended at once, in the middle of whatever they do.", "Force stop")) && stopping("held/force"));
  const resume = once(async () => (feed.run.raise?.length ? resumeDialog(feed) : begin(feed, "held/resume", {})));
  const undo = once(() => undoDialog(feed));
  const saveExport = once(() => save(runPath(feed.run.name, "bundle")));
  const draw = () => {
    const { run, live } = feed;
    const stoppingNow = feed.standing === "stopping";
    const offered = (/** @type {keyof typeof run.actions} */ action) => run.state !== "running" && !run.actions[action];
    update(node,
      live && !stoppingNow && h("button", { class: "danger", onclick: stop }, "Stop"),
      live && stoppingNow && h("button", { class: "danger", onclick: force }, "Force stop"),
      offered("resume") && h("button", { class: "primary", onclick: resume }, "Resume"),
      offered("resume") && !run.raise?.length && h("button", { onclick: () => resumeDialog(feed), title: "Resume with a new budget or other params" }, "Resume with…"),
      offered("continue") && h("button", { onclick: () => continueDialog(feed), title: "Give the same agents a further task" }, "Continue"),
      offered("pull_request") && h("button", { onclick: () => pullRequestDialog(feed) }, "Pull request"),
      offered("undo") && h("button", { onclick: undo }, run.undone ? "Redo" : "Undo"),
      h("button", { onclick: saveExport, title: "Save the run as an archive, with secrets redacted" }, "Export"));
  };
  feed.watchers.push(draw);
  draw();
  return node;
}

/** Starts a run that follows this one, and goes to its page. @param {Feed} feed @param {string} path @param {object} body */
async function begin(feed, path, body) {
  const { name } = await post(path, { run: feed.run.name, ...body });
  location.hash = `#/${runPath(name)}`;
}

/** The boxes of one dialog. */
class Boxes {
  /** @type {{box: HTMLInputElement, was: string}[]} */
  #all = [];

  /** @param {HTMLInputElement} box */
  add(box) {
    this.#all.push({ box, was: box.value }); // an input drops line breaks, so compare with what it took
    return box;
  }

  /** The values that were edited, by name. */
  changed() {
    return Object.fromEntries(this.#all.filter(({ box, was }) => box.value !== was).map(({ box }) => [box.name, box.value]));
  }
}

/** A param's value as a person would type it. @param {unknown} value */
function typed(value) {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
}

/** @param {import("./types.js").Budget} budget @returns {[name: string, label: string, value: string][]} */
function limitsOf({ duration, cost, output_tokens: tokens, quota }) {
  const seconds = secondsIn(duration);
  const time = seconds === null ? "" : `${Math.floor(seconds / 3600)}h${Math.floor(seconds / 60) % 60}m${seconds % 60}s`.replace(/(?<![\d.])0[hms]/g, "") || "0s";
  /** @type {[string, string, string][]} */
  const limits = [["budget.cost", "Cost in US dollars", typeof cost === "number" ? String(cost) : ""], ["budget.duration", "Duration", time], ["budget.output_tokens", "Output tokens", typed(tokens)]];
  return quota ? [...limits, ["budget.quota", "Weekly quota", quota]] : limits;
}

/** @param {Feed} feed @param {Boxes} boxes @param {import("./types.js").WholeRun["raise"]} raise */
function settingFields({ run }, boxes, raise) {
  /** @param {string} name @param {string} label @param {import("../dom.js").Attributes} attributes */
  const one = (name, label, attributes) => {
    const spent = raise?.find(({ param }) => param === name)?.spent;
    const help = spent !== undefined && h("span", { class: "bad toned" }, spent ? `Raise this: ${spent} is spent.` : "Raise this: it is used up.");
    return field(label, boxes.add(input({ name, autofocus: spent !== undefined, ...attributes })), help);
  };
  const params = Object.entries(run.params).map(([name, value]) => {
    const secret = typed(value).includes("***");
    return one(name, name, secret ? { type: "password", placeholder: "a secret" } : { value: typed(value) });
  });
  return [
    h("h3", {}, "Budget"), h("div", { class: "fields" }, limitsOf(run.budget).map(([name, label, value]) => one(name, label, { value, placeholder: value ? "" : "no limit", required: Boolean(value) }))),
    params.length > 0 && [h("h3", {}, "Params"), h("div", { class: "fields" }, params)],
  ];
}

/** @param {Feed} feed */
function resumeDialog(feed) {
  const boxes = new Boxes();
  const about = h("p", { class: "muted" }, "What has been done stands. The budget is for the whole run, so what was spent counts against it.");
  formDialog("Resume the run", "Resume with these", [about, ...settingFields(feed, boxes, feed.run.raise)], () => begin(feed, "held/resume", { params: boxes.changed() }));
}

/** @param {Feed} feed */
function continueDialog(feed) {
  const boxes = new Boxes();
  const task = h("textarea", { name: "task", rows: 4, required: true, autofocus: true });
  const about = h("p", { class: "muted" }, "A new run of the same flow goes on from this one's work, with a budget of its own.");
  formDialog("Continue with a further task", "Start", [about, field("Task", task), ...settingFields(feed, boxes, null)], () => begin(feed, "held/continue", { task: task.value, params: boxes.changed() }));
}

/** @param {Feed} feed */
function pullRequestDialog(feed) {
  const boxes = new Boxes();
  const draft = h("input", { type: "checkbox", name: "draft" });
  const fields = [
    h("p", { class: "muted" }, "This pushes the run's work to the repository's forge, in your name."),
    field("Into the branch", boxes.add(input({ name: "base", placeholder: "the one that the run began on" }))),
    !feed.run.branch && field("From a new branch", boxes.add(input({ name: "branch", placeholder: "hmz chooses" }))),
    check(draft, "Open it as a draft"),
  ];
  formDialog("Open a pull request", "Push and open", fields, async () => {
    const { told, notes } = await post("held/pr", { run: feed.run.name, draft: draft.checked, ...boxes.changed() });
    toast([told, ...(notes ?? [])].join("\n"));
    await feed.refresh();
  });
}

/** Shows what an undo would do before it does it. @param {Feed} feed */
async function undoDialog(feed) {
  /** @type {import("./types.js").UndoPreview} */
  const { refusal, redo, files, paths, git, left, caveats, nothing } = await feed.read("undo");
  if (refusal) throw new Error(refusal);
  if (nothing) return toast("The run changed nothing, so there is nothing to undo.");
  const shown = (paths ?? []).slice(0, PATHS_SHOWN);
  const fields = [
    h("p", { class: "muted" }, redo ? `This brings back the run's changes to ${plural(files, "file")}.` : `This takes back the run's changes to ${plural(files, "file")}. Redo brings them back.`, git && " Git's branch and commits follow."),
    shown.length > 0 && h("pre", { class: "output" }, shown.join("\n"), files > shown.length && `\nand ${files - shown.length} more`),
    left?.length ? h("p", { class: "notice warn" }, `Left as they are: ${left.slice(0, PATHS_SHOWN).join(", ")}`) : null,
    (caveats ?? []).map((text) => h("p", { class: "notice warn" }, text)),
  ];
  formDialog(redo ? "Redo the run?" : "Undo the run?", redo ? "Redo the changes" : "Undo the changes", fields, async () => {
    const { told, notes } = await post("held/undo", { run: feed.run.name, redo });
    toast([told, ...(notes ?? [])].join("\n"));
    await feed.refresh();
  });
}
