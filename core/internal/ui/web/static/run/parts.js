// What the list and the parts of a run's page share.

import { badge, h, messageOf, toast } from "../dom.js";
import { cost } from "../format.js";

/** @type {Record<string, "good" | "bad" | "warn" | "info">} */
const TONES = { done: "good", failed: "bad", killed: "bad", running: "info", waiting: "warn", stopping: "warn", stopped: "warn" };

/** @param {string} state of a run or an item @returns {"" | "good" | "bad" | "warn" | "info"} */
export function toneOf(state) {
  return TONES[state] ?? "";
}

/** @param {string} state */
export function stateBadge(state) {
  return state === "unfinished" ? badge("killed", "bad") : badge(state, toneOf(state));
}

/** @param {{winner?: boolean}} item */
export function winnerBadge({ winner }) {
  return winner && badge("★ winner", "good");
}

/** @param {{cost: number | null, partial?: boolean}} total */
export function costOf(total) {
  return total.cost === null ? "–" : (total.partial ? "≥ " : "") + cost(total.cost);
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, n) => total + n, 0);
}

/** @param {string} name @param {(string | number)[]} more */
export function runPath(name, ...more) {
  return ["runs", encodeURIComponent(name), ...more].join("/");
}

/** @param {string} text */
export function firstLine(text) {
  return text.trim().split("\n", 1)[0].slice(0, 300);
}

/** @param {string} path */
export function folderOf(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** An agent as -a takes it. @param {{cli: string, account?: string, model: string, effort?: string}} agent */
export function placeOf({ cli, account, model, effort }) {
  return cli + (account ? `@${account}` : "") + (model ? `/${model}` : "") + (effort ? `:${effort}` : "");
}

/** @param {(string | false | undefined | null)[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** @param {{added: number, removed: number}} size */
export function plusMinus({ added, removed }) {
  return h("span", { class: "plus-minus" }, h("span", { class: "good" }, `+${added}`), " ", h("span", { class: "bad" }, `−${removed}`));
}

/** Replaces only the children that differ, so that focus and selections last. @param {Element} parent @param {(Element | false | null | undefined | "")[]} wanted */
export function update(parent, ...wanted) {
  const children = wanted.filter((child) => child instanceof Element);
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) return parent.append(child);
    if (old.isEqualNode(child)) return;
    const focused = old === document.activeElement;
    old.replaceWith(child);
    if (focused && child instanceof HTMLElement) child.focus({ preventScroll: true });
  });
  while (parent.children.length > children.length) parent.lastElementChild?.remove();
}

/** Says what went wrong, unless the page was left. @param {unknown} error */
export function report(error) {
  if (!(error instanceof DOMException && error.name === "AbortError")) toast(messageOf(error), "bad");
}

/** Returns a listener that does one thing at a time. @param {(event: Event) => Promise<unknown>} act */
export function once(act) {
  let busy = false;
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    act(event).catch(report).finally(() => (busy = false));
  };
}
