// #/start?flow=NAME&workspace=PATH starts a run.

import { get, post } from "../api.js";
import { failure, fill, h, heading } from "../dom.js";
import { field, form, input, option } from "../forms.js";
import { setupFields } from "../setup.js";

/** @import {Flow, FlowList} from "../types.js" */

const draftKey = "hmz.task";

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { query }, signal) {
  const workspace = input({ name: "workspace", class: "mono", value: query.get("workspace"), required: true, onchange: () => load(true) });
  workspace.onkeydown = (event) => {
    if (event.key === "Enter") event.preventDefault(), task.focus(); // the form is about to change
  };
  const picker = h("select", { name: "flow", required: true, onchange: () => load(false) });
  const task = h("textarea", { name: "task", rows: 4, placeholder: "What should the agents do?", oninput: () => sessionStorage.setItem(draftKey, task.value) });
  const [about, taskField, rest] = [h("span"), field("Task", task), h("div", { class: "stack" })];
  task.value = sessionStorage.getItem(draftKey) ?? "";
  /** @type {(() => object) | undefined} */
  let chosen;
  let wanted = query.get("flow");
  let loading = new AbortController();

  /** @param {AbortSignal} signal */
  async function listFlows(signal) {
    const list = /** @type {FlowList} */ (await get("flows", { workspace: workspace.value.trim() }, signal));
    const names = list.flows.filter((flow) => !flow.error).map((flow) => flow.name);
    const name = wanted || [picker.value, list.last, "chat"].find((name) => names.includes(name)) || names[0] || "";
    fill(picker, [...new Set([...names, name])].map((name) => option(name)));
    [picker.value, workspace.value, wanted] = [name, list.workspace, null];
  }

  /** @param {boolean} moved whether the workspace is another */
  async function load(moved) {
    loading.abort();
    const current = AbortSignal.any([signal, (loading = new AbortController()).signal]);
    chosen = undefined;
    try {
      if (moved) await listFlows(current);
      const where = { workspace: workspace.value };
      const [flow, { backends }, { runtimes }] = /** @type {[Flow, any, any]} */ (
        await Promise.all([get("flow", { ...where, name: picker.value }, current), get("backends", where, current), get("runtimes", {}, current)]));
      const { sections, value } = setupFields(flow, backends, runtimes);
      [about.textContent, taskField.hidden, task.required, chosen] = [flow.description, !flow.takes_task, flow.needs_task, value];
      fill(rest, sections);
    } catch (error) {
      if (!current.aborted) fill(rest, failure(error, () => load(true)));
    }
  }

  async function start() {
    if (!chosen) throw new Error("The flow has not been read yet.");
    const { name } = await post("held/start", { ...chosen(), workspace: workspace.value, task: taskField.hidden ? "" : task.value });
    sessionStorage.removeItem(draftKey);
    if (!signal.aborted) location.hash = `#/runs/${encodeURIComponent(name)}`;
  }

  await load(true);
  const first = h("section", { class: "card stack" }, h("div", { class: "fields pair" }, field("Flow", picker, about), field("Workspace", workspace, "The folder that the agents work in")), taskField);
  root.classList.add("narrow");
  fill(root, heading("Start a run", "It goes on when you close this page."),
    form("Start run", [first, rest], start, h("span", { class: "muted small roomy" }, "Ctrl+Enter")));
  if (matchMedia("(pointer: fine)").matches) task.focus();
}
