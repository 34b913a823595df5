// #/flows lists the flows, and #/flows/NAME says what one does and may do.

import { get } from "../api.js";
import { badge, empty, fill, h, heading } from "../dom.js";
import { input, section, table } from "../forms.js";
import { grantList } from "../grant.js";
import { formOf } from "../setup.js";

/** @import {Flow, FlowEntry, FlowList} from "../types.js" */

/** @type {import("../app.js").Page["render"]} */
export async function render(root, { path }, signal) {
  if (path.length > 0) return show(root, await get("flow", { name: path.join("/") }, signal));
  const { workspace, flows } = /** @type {FlowList} */ (await get("flows", {}, signal));
  const search = input({ type: "search", placeholder: "Search flows", "aria-label": "Search flows", oninput: draw });
  const list = h("div");
  function draw() {
    const found = flows.filter((flow) => `${flow.name} ${flow.verse} ${flow.description}`.toLowerCase().includes(search.value.trim().toLowerCase()));
    fill(list, found.length > 0
      ? table([["Flow", "name whole"], ["What it does"], ["From", "roomy whole"], ["", "actions roomy"]], found.map(row))
      : empty("No flow matches", ["Write your own with ", h("code", {}, "hmz flow new NAME"), "."]));
  }
  draw();
  fill(root, heading("Flows", ["Those that can run in ", h("code", {}, workspace)], search), list);
}

/** @param {string} name @param {string} classes */
function startLink(name, classes) {
  return h("a", { class: `button ${classes}`, href: `#/start?flow=${encodeURIComponent(name)}`, "aria-label": `Start ${name}` }, "Start");
}

/** @param {FlowEntry} flow */
function row({ name, verse, description, shadowed, error }) {
  if (error) return [name, h("span", { class: "fault" }, error), badge(verse), null];
  return [h("a", { href: `#/flows/${encodeURIComponent(name)}` }, name), [shadowed && badge("shadowed", "warn"), " ", description], badge(verse, verse === "official" ? "" : "info"), startLink(name, "quiet")];
}

/** @param {HTMLElement} root @param {Flow} flow */
function show(root, flow) {
  const more = flow.doc.trim().replace(flow.description, "").trim();
  const [commands, forge] = [flow.trusted.filter((one) => !one.forge), flow.trusted.find((one) => one.forge)];
  /** @param {(string | false | undefined)[]} terms */
  const small = (...terms) => h("small", {}, terms.filter(Boolean).join(" · "));
  /** Only the first holder of a grant spells it out, so that one that differs stands out. @param {{name: string, grant: string, may: string[]}} holder */
  function grantOf(holder) {
    const first = [...flow.roles, ...flow.envs].find(({ grant }) => grant === holder.grant);
    return first && first !== holder ? h("span", { class: "muted" }, `The same as ${first.name}`) : grantList(holder);
  }
  root.classList.add("narrow");
  fill(root,
    heading([flow.name, " ", flow.endless && badge("endless", "info")], flow.description, h("a", { class: "button", href: "#/flows" }, "All flows"), startLink(flow.name, "primary")),
    h("section", { class: "card stack" }, more && h("p", { class: "prose" }, more), h("dl", { class: "facts" },
      h("dt", {}, "Source"), h("dd", {}, h("code", {}, flow.path)),
      h("dt", {}, "Language"), h("dd", {}, flow.language),
      h("dt", {}, "Resume"), h("dd", {}, flow.resume),
      h("dt", {}, "Each command"), h("dd", {}, grantList(flow)),
      h("dt", {}, "Task"), h("dd", {}, flow.needs_task ? "Needed" : flow.takes_task ? "Optional" : "None"))),
    forge && section("Forge", `If you allow it, the flow ${forge.command}. No agent gets the token.`),
    commands.length > 0 && section("Trusted commands", "They run outside the fence, if you allow them.", commands.map(({ name, command }) => h("pre", {}, `${name}: ${command}`))),
    flow.roles.length > 0 && table([["Role", "name holder"], ["What it may touch"]], flow.roles.map((role) => [
      [role.name, small(role.optional && "optional", role.cli && `only ${role.cli}`, role.needs && `needs ${role.needs.join(", ")}`, role.skills?.join(", "))], grantOf(role)])),
    flow.envs.length > 0 && table([["Environment", "name holder"], ["What it may touch"]], flow.envs.map((env) => [[env.name, small(env.optional && "optional", env.needs)], grantOf(env)])),
    flow.params.length > 0 && table([["Param", "name whole"], ["Default", "name"], ["Meaning"]], flow.params.map((param) => [
      param.name, param.required ? badge("required", "warn") : h("code", {}, param.default || "–"), [param.help, small(param.choices?.join(", ") ?? formOf(param))]])));
}
