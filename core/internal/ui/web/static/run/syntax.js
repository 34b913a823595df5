// Colours the lines of a diff. It knows comments, strings, numbers and keywords, and no grammar.
// Each hunk is read by itself, so one that begins inside a long comment or string can be coloured wrongly.

import { h } from "../dom.js";

/** A longer line stays plain, since it is seldom written for people. */
const LONGEST = 2000;

/**
 * @typedef {object} Language
 * @property {string} names file endings, and whole names
 * @property {string} comment what begins a comment that ends with its line
 * @property {[open: string, close: string, kind: string][]} blocks what can span lines
 * @property {string} quotes what begins and ends a string within a line
 * @property {string} keywords
 */

/** @type {Language["blocks"][number]} */
const STARRED = ["/*", "*/", "comment"];
/** @type {Language["blocks"][number]} */
const TICKED = ["`", "`", "string"];
/** @type {Language["blocks"]} */
const TRIPLED = [['"""', '"""', "string"], ["'''", "'''", "string"]];
const BRACED = "break case const continue default else false for if return switch true";

/** @type {Language[]} */
const LANGUAGES = [
  { names: "go", comment: "//", blocks: [STARRED, TICKED], quotes: `"'`, keywords: `${BRACED} chan defer fallthrough func go goto import interface map nil package range select struct type var` },
  { names: "js jsx mjs cjs ts tsx mts vue svelte", comment: "//", blocks: [STARRED, TICKED], quotes: `"'`,
    keywords: `${BRACED} as async await catch class delete do enum export extends finally from function implements import in instanceof interface let new null of static super this throw try type typeof undefined var void while yield` },
  { names: "c h cc cpp cxx hpp m mm cs java kt kts scala swift dart php proto gradle zig", comment: "//", blocks: [STARRED, TRIPLED[0]], quotes: `"'`,
    keywords: `${BRACED} abstract auto bool catch char class define do double enum extends extern final float fn fun func function goto implements import include int interface let long namespace new nil null nullptr override package private protected public sizeof static struct template this throw throws try typedef unsigned using val var virtual void when while` },
  { names: "rs", comment: "//", blocks: [STARRED], quotes: '"',
    keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop match mod move mut pub ref return self Self static struct super trait true type unsafe use where while" },
  { names: "py pyi star bzl bazel", comment: "#", blocks: TRIPLED, quotes: `"'`,
    keywords: "and as assert async await break class continue def del elif else except False finally for from global if import in is lambda load None nonlocal not or pass raise return True try while with yield" },
  { names: "rb rake gemfile ex exs", comment: "#", blocks: [], quotes: `"'`,
    keywords: "and begin case class def defmodule defp do else elsif end ensure false if in module next nil not or raise require rescue return self then true unless until when while yield" },
  { names: "sh bash zsh makefile mk dockerfile", comment: "#", blocks: [], quotes: `"'`,
    keywords: "case do done elif else esac exit export fi for function if in local return set then until while ARG CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR" },
  { names: "yaml yml toml ini cfg tf", comment: "#", blocks: [TRIPLED[0]], quotes: `"'`, keywords: "false null true" },
  { names: "json jsonc jsonl", comment: "//", blocks: [], quotes: '"', keywords: "false null true" },
  { names: "css scss less", comment: "", blocks: [STARRED], quotes: `"'`, keywords: "import important media supports" },
  { names: "html htm xml svg", comment: "", blocks: [["<!--", "-->", "comment"]], quotes: '"', keywords: "" },
  { names: "sql", comment: "--", blocks: [STARRED], quotes: "'",
    keywords: "add alter and as by create delete drop from group in index insert into join key not null on or order primary select set table update values where".replace(/\w+/g, (word) => `${word} ${word.toUpperCase()}`) },
];

/** Reads one side of a hunk from its first line on, since a comment or a string can span lines. */
export class Colourer {
  /** The block that the last line left open. @type {Language["blocks"][number] | undefined} */
  #open;
  #language;
  #keywords;

  /** @param {string} path */
  constructor(path) {
    const ending = path.toLowerCase().split(/[./]/).at(-1) ?? "";
    this.#language = LANGUAGES.find(({ names }) => names.split(" ").includes(ending));
    this.#keywords = new Set(this.#language?.keywords.split(" "));
  }

  /** Forgets the lines so far, as at a new hunk. */
  reset() {
    this.#open = undefined;
  }

  /** Returns parts whose text together is the line. @param {string} text @returns {(Node | string)[]} */
  line(text) {
    if (!this.#language || text.length > LONGEST) return [text];
    const parts = [];
    let plain = 0;
    for (let at = 0; at < text.length; ) {
      const { kind, end } = this.#token(this.#language, text, at);
      if (kind) {
        parts.push(text.slice(plain, at), h("code", { class: `syntax-${kind}` }, text.slice(at, end)));
        plain = end;
      }
      at = end;
    }
    return [...parts, text.slice(plain)];
  }

  /** @param {Language} language @param {string} text @param {number} at */
  #token({ comment, blocks, quotes }, text, at) {
    const block = this.#open ?? blocks.find(([open]) => text.startsWith(open, at));
    if (block) {
      const [open, close, kind] = block;
      const found = text.indexOf(close, this.#open ? at : at + open.length);
      this.#open = found < 0 ? block : undefined;
      return { kind, end: found < 0 ? text.length : found + close.length };
    }
    // In a shell, a # within a word begins no comment.
    if (comment && text.startsWith(comment, at) && (comment !== "#" || !text[at - 1]?.trim())) return { kind: "comment", end: text.length };
    if (quotes.includes(text[at])) {
      let end = at + 1;
      while (end < text.length && text[end] !== text[at]) end += text[end] === "\\" ? 2 : 1;
      if (end < text.length) return { kind: "string", end: end + 1 };
    }
    const word = /^(\d[\w.]*|[\w$]+)/.exec(text.slice(at))?.[0];
    if (!word) return { kind: "", end: at + 1 };
    const end = at + word.length;
    if (/^\d/.test(word)) return { kind: "number", end };
    if (this.#keywords.has(word)) return { kind: "keyword", end };
    return { kind: text[end] === "(" ? "call" : "", end };
  }
}
