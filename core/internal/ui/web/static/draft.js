// Keeps what was typed into a form, across redraws, visits and reloads of this tab.
// It is kept until the form is sent, cancelled or reset. Permission for a trusted command or the forge is never kept, so
// that it is always given for what is on the page.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** Each draft in full, by its name. Secrets are only here, so they go when the page is reloaded. @type {Map<string, Map<string, string>>} */
const drafts = new Map();

// What config/secret takes for a key, and NAME=value where the name is a secret's.
const keyPattern = /\b(sk-|xai-|gsk_|gh[opsu]_|github_pat_|glpat-|hf_|AIza)[\w-]{8,}|\bbearer +[\w.~+/-]{8,}|:\/\/[^/\s:@]*:[^/\s@]+@|(key|token|secret|password)=\S/i;

/** A control's name, after the data-scope of each element around it. @param {Control} control */
function keyOf(control) {
  let key = control.name;
  for (let around = control.closest("[data-scope]"); around; around = around.parentElement?.closest("[data-scope]") ?? null) {
    key = `${around.getAttribute("data-scope")} ${key}`;
  }
  return key;
}

/** @param {Control} control */
function read(control) {
  return control instanceof HTMLInputElement && control.type === "checkbox" ? String(control.checked) : control.value;
}

/** @param {Control} control @param {string} value */
function write(control, value) {
  if (control instanceof HTMLInputElement && control.type === "checkbox") {
    control.checked = value === "true";
    return;
  }
  // A choice that is no longer offered is kept, so that it is refused aloud and not replaced in silence.
  if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === value)) control.add(new Option(value, value));
  control.value = value;
}

/**
 * The values of a form's named controls, once the user has touched them. A control with
 * data-secret, or a password, is never stored. One with data-unkept is not kept at all.
 */
export class Draft {
  #name;
  #values;
  /** The keys whose values may be stored. @type {Set<string>} */
  #public;
  #restoring = false;

  /** @param {string} name */
  constructor(name) {
    this.#name = `hmz.draft.${name}`;
    /** @type {[string, string][]} */
    const stored = JSON.parse(sessionStorage.getItem(this.#name) ?? "[]");
    this.#public = new Set(stored.map(([key]) => key));
    this.#values = drafts.get(this.#name) ?? new Map(stored);
    drafts.set(this.#name, this.#values);
  }

  /** @param {string} key */
  get(key) {
    return this.#values.get(key);
  }

  /** Keeps a value that is no control's. @param {string} key @param {string} value */
  set(key, value) {
    this.#values.set(key, value);
    this.#public.add(key);
    this.#store();
  }

  /** Fills in a form, and keeps what is typed into it from now on. @param {HTMLElement} form */
  watch(form) {
    this.restore(form);
    // One choice can reset others, so all that are kept are read again.
    const keep = (/** @type {Event} */ { target }) => this.#restoring || this.keep(form, (control) => control === target);
    form.addEventListener("input", keep);
    form.addEventListener("change", keep);
  }

  /** Reads the controls that are kept already, and those that also wants. @param {HTMLElement} root @param {(control: Control) => boolean} also */
  keep(root, also) {
    for (const control of controlsOf(root)) {
      const key = keyOf(control);
      if (!this.#values.has(key) && !also(control)) continue;
      this.#values.set(key, read(control));
      if (control.matches("[type=password], [data-secret]")) this.#public.delete(key);
      else this.#public.add(key);
    }
    this.#store();
  }

  /** Fills in the controls in order, as a person would, since one choice can draw further controls. @param {HTMLElement} root */
  restore(root) {
    const seen = new Set();
    const was = this.#restoring; // a control that is filled in may restore the part that it draws
    const next = () => controlsOf(root).find((control) => !seen.has(control));
    this.#restoring = true;
    for (let control = next(); control; control = next()) {
      seen.add(control);
      const value = this.#values.get(keyOf(control));
      if (value === undefined || (value === read(control) && value !== "")) continue;
      write(control, value);
      control.dispatchEvent(new Event("change", { bubbles: true }));
    }
    this.#restoring = was;
  }

  /** Draws part of a form anew, and gives it back its values and the focus. @param {HTMLElement} root @param {() => void} draw */
  redraw(root, draw) {
    const focused = controlsOf(root).find((control) => control === document.activeElement);
    const key = focused && keyOf(focused);
    draw();
    this.restore(root);
    controlsOf(root).find((control) => keyOf(control) === key)?.focus();
  }

  forget() {
    this.#values.clear();
    sessionStorage.removeItem(this.#name);
  }

  #store() {
    const safe = [...this.#values].filter(([key, value]) => this.#public.has(key) && !keyPattern.test(value));
    try {
      sessionStorage.setItem(this.#name, JSON.stringify(safe));
    } catch {
      sessionStorage.removeItem(this.#name); // it is too long to store, so it is kept only until a reload
    }
  }
}

/** @param {HTMLElement} root */
function controlsOf(root) {
  return /** @type {Control[]} */ ([...root.querySelectorAll(":is(input, select, textarea)[name]:not([data-unkept])")]);
}
