// A window on a run's events, which slides as it is scrolled and as the run goes on.

import { h } from "../dom.js";
import { entry } from "./entry.js";
import { report } from "./parts.js";

/** @typedef {import("./types.js").Line} Line */
/** @typedef {import("./types.js").Lines} Lines */
/** The last words of each step, by its number, and of each item, by its name. @typedef {Map<number | string | undefined, string>} LastSaid */

const PAGE = 200;
const WINDOW = 3 * PAGE;
/** How near an edge, in pixels, the next page is fetched. */
const REACH = 600;

export class Transcript {
  /** The role whose events are shown, or "" for all. */
  agent = "";
  /** All of that role's from #from to #to. @type {Line[]} */
  #lines = [];
  #from = 0;
  #to = 0;
  /** @type {Map<Line, {node: HTMLElement, stamp: string}>} */
  #drawn = new Map();
  #pinned = true;
  /** The feed's filter when the window was filled. */
  #filter = "";
  /** The offset of the event that a search led to. */
  #marked = -1;
  /** Counts the moves of the window, so that a late page is dropped. */
  #visit = 0;
  #loading = false;
  #scrolled = 0;
  #list = h("div", { class: "entries" });
  #scroller = h("div", { class: "scroller", tabindex: 0, role: "log", "aria-label": "Transcript", "aria-live": "off", onscroll: () => this.#onScroll() }, this.#list);
  #first = h("button", { onclick: () => this.jump(0) }, "↑ Start");
  #last = h("button", { onclick: () => this.jump() }, "↓ Latest");
  node = h("div", { class: "transcript" }, this.#scroller, h("div", { class: "jumps" }, this.#first, this.#last));

  /** @param {import("./feed.js").Feed} feed @param {import("./types.js").Go} go @param {Lines} latest */
  constructor(feed, go, latest) {
    this.feed = feed;
    this.go = go;
    [this.#lines, this.#from, this.#to] = [latest.records, latest.from, latest.to];
    this.#filter = JSON.stringify(feed.filter);
    feed.onLine = (line) => this.#hear(line);
    feed.watchers.push(() => this.paint());
    this.#scroller.addEventListener("keydown", (event) => {
      if (event.key !== "Home" && event.key !== "End") return;
      event.preventDefault();
      this.jump(event.key === "Home" ? 0 : undefined);
    });
    // What is being unfolded to be read must not be scrolled away.
    this.#list.addEventListener("click", ({ target }) => target instanceof Element && target.closest("details:not([open]), .quiet") && (this.#pinned = false));
    new ResizeObserver(() => this.paint()).observe(this.#scroller);
  }

  /** @param {import("./types.js").Place} place */
  async show({ step, offset }) {
    const { feed } = this;
    const listed = feed.listSteps();
    if (offset !== undefined) return this.#mark(offset);
    if (step) await listed;
    const found = feed.steps.get(step ?? 0);
    if (found) return this.jump(found.offset, found.agent === this.agent ? found.agent : "");
    return this.#filter === JSON.stringify(feed.filter) ? this.paint() : this.jump(undefined, "");
  }

  /** Goes to one event, and unfolds it. @param {number} offset */
  async #mark(offset) {
    this.#marked = offset;
    await this.jump(offset, "");
    if (this.#list.querySelector(".marked") === null && !this.feed.housekeeping) {
      this.feed.housekeeping = true;
      await this.jump(offset, "");
    }
    this.#list.querySelector(".marked details")?.setAttribute("open", "");
  }

  /** Moves the window to an offset, or else to the end. @param {number} [offset] */
  async jump(offset, agent = this.agent) {
    const visit = ++this.#visit;
    const { filter } = this.feed;
    /** @type {Lines | void} */
    const page = await this.feed.read("events", { after: offset, agent, limit: PAGE, ...filter }).catch(report);
    if (!page || visit !== this.#visit) return;
    this.#visit++;
    this.#filter = JSON.stringify(filter);
    [this.agent, this.#lines, this.#from, this.#to, this.#pinned] = [agent, page.records, page.from, page.to, offset === undefined];
    this.#scrolled = this.#scroller.scrollTop = 0;
    this.paint();
    this.feed.changed();
  }

  /** A line is taken only if it adjoins the window. Any other is fetched when it is scrolled to. @param {Line} line */
  #hear(line) {
    if (this.#to < this.feed.at || line.offset < this.#to || (!this.#pinned && this.#lines.length >= WINDOW)) return;
    this.#to = line.next;
    if (this.feed.shows(line.event) && (!this.agent || line.event.agent === this.agent)) this.#lines.push(line);
    this.#trim("from");
  }

  /** @param {"from" | "to"} side */
  #trim(side) {
    const extra = this.#lines.length - WINDOW;
    if (extra <= 0) return;
    if (side === "from") this.#from = this.#lines.splice(0, extra)[extra - 1].next;
    else this.#to = this.#lines.splice(WINDOW)[0].offset;
  }

  get #below() {
    return this.#scroller.scrollHeight - this.#scroller.scrollTop - this.#scroller.clientHeight;
  }

