// All that a run was given, what it spent where, and its housekeeping.

import { h } from "../dom.js";
import { count, duration, plural, when } from "../format.js";
import { costOf, dotted, firstLine, placeOf, runPath, stateBadge, update } from "./parts.js";

const LISTED = 200;

/** @typedef {import("./feed.js").Feed} Feed */

/** @param {string} title @param {[import("../dom.js").Leaf, import("../dom.js").Child][]} facts */
function card(title, facts) {
  return facts.length > 0 && h("section", { class: "card" }, h("h2", {}, title),
    h("dl", { class: "facts" }, facts.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])));
}

/** The commands that only keep the flow's books. @param {Feed} feed @param {import("./types.js").Go} go */
function housekeeping(feed, go) {
  const commands = feed.ordered().filter((step) => step.housekeeping && feed.shows({ item: step.item }));
  const toggle = () => {
    feed.housekeeping = !feed.housekeeping;
    feed.changed();
  };
  return commands.length > 0 && h("section", { class: "card housekeeping" },
    h("div", { class: "row" }, h("h2", {}, "Housekeeping"), h("span", { class: "muted small grow" }, plural(commands.length, "command"), commands.length > LISTED && `; the last ${LISTED} follow`),
      h("button", { "aria-pressed": String(feed.housekeeping), onclick: toggle }, "Show in transcript and timeline")),
    h("div", { class: "steps" }, commands.slice(-LISTED).map(({ step, item, text, offset, seconds }) => h("button", { class: "quiet", "data-step": step, onclick: () => go("transcript", { offset }) },
      h("span", { class: "clip grow mono" }, firstLine(text)), h("small", {}, dotted(item, seconds !== undefined && duration(seconds)))))));
}

/** @param {Feed} feed @param {import("./types.js").Go} go @returns {import("./types.js").Panel} */
export function details(feed, go) {
  const node = h("div", { class: "details" });
  const draw = () => {
    if (node.hidden) return;
    const { run, status } = feed;
    const { input = 0, output = 0, cache_read = 0, cache_write = 0 } = status?.usage ?? {};
    const { actions } = run;
    update(node,
      run.task && h("section", { class: "card task" }, h("h2", {}, "Task"), h("p", {}, run.task)),
      card("Run", [["Epic", run.name], ["Flow", run.flow], ["Workspace", run.workspace], ["Branch", run.branch?.name], ["Copy", run.branch?.workdir], ["Pull request", run.pull_request],
        ["Began", when(run.began_at)], ["Ended", run.ended_at && when(run.ended_at)], ["Reason", run.reason],
        ["Continues", run.continues], ["Environments", run.envs.join("\n")], ["Record", run.dir]]),
      run.chain.length > 1 && card("Parts", run.chain.map((part) => [h("a", { href: `#/${runPath(part.name)}` }, when(part.began_at)),
        [stateBadge(part.state), " ", dotted(duration(part.seconds), costOf(part), firstLine(part.reason))]])),
      card("Agents", run.agents.map((agent) => [agent.role, dotted(placeOf(agent), agent.cli_version)])),
      card("Spending by account", (run.total.shares ?? []).map((share) => [costOf(share), dotted(placeOf(share), `${count(share.output)} output tokens`)])),
      card("Params", Object.entries(run.params).map(([name, value]) => [name, JSON.stringify(value)])),
      card("Tokens", [["Input", count(input)], ["Output", count(output)], ["Read from cache", count(cache_read)], ["Written to cache", count(cache_write)]]),
      !feed.live && Object.values(actions).some(Boolean) && card("Not offered", [["Resume", actions.resume], ["Continue", actions.continue], ["Pull request", actions.pull_request], ["Undo", actions.undo]]),
      housekeeping(feed, go));
  };
  feed.watchers.push(draw);
  return { node, show: () => (feed.listSteps(), draw()) };
}
