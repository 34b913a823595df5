import { agentFields } from "../agent.js";
import { get } from "../api.js";
import { confirm, empty, h } from "../dom.js";
import { action, field, formDialog, group, growing, input, option, select, table } from "../forms.js";

/** @import {Backend, Fallback} from "../types.js" */
/** @import {Change, Tab} from "../pages/settings.js" */

/** @type {Tab} */
export async function fallbacks(change, signal) {
  const { fallbacks: all, policies } = /** @type {{fallbacks: Fallback[], policies: string[]}} */ (await get("fallbacks", {}, signal));
  /** @param {Fallback} [fallback] */
  const open = async (fallback) => edit((await get("backends", {}, signal)).backends, policies, change, fallback);
  /** @param {string} spec */
  const remove = async (spec) => (await confirm(`Remove the fallback of ${spec}?`, "Runs that have begun keep it.", "Remove")) && change("fallbacks/clear", { spec });
  /** @param {Fallback} fallback */
  function row(fallback) {
    const { spec, to, tries, policy, timeout } = fallback;
    return [
      spec, to.join(" → ") || h("span", { class: "muted" }, "retries only"),
      [tries, h("small", {}, [policy, timeout && `within ${timeout}`].filter(Boolean).join(", "))],
      [action("Edit", "quiet", () => open(fallback)), action("Remove", "quiet danger", () => remove(spec))],
    ];
  }
  return [
    h("div", { class: "row" }, h("p", { class: "grow muted" }, "A fallback says what follows a failed turn."), action("Add a fallback", "primary", () => open())),
    all.length > 0
      ? table([["When this fails", "name"], ["Then"], ["Retries", "roomy"], ["", "actions"]], all.map(row))
      : empty("No fallbacks", "Add one to try a turn again, or to hand it to another account, model or CLI."),
  ];
}

/** Adds a fallback, or changes the saved one. @param {Backend[]} backends @param {string[]} policies @param {Change} change @param {Fallback} [saved] */
function edit(backends, policies, change, saved) {
  const [first, ...others] = saved?.agents ?? [];
  const place = agentFields(backends, { chosen: first, anyModel: "any" });
  const successors = growing((i) => {
    const { element, value } = agentFields(backends, { chosen: others[i], none: "nobody" });
    return { value, element: group(h("b", {}, i === 0 ? "Then" : "After that"), element) };
  }, others.length);
  const tries = input({ name: "tries", type: "number", min: 0, max: 65535, placeholder: "0", value: saved?.tries || "" });
  const policy = select([option("", "default"), ...policies.map((name) => option(name))], saved?.policy ?? "", { name: "policy" });
  const timeout = input({ name: "timeout", placeholder: "none", value: saved?.timeout });
  formDialog(saved ? `Edit the fallback of ${saved.spec}` : "Add a fallback", saved ? "Save" : "Add", [
    group(h("b", {}, "When this fails"), place.element),
    h("div", { class: "fields" }, field("Retries", tries, "Before it moves"), field("Policy", policy, "How waits grow"), field("Timeout", timeout, "For all, as 10m")),
    successors.element,
  ], (closed) => change("fallbacks", {
    replaces: saved?.spec, spec: place.value(), to: successors.rows.map((next) => next.value()).filter(({ cli }) => cli),
    tries: Number(tries.value), policy: policy.value, timeout: timeout.value.trim(),
  }, closed));
}
