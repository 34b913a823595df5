// Under a live run's transcript: its questions, and words for its agents.

import { failure, h } from "../dom.js";
import { markdown } from "./markdown.js";
import { firstLine, once, update } from "./parts.js";

/** @typedef {import("./feed.js").Feed} Feed */

/** @param {Feed} feed @param {import("./types.js").Question} question */
function questionForm(feed, { id, role, text, options }) {
  const input = h("input", { class: "grow", "aria-label": "Your answer", placeholder: "Your answer" });
  const answer = (/** @type {string} */ text) => feed.direct("held/answer", { question: id, text });
  // By number, since an option may be shown masked, unless that number is another option's text.
  const pick = (/** @type {string} */ option, /** @type {string} */ number) => answer(options?.includes(number) ? option : number);
  return h("form", { class: "question notice warn", "data-id": id, onsubmit: once(() => answer(input.value)) },
    h("small", {}, `${role || "The flow"} asks`), markdown(text),
    h("div", { class: "row" }, options?.map((option, i) => h("button", { type: "button", onclick: once(() => pick(option, String(i + 1))) }, option)), input, h("button", { class: "primary" }, "Answer")));
}

/** @param {Feed} feed */
export function desk(feed) {
  const [questions, asides, waiting] = [h("div", { "aria-live": "polite" }), h("div", { "aria-live": "polite" }), h("div")];
  const to = h("select", { "aria-label": "To", class: "recipient" });
  const away = h("button", { type: "button", class: "quiet", title: "While you are away, questions find nobody there", onclick: once(() => feed.direct("held/afk", { away: !feed.status?.away })) }, "Away");
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) say(event);
  };
  const words = h("textarea", { rows: 1, "aria-label": "Words for the agent", placeholder: "Steer the agent…", onkeydown });
  /** The words go back to the box if they are refused. @param {(text: string) => Promise<unknown>} send */
  const sending = (send) => once(async () => {
    const text = words.value;
    if (!text.trim()) return words.focus();
    words.value = "";
    await send(text).catch((error) => {
      words.value = words.value ? `${text}\n${words.value}` : text;
      throw error;
    });
  });
  const say = sending((text) => feed.direct("held/say", { to: to.value, text }));
  const aside = sending(async (text) => {
    const reply = h("p", { class: "muted" }, "Asking a read-only copy of the agent…");
    /** @type {HTMLElement} */
    const card = h("div", { class: "aside notice" }, h("div", { class: "row" }, h("small", { class: "grow" }, text), h("button", { class: "quiet", onclick: () => card.remove() }, "Dismiss")), reply);
    asides.append(card);
    feed.direct("btw", { to: to.value, text }).then(({ answer }) => markdown(answer), failure).then((node) => reply.replaceWith(node));
  });
  const form = h("form", { class: "composer", onsubmit: say }, words,
    h("div", { class: "row" }, to, away, h("span", { class: "grow" }),
      h("button", { type: "button", title: "A side question, which the flow never sees", onclick: aside }, "Ask aside"), h("button", { class: "primary" }, "Send")));
  const draw = () => {
    const { status } = feed;
    form.hidden = !feed.live && !words.value;
    away.ariaPressed = String(Boolean(status?.away));
    const open = status?.questions ?? [];
    const forms = new Map([...questions.children].map((form) => [form.getAttribute("data-id"), form]));
    for (const question of open) if (!forms.delete(question.id)) questions.append(questionForm(feed, question));
    for (const closed of forms.values()) closed.remove();
    const sessions = status?.sessions ?? [];
    update(waiting, ...sessions.flatMap(({ key, waiting }) => (waiting ?? []).map((text) => h("p", { class: "muted small clip" }, `Waiting for ${key}: ${firstLine(text)}`))));
    // Whoever was chosen stays chosen, so that words never go to another.
    const chosen = to.value;
    const names = new Set(["", ...feed.run.agents.map((agent) => agent.role), ...sessions.filter((one) => sessions.some((other) => other !== one && other.role === one.role)).map((one) => one.key), chosen]);
    update(to, ...[...names].map((name) => h("option", { value: name }, name || "Working agent")));
    if (to.value !== chosen) to.value = chosen;
  };
  feed.watchers.push(draw);
  draw();
  return h("div", { class: "desk" }, h("div", { class: "cards" }, asides, questions, waiting), form);
}