  #onScroll() {
    const top = this.#scroller.scrollTop;
    if (top === this.#scrolled || !this.#scroller.clientHeight) return;
    this.#pinned = (this.#pinned && top > this.#scrolled) || (this.#below < 8 && this.#to >= this.feed.at);
    this.#scrolled = top;
    this.#reach();
  }

  async #reach() {
    const behind = this.#to < this.feed.at;
    this.#first.hidden = this.#from === 0 && this.#scroller.scrollTop < REACH;
    this.#last.hidden = this.#pinned || (!behind && this.#below < 8);
    const later = behind && this.#below < REACH;
    if (this.#loading || !(later || (this.#from > 0 && this.#scroller.scrollTop < REACH))) return;
    const [visit, edge] = [this.#visit, later ? this.#to : this.#from];
    this.#loading = true;
    /** @type {Lines | void} */
    const page = await this.feed.read("events", { [later ? "after" : "before"]: edge, agent: this.agent, limit: PAGE, ...JSON.parse(this.#filter) }).catch(report);
    this.#loading = false;
    if (!page) return;
    if (visit === this.#visit && edge === (later ? this.#to : this.#from)) {
      if (later) [this.#lines, this.#to] = [this.#lines.concat(page.records), page.more ? page.to : Math.max(page.to, Math.min(edge + 1, this.feed.at))];
      else [this.#lines, this.#from] = [page.records.concat(this.#lines), page.more ? page.from : 0];
      this.#trim(later ? "from" : "to");
    }
    this.paint();
  }

  paint() {
    if (!this.#scroller.clientHeight) return;
    if (this.#scroller.scrollTop < this.#scrolled && this.#below >= 8) this.#pinned = false; // its event may be yet to come
    const anchor = this.#lines.map((line) => this.#drawn.get(line)?.node).find((node) => node && !node.hidden && node.offsetTop + node.offsetHeight > this.#scroller.scrollTop);
    const gap = (anchor?.offsetTop ?? 0) - this.#scroller.scrollTop;
    this.#draw();
    if (this.#pinned) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    else if (anchor?.isConnected && anchor.offsetTop - gap !== this.#scroller.scrollTop) this.#scroller.scrollTop = anchor.offsetTop - gap;
    this.#scrolled = this.#scroller.scrollTop;
    this.#reach();
  }

  /** Reports whether the page shows all that an event says already. @param {import("./types.js").RunEvent} e @param {LastSaid} lastSaid */
  #repeats(e, lastSaid) {
    switch (e.kind) {
      case "result":
        return e.text.trim() === (lastSaid.get(e.step) ?? "");
      case "asks": // an open question is on the desk
        return Boolean(e.question) && e.question === this.feed.question?.id;
      case "item-begins": // its first step shows that
        return true;
      case "item-ends": // an item that polls ends many times
        return `${e.work?.state} ${e.text}` === lastSaid.get(e.item);
      default:
        return false;
    }
  }

  #draw() {
    const old = this.#drawn;
    this.#drawn = new Map();
    /** @type {LastSaid} */
    const lastSaid = new Map();
    let speaker = "";
    for (const line of this.#lines) {
      const e = line.event;
      const stamp = e.kind === "ends" ? JSON.stringify(this.feed.steps.get(e.step ?? 0) ?? "") : e.kind === "ended" ? this.feed.run.state : "";
      const kept = old.get(line);
      const node = kept?.stamp === stamp ? kept.node : entry(line, this.feed, this.go);
      this.#drawn.set(line, { node, stamp });
      node.hidden = this.#repeats(e, lastSaid);
      if (node.classList.toggle("marked", line.offset === this.#marked)) node.hidden = false;
      if (e.kind === "text" && !e.whose) lastSaid.set(e.step, e.text.trim());
      if (e.kind === "item-ends") lastSaid.set(e.item, `${e.work?.state} ${e.text}`);
      if (node.hidden) continue;
      node.classList.toggle("opens", speaker !== `${e.item} ${e.agent} ${e.step}`);
      speaker = `${e.item} ${e.agent} ${e.step}`;
    }
    for (const [line, { node }] of old) if (this.#drawn.get(line)?.node !== node) node.remove();
    let next = this.#list.firstChild;
    for (const { node } of this.#drawn.values()) {
      if (node === next) next = node.nextSibling;
      else this.#list.insertBefore(node, next);
    }
  }
}
