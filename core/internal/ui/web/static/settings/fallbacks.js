import { agentFields } from "../agent.js";
import { get } from "../api.js";
import { confirm, empty, h } from "../dom.js";
import { action, field, formDialog, input, option, select, table } from "../forms.js";

/** @import {Backend, Fallback} from "../types.js" */
/** @import {Change, Tab} from "../pages/settings.js" */

/** @type {Tab} */
export async function fallbacks(change, signal) {
  const { fallbacks: all, policies } = /** @type {{fallbacks: Fallback[], policies: string[]}} */ (await get("fallbacks", {}, signal));
  /** @param {Fallback} fallback */
  const row = ({ spec, to, tries, policy, timeout }) => [
    spec, to.join(" → ") || h("span", { class: "muted" }, "retries only"),
    [tries, h("small", {}, [policy, timeout && `within ${timeout}`].filter(Boolean).join(", "))],
    action("Remove", "quiet danger", async () => (await confirm(`Remove the fallback of ${spec}?`, "Runs that have begun keep it.", "Remove")) && change("fallbacks/clear", { spec })),
  ];
  return [
    h("div", { class: "row" }, h("p", { class: "grow muted" }, "A fallback says what follows a failed turn."),
      action("Add a fallback", "primary", async () => add((await get("backends", {}, signal)).backends, policies, change))),
    all.length > 0
      ? table([["When this fails", "name"], ["Then"], ["Retries"], ["", "actions"]], all.map(row))
      : empty("No fallbacks", "Add one to try a turn again, or to hand it to another account, model or CLI."),
  ];
}

/** @param {Backend[]} backends @param {string[]} policies @param {Change} change */
function add(backends, policies, change) {
  /** @param {string} title @param {HTMLElement} fields */
  const group = (title, fields) => h("fieldset", {}, h("legend", {}, h("b", {}, title)), fields);
  const place = agentFields(backends, { anyModel: "any" });
  /** @type {ReturnType<typeof agentFields>[]} */
  const successors = [];
  function successor() {
    const next = agentFields(backends, { none: "nobody" });
    successors.push(next);
    return group("Then", next.element);
  }
  const more = action("Add another", "", () => more.before(successor()));
  const tries = input({ name: "tries", type: "number", min: 0, max: 65535, placeholder: "0" });
  const policy = select([option("", "default"), ...policies.map((name) => option(name))], "", { name: "policy" });
  const timeout = input({ name: "timeout", placeholder: "none" });
  formDialog("Add a fallback", "Add", [
    group("When this fails", place.element),
    h("div", { class: "fields" }, field("Retries", tries, "Before it moves"), field("Policy", policy, "How waits grow"), field("Timeout", timeout, "For all, as 10m")),
    successor(), more,
  ], () => change("fallbacks", {
    spec: place.value(), to: successors.map((next) => next.value()).filter(({ cli }) => cli), tries: Number(tries.value), policy: policy.value, timeout: timeout.value.trim(),
  }));
}
