// Draws one event of the transcript.

import { h } from "../dom.js";
import { cost, count, duration, plural } from "../format.js";
import { dotted, firstLine, once, placeOf, plusMinus, stateBadge, toneOf } from "./parts.js";
import { valueView } from "./value.js";

/** @typedef {import("./feed.js").Feed} Feed */
/** @typedef {import("./types.js").RunEvent} RunEvent */
/** @typedef {import("./types.js").Go} Go */

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {import("./types.js").Line} line @param {Feed} feed @param {Go} go */
export function entry({ offset, cut, event: e }, feed, go) {
  const body = h("div", { class: "body" }, content(e, feed, go));
  if (cut) {
    const onclick = once(async () => body.replaceChildren(h("pre", {}, (await feed.read(`events/${offset}`)).event.text)));
    (body.querySelector("details") ?? body).append(h("button", { class: "quiet", onclick }, `Show all (${count(cut)} more bytes)`));
  }
  return h("article", { class: e.whose ? "entry delegated" : "entry", "data-kind": e.kind, "data-offset": offset, style: { "--agent": e.agent ? feed.colour(e.agent) : "var(--line-strong)" } },
    (e.agent || e.item) && h("header", {},
      e.item && h("button", { class: "link clip", title: "Follow this item alone", onclick: () => go("transcript", { item: e.item }) }, e.item),
      e.agent && [h("b", {}, e.agent), h("span", { class: "clip" }, placeOf(e))]),
    h("time", {}, clock.format(e.at * 1000)), body);
}

/** @param {string} name @param {string} text @param {string} [gist] */
function folded(name, text, gist = firstLine(text)) {
  const ontoggle = () => details.querySelector("pre") ?? details.firstChild?.after(h("pre", {}, text));
  /** @type {HTMLElement} */
  const details = h("details", { ontoggle }, h("summary", {}, h("b", {}, name), h("span", { class: "clip" }, gist)));
  return details;
}

/** @param {string} text */
function isShort(text) {
  return text.length < 600 && text.split("\n", 9).length < 9;
}

/** @param {RunEvent} e @param {Feed} feed @param {Go} go @returns {import("../dom.js").Child} */
function content(e, feed, go) {
  const text = e.text.trimEnd();
  const [name = ""] = text.split(/\s/, 1);
  const rest = text.slice(name.length + 1);
  switch (e.kind) {
    case "begins":
      // Items that run side by side have much the same prompt.
      return isShort(text) && !(e.item && text.includes("\n")) ? h("p", { class: "prompt" }, text) : folded("Prompt", text);
    case "text":
    case "result":
      return valueView(text);
    case "reasoning":
      return folded("Thinking", text);
    case "tool":
    case "subagent":
      return folded(name, rest);
    case "subagent-ends":
      return folded(`${name} finished`, rest);
    case "said":
    case "answered":
      return h("p", { class: "notice info" }, h("small", {}, `${e.by || "You"} ${e.kind}`), text);
    case "took":
      return h("p", { class: "muted small clip" }, `↳ heard: ${firstLine(text)}`);
    case "asks":
      return h("p", { class: "notice warn" }, h("small", {}, "Question"), text);
    case "notice":
    case "note":
      return h("p", { class: "warn toned small" }, text);
    case "item-ends":
      return h("p", { class: "row muted small" }, stateBadge(e.work?.state ?? ""), dotted(firstLine(text), duration(e.seconds ?? 0), typeof e.work?.cost === "number" && cost(e.work.cost)));
    case "failed":
      return h("p", { class: "notice bad" }, h("small", {}, e.failure || "failed"), text);
    case "runs":
      return isShort(text) ? h("pre", { class: "command" }, text) : folded("$", text);
    case "ran":
      return [text && (isShort(text) ? h("pre", { class: "output" }, text) : folded("Output", text, text.slice(text.lastIndexOf("\n") + 1))),
        h("p", { class: `toned small ${e.status || e.failure ? "bad" : ""}` }, dotted(e.failure || `exit ${e.status ?? 0}`, duration(e.seconds ?? 0)))];
    case "ends": {
      const step = feed.steps.get(e.step ?? 0);
      return h("p", { class: "row muted small" },
        dotted(`Worked for ${duration(e.seconds ?? 0)}`, step?.output ? `${count(step.output)} output tokens` : "", typeof step?.cost === "number" && cost(step.cost)),
        step?.diff && h("button", { class: "chip", onclick: () => go("changes", { step: e.step }) }, `${plural(step.diff.files, "file")} changed`, plusMinus(step.diff)));
    }
    case "ended":
      return h("div", { class: `notice ${e.success ? "good" : toneOf(e.how ?? "")}` }, h("small", {}, dotted(e.how, e.reason ?? "")),
        e.how === "failed" && e.trace && folded("Where in the flow", e.trace, ""), valueView(e.value, feed.run.table));
    default:
      return h("p", { class: "muted" }, text);
  }
}
