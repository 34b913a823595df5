// Under a live run's board and its transcript: its question, and one box that answers it or steers an agent.
// Words stay in the box until the run has them. If it refuses them, or does not confirm them within 15 s, the page says so.

import { failure, fill, h, messageOf } from "../dom.js";
import { Draft } from "../draft.js";
import { markdown } from "./markdown.js";
import { firstLine, once, update } from "./parts.js";

/** @typedef {import("./feed.js").Feed} Feed */

/** @param {import("./types.js").Question} question @param {(text: string) => Promise<unknown>} answer */
function questionCard({ id, role, item, text, options }, answer) {
  // By number, since an option may be shown masked, unless that number is another option's text.
  const pick = (/** @type {string} */ option, /** @type {string} */ number) => answer(options?.includes(number) ? option : number);
  return h("div", { class: "question notice warn", "data-id": id }, h("small", {}, `${role || "The flow"} asks`, item && ` about ${item}`), markdown(text),
    options?.length ? h("div", { class: "row" }, options.map((option, i) => h("button", { type: "button", onclick: once(() => pick(option, String(i + 1))) }, option))) : null);
}

/** Whom words can be sent to, besides whoever is working. @param {Feed} feed */
function recipients({ run, status, items }) {
  const sessions = status?.sessions ?? [];
  const named = items.filter((item) => !item.phase && (item.state === "running" || item.state === "waiting")).map((item) => item.name);
  const twins = named.length ? [] : sessions.filter((one) => sessions.some((other) => other !== one && other.role === one.role)).map((one) => one.key);
  return [...run.agents.map((agent) => agent.role), ...named, ...twins];
}

/** @param {Feed} feed */
export function desk(feed) {
  const [question, asides, waiting, fault] = [h("div", { "aria-live": "polite" }), h("div", { "aria-live": "polite" }), h("div"), h("div")];
  const to = h("select", { "aria-label": "To", class: "recipient", onchange: () => draw() });
  const away = h("button", { type: "button", class: "quiet", title: "While you are away, questions find nobody there", onclick: once(() => feed.order("held/afk", { away: !feed.status?.away })) }, "Away");
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) send(event);
  };
  const words = h("textarea", { name: "words", rows: 1, "aria-label": "Your words", onkeydown });
  const draft = new Draft(`${feed.run.name} words`);
  /** The question on the page, which is the only one that may be answered. */
  let shown = "";

  /** Reports whether the run took it, and otherwise says so until the next try. @param {Promise<unknown>} sent */
  const arrives = async (sent) => {
    fill(fault);
    try {
      await sent;
      return true;
    } catch (error) {
      fill(fault, failure(`Not sent: ${messageOf(error)}`));
      return false;
    }
  };
  /** The words stay in the box until the run has them. @param {(text: string) => Promise<boolean>} deliver */
  const sending = (deliver) => once(async () => {
    const text = words.value;
    if (!text.trim()) return words.focus();
    if (!(await deliver(text))) return;
    if (words.value.startsWith(text)) words.value = words.value.slice(text.length).trimStart();
    draft.keep(form, () => true);
  });
  const recipient = () => to.value || feed.item;
  const answer = (/** @type {string} */ text) => arrives(feed.order("held/answer", { question: shown, text }));
  const send = sending((text) => (shown && !to.value ? answer(text) : arrives(feed.order("held/say", { to: recipient(), text }))));
  const aside = sending(async (text) => {
    const reply = h("p", { class: "muted" }, "Asking a read-only copy of the agent…");
    /** @type {HTMLElement} */
    const card = h("div", { class: "aside notice" }, h("div", { class: "row" }, h("small", { class: "grow" }, text), h("button", { class: "quiet", onclick: () => card.remove() }, "Dismiss")), reply);
    asides.append(card);
    const answered = await arrives(feed.direct("btw", { to: recipient(), text }).then(({ answer }) => reply.replaceWith(markdown(answer))));
    if (!answered) card.remove();
    return answered;
  });
  const submit = h("button", { class: "primary" });
  /** @type {HTMLElement} */
  const form = h("form", { class: "composer", onsubmit: send }, words,
    h("div", { class: "row" }, to, away, h("span", { class: "grow" }),
      h("button", { type: "button", title: "A side question, which the flow never sees", onclick: aside }, "Ask aside"), submit));
  draft.watch(form);

  const draw = () => {
    const { status, question: open } = feed;
    form.hidden = !feed.live && !words.value;
    away.ariaPressed = String(Boolean(status?.away));
    if (shown !== (open?.id ?? "")) {
      shown = open?.id ?? "";
      fill(question, open && questionCard(open, answer));
      if (open && !words.value) to.value = "";
    }
    update(waiting, ...(status?.sessions ?? []).flatMap(({ key, item, waiting }) => (waiting ?? []).map((text) => h("p", { class: "muted small clip" }, `Waiting for ${item || key}: ${firstLine(text)}`))));
    // Whoever was chosen stays chosen, so that words never go to another.
    const chosen = to.value;
    const unnamed = open ? "Question" : feed.item || "Working agent";
    update(to, ...[...new Set(["", ...recipients(feed), chosen])].map((name) => h("option", { value: name }, name || unnamed)));
    if (to.value !== chosen) to.value = chosen;
    const answers = open && !chosen;
    words.placeholder = answers ? "Answer the question…" : "Steer the agent…";
    submit.textContent = answers ? "Answer" : "Send";
  };
  feed.watchers.push(draw);
  draw();
  return h("div", { class: "desk" }, h("div", { class: "cards" }, asides, question, waiting, fault), form);
}
