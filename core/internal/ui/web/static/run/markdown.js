// Markdown as agents write it. It builds nodes and never parses HTML, so no text can become markup.
// Only an http or https address becomes a link. An image becomes one too, so nothing loads until it is clicked.

const MAX_DEPTH = 8;
const FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^(#{1,6}) +(.*)$/;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const TABLE_RULE = /^(?=[^|]*\|)(?=[^-]*-)[ |:-]+$/;
// Every span is bounded, so a line of unclosed marks takes linear time.
const SPAN = new RegExp([
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`{1,3})(?!`)(?<code>.{1,500}?)\k<ticks>/,
  /(?<image>!?)\[(?<label>[^[\]\n]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,2000})\)/,
  /(?<bare>\bhttps?:\/\/[^\s<>"`]{0,2000}[\w/=#-])/,
  /\*\*(?=\S)(?<strong>.{1,500}?)\*\*/,
  /~~(?=\S)(?<del>.{1,500}?)~~/,
  /(?<![\w*])(?<mark>[*_])(?=[^\s*_])(?<em>[^*\n]{1,500}?)(?<=\S)\k<mark>(?![\w*])/,
].map((part) => part.source).join("|"), "g");

/** @param {string} text */
export function markdown(text) {
  const root = node("div", blocks(text.split(/\r?\n/), 0));
  root.className = "markdown";
  return root;
}

/** @param {string} tag @param {(Node | string)[]} children */
function node(tag, children) {
  const made = document.createElement(tag);
  for (const child of children) made.append(child);
  return made;
}

/** @param {string[]} lines @param {number} depth @returns {HTMLElement[]} */
function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [node("p", [lines.join("\n")])];
  const made = [];
  let at = 0;
  const peek = (ahead = 0) => lines[at + ahead] ?? "";
  /** @param {(line: string) => boolean} belongs */
  const take = (belongs) => {
    const from = at;
    while (at < lines.length && belongs(peek())) at++;
    return lines.slice(from, at);
  };
  const atTable = () => peek().includes("|") && TABLE_RULE.test(peek(1));
  while (at < lines.length) {
    const line = peek();
    const [, fence] = FENCE.exec(line) ?? [];
    const [, hashes, title = ""] = HEADING.exec(line) ?? [];
    if (!line.trim()) {
      at++;
    } else if (fence) {
      at++;
      made.push(node("pre", [node("code", [take((next) => !next.trim().startsWith(fence)).join("\n")])]));
      at++;
    } else if (hashes || RULE.test(line)) {
      made.push(hashes ? node(`h${Math.min(6, hashes.length + 2)}`, spans(title)) : node("hr", []));
      at++;
    } else if (QUOTE.test(line)) {
      made.push(node("blockquote", blocks(take((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, "")), depth + 1)));
    } else if (ITEM.test(line)) {
      made.push(list(take((next) => ITEM.test(next) || /^( {2}|\s*$)/.test(next)), depth));
    } else if (atTable()) {
      made.push(table(take((next) => next.includes("|"))));
    } else {
      at++;
      const rest = take((next) => next.trim() !== "" && !atTable() && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((opens) => opens.test(next)));
      made.push(node("p", spans([line].concat(rest).join("\n"))));
    }
  }
  return made;
}

/** @param {string[]} lines @param {number} depth */
function list(lines, depth) {
  const [, indent = "", marker = ""] = ITEM.exec(lines[0] ?? "") ?? [];
  /** @type {string[][]} */
  const items = [];
  let margin = 0;
  for (const line of lines) {
    const [opening, spaces = ""] = ITEM.exec(line) ?? [];
    if (opening && spaces.length <= indent.length + 1) items.push([line.slice(margin = opening.length)]);
    else items.at(-1)?.push(line.slice(Math.min(margin, line.length - line.trimStart().length)));
  }
  const first = parseInt(marker);
  const made = node(isNaN(first) ? "ul" : "ol", items.map((item) => node("li", blocks(item, depth + 1))));
  if (made instanceof HTMLOListElement) made.start = first;
  return made;
}

/** @param {string[]} lines */
function table(lines) {
  /** @param {string} line @param {string} tag */
  const row = (line, tag) => node("tr", line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => node(tag, spans(cell.trim()))));
  return node("table", [node("thead", [row(lines[0] ?? "", "th")]), node("tbody", lines.slice(2).map((line) => row(line, "td")))]);
}

/** @param {string} text @returns {(Node | string)[]} */
function spans(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  const made = [];
  let at = 0;
  for (const found of text.matchAll(SPAN)) {
    const { escaped, code, image, label, target, bare, strong, del, em } = found.groups ?? {};
    made.push(text.slice(at, found.index));
    at = found.index + found[0].length;
    if (escaped) made.push(escaped);
    else if (code) made.push(node("code", [code]));
    else if (target) made.push(link(target, image ? `image: ${label || target}` : label || target) ?? found[0]);
    else if (bare) made.push(link(bare, bare) ?? bare);
    else made.push(node(strong ? "strong" : del ? "del" : "em", spans(strong ?? del ?? em ?? "", depth + 1)));
  }
  made.push(text.slice(at));
  return made;
}

/** Only a web address becomes a link. @param {string} target @param {string} label */
function link(target, label) {
  if (!/^https?:\/\//i.test(target)) return null;
  return Object.assign(node("a", [label]), { href: target, title: target, target: "_blank", rel: "noopener noreferrer" });
}
