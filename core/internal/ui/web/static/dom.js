// Builds elements. A string is only ever text, so nothing that an agent wrote can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */

/**
 * Attributes by name. A function listens, as `onclick`. true sets an empty
 * attribute, and false, null or undefined none. `style` is an object of CSS properties.
 * @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string | number> | ((event: any) => void)>} Attributes
 */

/** @param {Child[]} children @returns {(Node | string)[]} */
function nodes(children) {
  return children.flat(2).flatMap((child) => (child instanceof Node ? [child] : child || child === 0 ? /** @type {(Node | string)[]} */ ([String(child)]) : []));
}

/** @template {HTMLElement | SVGElement} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (typeof value === "object") for (const [key, part] of Object.entries(value)) element.style.setProperty(key, String(part));
    else if (name.startsWith("on") || (name === "href" && !/^(#|https?:\/\/)/.test(String(value)))) continue;
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} [attributes] @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} [attributes] @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces an element's children. @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/** Loads a page's own style sheet; await it at the top of the module. @param {string} path as "/pages/run.css" */
export function sheet(path) {
  return new Promise((done) => {
    const link = h("link", { rel: "stylesheet", onload: done, onerror: done });
    link.href = path;
    document.head.append(link);
  });
}

/** @param {Child} title @param {Child} [about] @param {Child[]} actions */
export function heading(title, about, ...actions) {
  return h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), about ? h("p", { class: "muted" }, about) : null), h("div", { class: "row" }, ...actions));
}

/** @param {string} text @param {"" | "good" | "bad" | "warn" | "info"} [tone] */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} title @param {Child[]} more */
export function empty(title, ...more) {
  return h("div", { class: "empty" }, h("h2", {}, title), more.map((part) => h("p", {}, part)));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error @param {() => unknown} [retry] */
export function failure(error, retry) {
  return h("div", { class: "notice bad", role: "alert" }, h("span", {}, messageOf(error)), retry && h("button", { type: "button", onclick: retry }, "Try again"));
}

/** Says something for a few seconds, in place of what was said before. @param {string} text @param {"" | "bad"} [tone] */
export function toast(text, tone = "") {
  const note = h("div", { class: `toast ${tone}` }, text);
  document.querySelector(".toasts")?.replaceChildren(note);
  setTimeout(() => note.remove(), (tone ? 8000 : 3000) + 40 * text.length);
}

/** Asks before something that cannot be undone. @param {string} title @param {Child} about @param {string} verb @returns {Promise<boolean>} */
export function confirm(title, about, verb) {
  return new Promise((answer) => {
    const onclose = () => (dialog.remove(), answer(dialog.returnValue === "yes"));
    const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", {}, title), h("p", { class: "muted" }, about),
      h("div", { class: "row end" },
        h("button", { onclick: () => dialog.close() }, "Cancel"),
        h("button", { class: "danger", onclick: () => dialog.close("yes") }, verb)));
    document.body.append(dialog);
    dialog.showModal();
  });
}
