// #/start?flow=NAME&workspace=PATH starts a run.
// Changing the workspace never changes the flow. If the flow is not there, the page says so and starts nothing.

import { get, post } from "../api.js";
import { failure, fill, h, heading } from "../dom.js";
import { Draft } from "../draft.js";
import { action, field, form, input, option } from "../forms.js";
import { setupFields } from "../setup.js";

/** @import {Flow, FlowList} from "../types.js" */

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { query }, signal) {
  const draft = new Draft("start");
  // These two decide what the rest of the form is, so the page keeps them itself. A link to a flow starts in the server's workspace.
  const folder = query.get("workspace") ?? (query.has("flow") ? "" : draft.get("workspace"));
  const workspace = input({ name: "workspace", class: "mono", value: folder, required: true, "data-unkept": true, onchange: move });
  workspace.oninput = keepPlace;
  workspace.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // the form is about to change, so Enter only leaves the field
    picker.focus();
  };
  const picker = h("select", { name: "flow", required: true, "data-unkept": true, onchange: () => (loaded = load()) });
  const task = h("textarea", { name: "task", rows: 4, placeholder: "What should the agents do?" });
  const [about, taskField, fault, rest] = [h("span"), field("Task", task), h("div", { class: "unless-empty" }), h("div", { class: "stack" })];
  /** Reads the choices, if the fields on show are those of the chosen flow and workspace. @type {(() => object) | undefined} */
  let chosen;
  let loading = new AbortController();

  /** The limits and choices on show stay, even those that came from the old workspace's last run. */
  function move() {
    draft.keep(rest, (control) => control.value !== "" && control.name !== "destination");
    loaded = load();
  }

  /** Offers the workspace's flows. A flow that was chosen stays chosen, even if it is not among them. @param {AbortSignal} signal */
  async function listFlows(signal) {
    const typed = workspace.value;
    const list = /** @type {FlowList} */ (await get("flows", { workspace: typed.trim() }, signal));
    const names = list.flows.filter((flow) => !flow.error).map((flow) => flow.name);
    const name = picker.value || [list.last, "chat"].find((name) => names.includes(name)) || names[0] || "";
    fill(picker, [...new Set([...names, name])].map((name) => option(name)));
    picker.value = name;
    if (workspace.value === typed) workspace.value = list.workspace;
    return list.workspace;
  }

  /** If this fails, the old fields stay on show with what they hold. */
  async function load() {
    loading.abort();
    loading = new AbortController();
    const current = AbortSignal.any([signal, loading.signal]);
    chosen = undefined;
    keepPlace();
    try {
      const where = { workspace: await listFlows(current) };
      const [flow, { backends }, { runtimes }] = /** @type {[Flow, any, any]} */ (
        await Promise.all([get("flow", { ...where, name: picker.value }, current), get("backends", where, current), get("runtimes", {}, current)]));
      const { sections, value } = setupFields(flow, backends, runtimes);
      about.textContent = flow.description;
      taskField.hidden = !flow.takes_task;
      task.required = flow.needs_task;
      chosen = () => ({ ...value(), ...where });
      fill(fault);
      draft.redraw(rest, () => fill(rest, sections));
      keepPlace();
    } catch (error) {
      if (!current.aborted) fill(fault, failure(error, () => (loaded = load())));
    }
  }

  /** Has a reload, and the way back from another page, lead to this flow and workspace. */
  function keepPlace() {
    if (signal.aborted) return;
    const place = { flow: picker.value, workspace: workspace.value };
    draft.set("flow", place.flow);
    draft.set("workspace", place.workspace);
    history.replaceState(null, "", `#/start?${new URLSearchParams(place)}`);
  }

  async function start() {
    await loaded;
    if (!chosen) await (loaded = load());
    if (!chosen) {
      fault.scrollIntoView({ block: "center" });
      throw new Error("The run was not started, since the flow could not be read.");
    }
    if (!element.reportValidity()) return;
    const { name } = await post("held/start", { ...chosen(), task: taskField.hidden ? "" : task.value });
    draft.forget();
    if (!signal.aborted) location.hash = `#/runs/${encodeURIComponent(name)}`;
  }

  function clear() {
    draft.forget();
    task.value = "";
    element.querySelector("footer [role=alert]")?.remove();
    return (loaded = load());
  }

  const wanted = query.get("flow") ?? draft.get("flow");
  if (wanted) picker.append(option(wanted));
  let loaded = load();
  await loaded;
  const first = h("section", { class: "card stack" },
    h("div", { class: "fields pair" }, field("Flow", picker, about), field("Workspace", workspace, "The folder that the agents work in")), fault, taskField);
  const element = form("Start run", [first, rest], start, [action("Reset", "quiet apart", clear), h("span", { class: "muted small roomy" }, "Ctrl+Enter")]);
  draft.watch(element);
  root.classList.add("narrow");
  fill(root, heading("Start a run", "It goes on when you close this page."), element);
  if (matchMedia("(pointer: fine)").matches) task.focus();
}
