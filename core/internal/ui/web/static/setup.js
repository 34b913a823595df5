// The part of the start form that a flow's declaration decides.

import { agentFields } from "./agent.js";
import { h } from "./dom.js";
import { check, field, filled, group, input, option, section, select, suggesting } from "./forms.js";
import { grantList } from "./grant.js";

/** @import {Backend, Flow, Param, Runtime} from "./types.js" */

/** @type {Record<string, string>} */
const forms = { int: "A whole number", float: "A number", list: "A list, as a,b", duration: "A duration, as 90s or 1h30m", private: "A folder that the agents cannot read" };

/** What a param's value looks like. @param {Param} param */
export function formOf({ type, min, max }) {
  return [forms[type], min && `from ${min}`, max && `up to ${max}`].filter(Boolean).join(", ");
}

/** @param {Param} param */
function helpOf(param) {
  return [param.help || formOf(param), param.secret && "It looks like a secret, so it is not remembered."].filter(Boolean).join(" · ");
}

/** An empty control leaves the param to the project, or to the flow. @param {Param} param @param {string} nothing */
function control(param, nothing) {
  const otherwise = param.project ? `${param.project} (project)` : param.default;
  const choices = param.type === "bool" ? ["true", "false"] : param.choices;
  const attributes = { name: param.name, required: param.required && !param.project };
  if (choices) return select([option("", param.project ? otherwise : otherwise ? `${otherwise} (default)` : "Choose…"), ...choices.map((choice) => option(choice))], param.chosen, attributes);
  return input({ ...attributes, type: param.secret ? "password" : "text", value: param.chosen, placeholder: otherwise || (param.required ? "required" : nothing) });
}

/** @type {Record<string, [label: string, help: string, more?: Partial<Param>]>} */
const limits = {
  "budget.duration": ["Duration", "As 45m or 8h"],
  "budget.cost": ["Cost", "US dollars at list price"],
  "budget.output_tokens": ["Output tokens", "As 200k"],
  "budget.quota": ["Weekly quota", "As 30%"],
  "budget.reserve": ["Quota in reserve", "As 20%"],
  "budget.graceful": ["Graceful", "Let the last turn finish", { type: "bool", default: "true" }],
};

/** Where the run's work goes. @param {string} preset the project's choice */
function destinationFields(preset) {
  const choices = [option("workspace", "The workspace itself"), option("branch", "A branch of its own"), option("pull request", "A branch and a pull request")];
  const destination = select(choices, preset, { name: "destination" });
  const name = input({ name: "branch", class: "mono", placeholder: "hmz chooses" });
  const nameField = field("Branch", name);
  const show = () => (nameField.hidden = destination.value === "workspace");
  destination.onchange = show;
  show();
  return {
    element: h("div", { class: "fields pair" }, field("Goes to", destination), nameField),
    value: () => ({ destination: destination.value, branch: nameField.hidden ? "" : name.value.trim() }),
  };
}

/** @param {Flow} flow @param {Backend[]} backends @param {Runtime[]} runtimes */
export function setupFields(flow, backends, runtimes) {
  const roles = flow.roles.map((role) => {
    const none = role.project ? `${role.project} (project)` : role.optional ? "nobody" : undefined;
    return { role, ...agentFields(backends, { chosen: role.chosen, unfit: role.unfit, none }) };
  });
  const places = runtimes.map(({ backend, name }) => `${backend}@${name}`);
  const envs = flow.envs.map((env) => {
    const placeholder = env.project ? `${env.project} (project)` : env.optional ? "none" : "required";
    return { env, ...suggesting({ name: env.name, value: env.chosen, placeholder, required: !env.optional && !env.project }, places) };
  });
  const params = flow.params.map((param) => ({ param, box: control(param, "none") }));
  const budget = flow.budget.map((param) => ({ param, box: control({ ...param, ...limits[param.name]?.[2] }, "no limit") }));
  const trusted = flow.trusted.map((command) => ({ ...command, box: h("input", { type: "checkbox", required: true, "data-unkept": true }) }));
  const [commands, forge] = [trusted.filter((one) => !one.forge), trusted.find((one) => one.forge)];
  const work = destinationFields(flow.destination);

  // The budget and the work's destination have no scope, so they stay when the flow is changed.
  /** @param {string} scope @param {HTMLElement} element */
  function scoped(scope, element) {
    element.dataset["scope"] = `${flow.name} ${scope}`;
    return element;
  }
  const sections = [
    roles.length > 0 && section("Agents", backends.every(({ error }) => error) && "No coding-agent CLI is ready; hmz doctor says what each lacks.",
      roles.map(({ role, element }) => scoped(`role ${role.name}`, group(h("b", {}, role.name), element, grantList(role))))),
    envs.length > 0 && section("Environments", "A saved runtime, or local/PATH, docker/PATH, ssh@NAME/PATH or ssh@[user@host:port]/PATH.",
      envs.map(({ env, parts }) => scoped("env", h("div", {}, field(env.name, parts, env.needs && `Needs ${env.needs}`), grantList(env))))),
    params.length > 0 && section("Params", "",
      scoped("param", h("div", { class: "fields pair" }, params.map(({ param, box }) => field(param.name, box, helpOf(param)))))),
    section("Budget", flow.endless && "This flow runs until its budget is spent, so it needs one.",
      h("div", { class: "fields" }, budget.map(({ param, box }) => field(limits[param.name]?.[0] ?? param.name, box, limits[param.name]?.[1])))),
    section("Work", "On a branch of its own, the run works in a copy and leaves your checkout alone.", work.element),
    forge && section("Forge", "The flow acts in your name on this repository's forge. No agent gets your token.",
      check(forge.box, "Allow the forge for this one run", `It ${forge.command}.`)),
    commands.length > 0 && section("Trusted commands", "The flow runs these outside the fence, with all your own rights. Allow each for this one run.",
      commands.map(({ name, command, box }) => check(box, name, h("code", {}, command)))),
  ];
  const value = () => ({
    flow: flow.name,
    agents: Object.fromEntries(roles.filter((one) => one.value().cli).map((one) => [one.role.name, one.value()])),
    envs: filled(envs.map(({ env, box }) => [env.name, box])),
    params: filled([...params, ...budget].map(({ param, box }) => [param.name, box])),
    allow: trusted.filter(({ box }) => box.checked).map(({ name }) => name),
    ...work.value(),
  });
  return { sections, value };
}
