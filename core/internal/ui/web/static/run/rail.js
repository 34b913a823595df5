// Beside the transcript: each agent's share of the time and the cost, and the steps.

import { h } from "../dom.js";
import { cost, count, duration, plural } from "../format.js";
import { dotted, firstLine, placeOf, sum, update } from "./parts.js";

const LISTED = 200;

/** @param {import("./feed.js").Feed} feed @param {import("./transcript.js").Transcript} transcript @param {import("./types.js").Go} go */
export function rail(feed, transcript, go) {
  const agents = h("div", { class: "agents", role: "group", "aria-label": "Show one agent" });
  const list = h("div", { class: "steps" });
  const node = h("aside", { class: "rail" }, h("h2", {}, "Agents"), agents, h("h2", {}, "Steps"), list);
  /** @param {string} role */
  const only = (role) => transcript.jump(undefined, transcript.agent === role ? "" : role);
  const draw = () => {
    if (!node.checkVisibility()) return;
    const steps = feed.ordered().filter((step) => feed.shows(step));
    const whole = sum(steps.map((step) => feed.secondsOf(step))) || 1;
    const roles = new Set([...feed.run.agents.map((agent) => agent.role), ...steps.map((step) => step.agent)]);
    update(agents, ...[...roles].sort((a, b) => Number(!a) - Number(!b)).map((role) => {
      const own = steps.filter((step) => step.agent === role);
      const seconds = sum(own.map((step) => feed.secondsOf(step)));
      const priced = own.flatMap((step) => step.cost ?? []);
      const agent = feed.run.agents.find((agent) => agent.role === role);
      const about = role ? dotted(plural(own.length, "turn"), `${count(sum(own.map((step) => step.output ?? 0)))} tokens`, priced.length > 0 && cost(sum(priced))) : plural(own.length, "command");
      return h(role ? "button" : "div", { class: "agent", style: { "--tone": feed.colour(role) }, ...(role && { title: `Show only ${role}`, "aria-pressed": String(transcript.agent === role), onclick: () => only(role) }) },
        h("b", { class: "clip" }, role || "commands", " ", h("small", { class: "roomy" }, agent && placeOf(agent))), h("span", {}, duration(seconds)),
        h("small", { class: "clip about" }, about), h("span", { class: "share", style: { "--share": `${Math.round((100 * seconds) / whole)}%` } }));
    }));
    const shown = steps.filter((step) => !transcript.agent || step.agent === transcript.agent);
    update(list, shown.length > LISTED && h("p", { class: "muted small" }, `The last ${LISTED} of ${shown.length}; the timeline has all.`),
      ...shown.slice(-LISTED).map((step) => h("button", { class: "quiet", style: { "--tone": step.failed ? "var(--bad)" : feed.colour(step.agent) }, "data-step": step.step, onclick: () => go("transcript", { step: step.step }) },
        h("i", { class: step.seconds === undefined && feed.live ? "dot working" : "dot" }), h("span", { class: "clip grow" }, step.item && step.item !== feed.item && h("b", {}, step.item, " "), step.agent ? "" : "$ ", firstLine(step.text)),
        h("small", {}, dotted(step.failed && "failed", step.seconds === undefined && !feed.live ? "cut off" : duration(feed.secondsOf(step)))))));
  };
  feed.watchers.push(draw);
  return node;
}
