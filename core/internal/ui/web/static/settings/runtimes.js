import { get, post } from "../api.js";
import { confirm, empty, fill, h, messageOf } from "../dom.js";
import { plural } from "../format.js";
import { action, check, field, filled, formDialog, group, input, option, select, table, variableRows } from "../forms.js";

/** @import {Runtime} from "../types.js" */
/** @import {Change, Tab} from "../pages/settings.js" */
/** @typedef {{name: string, keys: string[], variables: string[]}} Kind */

/** @type {Tab} */
export async function runtimes(change, signal) {
  const { runtimes: all, backends } = /** @type {{runtimes: Runtime[], backends: Kind[]}} */ (await get("runtimes", {}, signal));
  return [
    h("div", { class: "row end" }, h("p", { class: "grow muted roomy" }, "A runtime is a saved machine for a flow's environments."),
      action("Import ssh hosts", "", async () => importHosts((await get("runtimes/hosts", {}, signal)).hosts, change)),
      action("Add a runtime", "primary", () => add(backends, change))),
    all.length > 0
      ? table([["Runtime", "name"], ["Where"], ["Folder", "roomy"], ["Falls back to", "roomy"], ["", "actions"]], all.map((runtime) => row(runtime, backends, change, signal)))
      : empty("No runtimes", "Save an ssh host, a Docker daemon, a swarm or a Slurm cluster to run agents there."),
  ];
}

/** @param {Runtime} runtime @param {Kind[]} kinds @param {Change} change @param {AbortSignal} signal */
function row(runtime, kinds, change, signal) {
  const { backend, name, where, workdir, image, fallback } = runtime;
  const [label, verdict] = [`${backend}@${name}`, h("div", { role: "status" })];
  async function probe() {
    fill(verdict, h("small", {}, "Getting a machine…"));
    fill(verdict, await post("runtimes/check", { backend, name }, signal).then(
      ({ platform, cpus = 0, memory = 0, gpus = 0 }) => h("small", {}, `It works: ${platform}, ${plural(cpus, "CPU")}, ${(memory / 2 ** 30).toFixed(1)} GiB, ${plural(gpus, "GPU")}`),
      (error) => h("span", { class: "fault" }, messageOf(error))));
  }
  return [
    label, [where, h("small", {}, image), verdict], h("code", {}, workdir || "–"), fallback.join(", ") || "–",
    [action("Check", "quiet", probe), action("Edit", "quiet", () => edit(runtime, kinds, change)), action("Remove", "quiet danger", async () =>
      (await confirm(`Remove ${label}?`, "Nothing on the machine is deleted.", "Remove")) && change("runtimes/remove", { backend, name }))],
  ];
}

/** An example for each key whose form is not plain from its name. @type {Record<string, string>} */
const examples = {
  host: "example.com", alias: "lab", port: "22", identity_file: "~/.ssh/lab", options: "{Name: value}",
  workdir: "~/work", fallback: "[ssh:other]", affinity: "[self, local]", endpoint: "ssh://me@lab", memory: "16G", gpu_memory: "24G",
  gpus: "0,1", max_wait: "10m", constraints: "[a==b]", nodes: "{n1: me@lab}",
};

/** The fields of a runtime's variables. A saved value is not shown, and stays unless it is replaced or removed. @param {string} key @param {string[]} names */
function variableFields(key, names) {
  const saved = names.map((name) => ({
    name,
    box: input({ name, class: "mono", placeholder: "unchanged", "aria-label": `New value of ${name}`, "data-secret": true }),
    gone: h("input", { type: "checkbox", name: `remove ${name}`, "aria-label": `Remove ${name}` }),
  }));
  const added = variableRows("text");
  const element = group([h("b", {}, key), h("span", { class: "muted small" }, "Variables. A value is text, ${VAR} or {secret: NAME}.")], h("div", { class: "stack tight" },
    saved.map(({ name, box, gone }) => h("div", { class: "variable" }, h("code", { class: "clip" }, name), h("div", { class: "row" }, box, check(gone, "Remove")))), added.element));
  element.dataset["scope"] = key;
  function value() {
    const removed = saved.filter(({ gone }) => gone.checked).map(({ name }) => [name, ""]);
    const all = { ...filled(saved.map(({ name, box }) => [name, box])), ...Object.fromEntries(removed), ...added.value() };
    return Object.entries(all).map(([name, text]) => [`${key}.${name}`, text]);
  }
  return { element, value };
}

/** The fields of a backend's keys. Its value has only the keys that differ from the saved runtime's. @param {Kind | undefined} kind @param {Runtime} [saved] */
function keyFields({ keys, variables } = { name: "", keys: [], variables: [] }, saved) {
  const boxes = keys.filter((key) => !variables.includes(key)).map((key) => input({ name: key, value: saved?.keys[key], placeholder: examples[key] && `e.g. ${examples[key]}` }));
  const tables = variables.map((key) => variableFields(key, saved?.variables[key] ?? []));
  return {
    fields: [
      h("p", { class: "muted small" }, "Fill only what you need. Write a list as [a, b] and a mapping as {a: b}."),
      h("div", { class: "fields keys" }, boxes.map((box) => field(box.name, box))), ...tables.map(({ element }) => element),
    ],
    value: () => Object.fromEntries([
      ...boxes.filter((box) => box.value.trim() !== box.defaultValue).map((box) => [box.name, box.value.trim()]), ...tables.flatMap(({ value }) => value()),
    ]),
  };
}

/** @param {Kind[]} kinds @param {Change} change */
function add(kinds, change) {
  const backend = select(kinds.map(({ name }) => option(name)), "", { name: "backend", onchange: ask });
  const name = input({ name: "name", required: true });
  let keys = keyFields(kinds[0]);
  const fields = h("div", { class: "stack" }, keys.fields);
  /** @type {import("../draft.js").Draft | undefined} */
  let draft;
  function ask() {
    keys = keyFields(kinds[backend.selectedIndex]);
    fill(fields, keys.fields);
    draft?.restore(fields);
  }
  draft = formDialog("Add a runtime", "Add", [h("div", { class: "fields pair" }, field("Backend", backend), field("Name", name)), fields],
    (closed) => change("runtimes", { backend: backend.value, name: name.value.trim(), keys: keys.value() }, closed));
}

/** @param {Runtime} runtime @param {Kind[]} kinds @param {Change} change */
function edit(runtime, kinds, change) {
  const { backend, name } = runtime;
  const { fields, value } = keyFields(kinds.find((kind) => kind.name === backend), runtime);
  formDialog(`Edit ${backend}@${name}`, "Save", fields, (closed) => change("runtimes/update", { backend, name, keys: value() }, closed));
}

/** @param {string[]} hosts @param {Change} change */
function importHosts(hosts, change) {
  if (hosts.length === 0) throw new Error("~/.ssh/config names no host; add a runtime instead.");
  const boxes = hosts.map((value) => h("input", { type: "checkbox", name: value, value, checked: true }));
  formDialog("Import ssh hosts", "Import", [h("p", { class: "muted" }, "Only the alias is saved, so ~/.ssh/config still says how to connect."), boxes.map((box) => check(box, box.value))],
    () => change("runtimes/import", { hosts: boxes.filter((box) => box.checked).map((box) => box.value) }));
}
