// Fields, forms, tables and dialogs for the pages that set things up.

import { failure, fill, h, messageOf, sheet, toast } from "./dom.js";

/** @import {Attributes, Child} from "./dom.js" */

await sheet("/forms.css");

/** @param {string} label @param {Child} control @param {Child} [help] */
export function field(label, control, help) {
  return h("label", { class: "field" }, h("span", {}, label), control, help ? h("small", {}, help) : null);
}

/** @param {HTMLInputElement} box @param {Child} label @param {Child} [help] */
export function check(box, label, help) {
  return h("label", { class: "check" }, box, h("span", {}, label, help ? h("small", {}, help) : null));
}

/** @param {Attributes} [attributes] */
export function input(attributes) {
  return h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/** @param {string} value @param {string} [label] */
export function option(value, label = value) {
  return h("option", { value }, label);
}

/** @param {HTMLOptionElement[]} options @param {string} value @param {Attributes} [attributes] */
export function select(options, value, attributes) {
  for (const one of options) one.selected = one.value === value && !one.disabled;
  return h("select", attributes, options);
}

let lists = 0;

/** An input that suggests values and takes any. @param {Attributes} attributes @param {string[]} [values] */
export function suggesting(attributes, values = []) {
  const list = h("datalist", { id: `list-${++lists}` });
  const box = input({ ...attributes, list: list.id });
  /** @param {string[]} values */
  const suggest = (values) => fill(list, values.map((value) => option(value)));
  suggest(values);
  return { box, suggest, parts: [box, list] };
}

/** @param {string} title @param {Child} about @param {Child[]} content */
export function section(title, about, ...content) {
  return h("section", { class: "card stack" }, h("header", {}, h("h2", {}, title), about ? h("p", { class: "muted small" }, about) : null), ...content);
}

/** @param {[label: string, classes?: string][]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  return h("div", { class: "card flush" }, h("table", { class: "listing" },
    h("thead", {}, h("tr", {}, columns.map(([label, classes]) => h("th", { class: classes, scope: "col" }, label)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h("td", { class: columns[i]?.[1] }, cell)))))));
}

/** Keeps a button from a second press while it works. Not by disabling it, which would drop the focus. @param {HTMLButtonElement} button @param {() => unknown} work */
async function busy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await work();
  } finally {
    button.ariaDisabled = null;
  }
}

/** A button whose failure is a toast. @param {string} label @param {string} classes @param {() => unknown} work */
export function action(label, classes, work) {
  const button = h("button", { type: "button", class: classes }, label);
  button.onclick = () => busy(button, work).catch((error) => toast(messageOf(error), "bad"));
  return button;
}

/** A form that keeps what was typed when it is refused. @param {string} verb @param {Child[]} fields @param {() => unknown} submit @param {Child} [beside] */
export function form(verb, fields, submit, beside) {
  const button = h("button", { class: "primary" }, verb);
  const fault = h("div", { class: "unless-empty" });
  const element = h("form", { class: "stack" }, ...fields, h("footer", { class: "stack" }, fault, h("div", { class: "row end" }, beside, button)));
  element.onsubmit = (event) => {
    event.preventDefault();
    fill(fault);
    busy(button, submit).catch((error) => {
      fill(fault, failure(error));
      button.scrollIntoView({ block: "nearest" });
    });
  };
  element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  return element;
}

/** A form in a dialog, which closes once submit succeeds, or when the page is left. @param {string} title @param {string} verb @param {Child[]} fields @param {() => Promise<unknown>} submit */
export function formDialog(title, verb, fields, submit) {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", {}, title),
    form(verb, fields, () => submit().then(() => dialog.close()), h("button", { type: "button", onclick: () => dialog.close() }, "Cancel")));
  document.querySelector(".page")?.append(dialog);
  dialog.showModal();
}

/** Each input's value by its key, without the empty ones. @param {[string, {value: string}][]} inputs */
export function filled(inputs) {
  return Object.fromEntries(inputs.filter(([, box]) => box.value.trim()).map(([key, box]) => [key, box.value]));
}
