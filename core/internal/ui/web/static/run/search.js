// What a search finds in transcripts: those of one run, or of all.

import { get } from "../api.js";
import { failure, fill, h } from "../dom.js";
import { ago } from "../format.js";
import { dotted, firstLine, runPath } from "./parts.js";

const PAGE = 20;
const SHORTEST = 2;
/** How long typing must pause, in milliseconds. */
const PAUSE = 200;

/** @param {import("./types.js").Hit} hit @param {boolean} namesRun */
function hitView(hit, namesRun) {
  return h("a", { class: "hit", href: `#/${runPath(hit.run, "transcript")}?at=${hit.offset}` },
    h("small", { class: "clip" }, dotted(namesRun && (firstLine(hit.task) || hit.flow), hit.item, hit.agent, ago(typeof hit.at === "number" ? hit.at * 1000 : hit.at))),
    h("span", {}, hit.before, h("mark", {}, hit.match), hit.after));
}

/** @param {string} route @param {AbortSignal} signal */
export function hits(route, signal) {
  const [list, foot] = [h("div"), h("div", { class: "hits-foot muted" })];
  let searching = new AbortController();
  let timer = 0;
  const seen = new Set();

  /** A turn's answer repeats its last message, and one hit is enough for both. @param {import("./types.js").Hit} hit */
  const add = (hit) => {
    const key = JSON.stringify([hit.run, hit.step || hit.offset, hit.before, hit.match, hit.after]);
    if (!seen.has(key)) list.append(hitView(hit, route === "search"));
    seen.add(key);
  };

  /** A page can be empty although there is more to search. @param {Record<string, string>} query @param {string} cursor @param {AbortSignal} mine */
  const page = async (query, cursor, mine) => {
    fill(foot, "Searching…");
    const wanted = list.children.length + PAGE;
    try {
      do {
        const found = await get(route, { ...query, cursor, limit: PAGE }, mine);
        for (const hit of found.hits ?? []) add(hit);
        cursor = found.cursor;
      } while (cursor && list.children.length < wanted);
    } catch (error) {
      if (!mine.aborted) fill(foot, failure(error, () => page(query, cursor, mine)));
      return;
    }
    const none = query.item ? `Only the item “${query.item}” was searched, and it does not have these words.` : "No transcript has these words.";
    fill(foot, cursor ? h("button", { onclick: () => page(query, cursor, mine) }, "Find more") : list.children.length === 0 && none);
  };
  return {
    node: h("div", { class: "card flush hits" }, list, foot),
    /** @param {{q: string} & Record<string, string>} query */
    search(query) {
      searching.abort();
      searching = new AbortController();
      const mine = AbortSignal.any([signal, searching.signal]);
      const short = query.q.trim().length < SHORTEST;
      clearTimeout(timer);
      fill(list);
      seen.clear();
      fill(foot, short ? "Type two letters or more." : "Searching…");
      if (!short) timer = setTimeout(() => page(query, "", mine), PAUSE);
    },
  };
}
