import { get, post } from "../api.js";
import { confirm, empty, fill, h, messageOf } from "../dom.js";
import { plural } from "../format.js";
import { action, check, field, filled, formDialog, input, option, select, table } from "../forms.js";

/** @import {Runtime} from "../types.js" */
/** @import {Change, Tab} from "../pages/settings.js" */
/** @typedef {{name: string, keys: string[]}} Kind */

/** @type {Tab} */
export async function runtimes(change, signal) {
  const { runtimes: all, backends } = /** @type {{runtimes: Runtime[], backends: Kind[]}} */ (await get("runtimes", {}, signal));
  return [
    h("div", { class: "row end" }, h("p", { class: "grow muted roomy" }, "A runtime is a saved machine for a flow's environments."),
      action("Import ssh hosts", "", async () => importHosts((await get("runtimes/hosts", {}, signal)).hosts, change)),
      action("Add a runtime", "primary", () => add(backends, change))),
    all.length > 0
      ? table([["Runtime", "name"], ["Where"], ["Folder", "roomy"], ["Falls back to", "roomy"], ["", "actions"]], all.map((runtime) => row(runtime, change, signal)))
      : empty("No runtimes", "Save an ssh host, a Docker daemon, a swarm or a Slurm cluster to run agents there."),
  ];
}

/** @param {Runtime} runtime @param {Change} change @param {AbortSignal} signal */
function row({ backend, name, where, workdir, image, fallback }, change, signal) {
  const [label, verdict] = [`${backend}@${name}`, h("div", { role: "status" })];
  async function probe() {
    fill(verdict, h("small", {}, "Getting a machine…"));
    fill(verdict, await post("runtimes/check", { backend, name }, signal).then(
      ({ platform, cpus = 0, memory = 0, gpus = 0 }) => h("small", {}, `It works: ${platform}, ${plural(cpus, "CPU")}, ${(memory / 2 ** 30).toFixed(1)} GiB, ${plural(gpus, "GPU")}`),
      (error) => h("span", { class: "fault" }, messageOf(error))));
  }
  return [
    label, [where, h("small", {}, image), verdict], h("code", {}, workdir || "–"), fallback.join(", ") || "–",
    [action("Check", "quiet", probe), action("Remove", "quiet danger", async () =>
      (await confirm(`Remove ${label}?`, "Nothing on the machine is deleted.", "Remove")) && change("runtimes/remove", { backend, name }))],
  ];
}

/** @param {Kind[]} kinds @param {Change} change */
function add(kinds, change) {
  const backend = select(kinds.map(({ name }) => option(name)), "", { name: "backend", onchange: ask });
  const name = input({ name: "name", required: true });
  const fields = h("div", { class: "fields", style: { "--field": "150px" } });
  /** @type {[string, HTMLInputElement][]} */
  let keys = [];
  function ask() {
    keys = (kinds[backend.selectedIndex]?.keys ?? []).map((key) => [key, input({ name: key })]);
    fill(fields, keys.map(([key, box]) => field(key, box)));
  }
  ask();
  formDialog("Add a runtime", "Add", [
    h("div", { class: "fields pair" }, field("Backend", backend), field("Name", name)), fields,
    h("p", { class: "muted small" }, "Fill only what you need. Write a list as [a, b] and a mapping as {a: b}; docs/runtimes.md explains each key."),
  ], () => change("runtimes", { backend: backend.value, name: name.value.trim(), keys: filled(keys) }));
}

/** @param {string[]} hosts @param {Change} change */
function importHosts(hosts, change) {
  if (hosts.length === 0) throw new Error("~/.ssh/config names no host; add a runtime instead.");
  const boxes = hosts.map((value) => h("input", { type: "checkbox", value, checked: true }));
  formDialog("Import ssh hosts", "Import", [h("p", { class: "muted" }, "Only the alias is saved, so ~/.ssh/config still says how to connect."), boxes.map((box) => check(box, box.value))],
    () => change("runtimes/import", { hosts: boxes.filter((box) => box.checked).map((box) => box.value) }));
}
