// Fields, forms, tables and dialogs for the pages that set things up.

import { failure, fill, h, messageOf, sheet, toast } from "./dom.js";
import { Draft } from "./draft.js";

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

/** Marks the control that a refusal names, as "port: …" or "param rounds: …". @param {HTMLFormElement} form @param {string} message */
function pointAt(form, message) {
  const names = [...message.matchAll(/(?:^|param |environment |runtimes\.\S+\.)([\w.-]+):/gm)].map((match) => match[1]);
  const control = [...form.querySelectorAll("input, select")].find((one) => names.includes(one.getAttribute("name") ?? ""));
  if (!(control instanceof HTMLElement)) return;
  control.ariaInvalid = "true";
  control.focus();
}

/** A form that keeps what was typed when it is refused. @param {string} verb @param {Child[]} fields @param {() => unknown} submit @param {Child} [beside] */
export function form(verb, fields, submit, beside) {
  const button = h("button", { class: "primary" }, verb);
  const fault = h("div", { class: "unless-empty" });
  const element = h("form", { class: "stack" }, ...fields, h("footer", { class: "stack" }, fault, h("div", { class: "row end" }, beside, button)));
  element.onsubmit = (event) => {
    event.preventDefault();
    fill(fault);
    for (const control of element.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
    busy(button, submit).catch((error) => {
      fill(fault, failure(error));
      button.scrollIntoView({ block: "nearest" });
      pointAt(element, messageOf(error));
    });
  };
  element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  return element;
}

/**
 * A form in a dialog, which closes once submit succeeds, or when the page is left. What was typed is there
 * again when it is next opened, unless it was sent or cancelled. Closing it aborts the signal that submit gets.
 * @param {string} title @param {string} verb @param {Child[]} fields @param {(closed: AbortSignal) => Promise<unknown>} submit
 */
export function formDialog(title, verb, fields, submit) {
  const draft = new Draft(`${location.hash.split("?")[0]} ${title}`);
  const closing = new AbortController();
  function finish() {
    draft.forget();
    dialog.close();
  }
  function onclose() {
    closing.abort();
    dialog.remove();
  }
  const element = form(verb, fields, () => submit(closing.signal).then(finish), h("button", { type: "button", onclick: finish }, "Cancel"));
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", {}, title), element);
  document.querySelector(".page")?.append(dialog);
  draft.watch(element);
  dialog.showModal();
  return draft;
}

/**
 * A list of rows that always ends in an unused one. make gets the row's index, and returns its element with whatever else.
 * @template {{element: HTMLElement}} Row @param {(index: number) => Row} make @param {number} [given] how many rows are in use at first
 */
export function growing(make, given = 0) {
  /** @type {Row[]} */
  const rows = [];
  const element = h("div", { class: "stack tight" });
  function add() {
    const row = make(rows.length);
    row.element.dataset["scope"] = String(rows.length);
    for (const type of ["input", "change"]) row.element.addEventListener(type, () => row === rows.at(-1) && add());
    rows.push(row);
    element.append(row.element);
  }
  while (rows.length <= given) add();
  return { element, rows };
}

/** Rows of a variable's name and value. No value is stored in the browser. @param {"text" | "password"} type of the values' inputs */
export function variableRows(type) {
  const { element, rows } = growing(() => {
    const name = input({ name: "variable", class: "mono", placeholder: "NAME", "aria-label": "Variable", pattern: "[A-Za-z_]\\w*", title: "Letters, digits and _", "data-secret": true });
    const value = input({ name: "value", type, class: "mono", placeholder: "value", "aria-label": "Value", "data-secret": true });
    const require = () => (name.required = value.required = Boolean(name.value || value.value));
    return { name, value, element: h("div", { class: "variable", oninput: require, onchange: require }, name, value) };
  });
  return { element, value: () => filled(rows.map(({ name, value }) => [name.value, value])) };
}

/** @param {Child} title @param {Child[]} content */
export function group(title, ...content) {
  return h("fieldset", {}, h("legend", {}, title), ...content);
}

/** Each input's value by its key, without the empty ones. @param {[string, {value: string}][]} inputs */
export function filled(inputs) {
  return Object.fromEntries(inputs.filter(([, box]) => box.value.trim()).map(([key, box]) => [key, box.value]));
}
