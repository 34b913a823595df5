// All that a run was given.

import { h } from "../dom.js";
import { count, when } from "../format.js";
import { dotted, placeOf, update } from "./parts.js";

/** @param {import("./feed.js").Feed} feed @returns {import("./types.js").Panel} */
export function details(feed) {
  const node = h("div", { class: "details" });
  /** @param {string} title @param {[string, string | null | undefined][]} facts */
  const card = (title, facts) => facts.length > 0 && h("section", { class: "card" }, h("h2", {}, title),
    h("dl", { class: "facts" }, facts.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])));
  const show = () => {
    const { run, status } = feed;
    const { input = 0, output = 0, cache_read = 0, cache_write = 0 } = status?.usage ?? {};
    update(node,
      run.task && h("section", { class: "card task" }, h("h2", {}, "Task"), h("p", {}, run.task)),
      card("Run", [["Epic", run.name], ["Flow", run.flow], ["Workspace", run.workspace], ["Branch", run.branch?.name], ["Copy", run.branch?.workdir], ["Pull request", run.pull_request],
        ["Began", when(run.began_at)], ["Ended", run.ended_at && when(run.ended_at)], ["Reason", run.reason],
        ["Resumes", run.picked_up], ["Continues", run.continues], ["Environments", run.envs.join("\n")], ["Record", run.dir]]),
      card("Agents", run.agents.map((agent) => [agent.role, dotted(placeOf(agent), agent.cli_version)])),
      card("Params", Object.entries(run.params).map(([name, value]) => [name, JSON.stringify(value)])),
      card("Tokens", [["Input", count(input)], ["Output", count(output)], ["Read from cache", count(cache_read)], ["Written to cache", count(cache_write)]]));
  };
  feed.watchers.push(() => node.hidden || show());
  return { node, show };
}
