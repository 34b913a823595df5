// One run as the page knows it: its record, its status and its steps, kept up by the stream.

import { events, get, post } from "../api.js";
import { report, runPath } from "./parts.js";

/** @typedef {import("./types.js").Line} Line */
/** @typedef {import("./types.js").Step} Step */

const HIDDEN_REST = 20_000; // milliseconds

export class Feed {
  /** @type {import("./types.js").Status | undefined} */ status;
  /** @type {Map<number, Step>} */ steps = new Map();
  /** Hears each record before `at` moves past it. @type {(line: Line) => void} */ onLine = () => {};
  /** Each is called, at most once a frame, when anything has changed. @type {(() => void)[]} */ watchers = [];
  /** Hears of each change while the tab is hidden. */ onUnseen = () => {};
  /** How far the stream has come. */ at = 0;
  /** Why the stream is down, or "". */ trouble = "";
  #client = "";
  #frame = 0;
  /** The first step that has ended since the diffs were listed. */ #unlisted = Infinity;
  #listing = false;

  /** @param {import("./types.js").Run} run @param {AbortSignal} signal */
  constructor(run, signal) {
    this.run = run;
    this.signal = signal;
  }

  get state() {
    return this.status?.state ?? this.run.state;
  }

  get live() {
    return this.state === "running" || this.state === "stopping";
  }

  /** @param {string} role */
  colour(role) {
    const index = this.run.agents.findIndex((agent) => agent.role === role);
    return `var(--series-${index < 0 ? 6 : (index % 5) + 1})`;
  }

  /** @param {Step} step */
  secondsOf(step) {
    return step.seconds ?? (this.live ? Math.max(0, Date.now() / 1000 - step.at) : 0);
  }

  ordered() {
    return [...this.steps.values()].sort((a, b) => a.step - b.step);
  }

  /** @param {string} part @param {Record<string, string | number | undefined>} [query] */
  read(part, query) {
    return get(runPath(this.run.name, part), query, this.signal);
  }

  /** @param {string} path @param {object} [body] */
  direct(path, body) {
    return post(path, { run: this.run.name, client: this.#client, ...body });
  }

  /** @param {number} offset */
  follow(offset) {
    if (this.signal.aborted) return;
    this.at = offset;
    this.#connect();
    this.#outline(offset).catch(report);
  }

  /** A browser has six connections to a server for all its tabs, so a hidden one only looks in now and then. */
  #connect() {
    if (this.signal.aborted) return;
    const stream = events("held/stream", { run: this.run.name, after: String(this.at) });
    const restIfHidden = () => document.hidden && this.live && (close(), this.#rest());
    const clock = setInterval(() => this.live && (this.#changed(), restIfHidden()), 1000);
    const close = () => (stream.close(), clearInterval(clock), this.signal.removeEventListener("abort", close));
    this.signal.addEventListener("abort", close);
    /** @param {string} kind @param {(data: any) => void} take */
    const on = (kind, take) => stream.addEventListener(kind, ({ data }) => (take(data && JSON.parse(data)), this.#changed()));
    on("hello", ({ client }) => ((this.#client = client), (this.trouble = "")));
    on("standing", (status) => ((this.status = status), restIfHidden())); // at once, since a hidden tab's timers may be a minute late
    on("record", (/** @type {Line} */ line) => {
      this.onLine(line);
      this.#take(line);
      this.at = line.next;
    });
    on("error", () => {
      this.trouble = stream.readyState === EventSource.CLOSED ? "This page no longer follows the run. Open the address that hmz web printed." : "hmz web does not answer. Trying again…";
    });
    on("gone", ({ error = "" }) => {
      close();
      this.trouble = error;
      get(runPath(this.run.name), {}, this.signal).then((run) => ((this.run = run), this.#changed()), report);
    });
  }

  #rest() {
    const wake = () => (clearTimeout(timer), document.removeEventListener("visibilitychange", wake), this.#connect());
    const timer = setTimeout(wake, HIDDEN_REST);
    document.addEventListener("visibilitychange", wake);
  }

  /** @param {number} until */
  async #outline(until) {
    for (let after = 0, more = true; more && after < until; ) {
      /** @type {import("./types.js").Lines} */
      const page = await this.read("events", { after, outline: 1, limit: 1000 });
      for (const line of page.records) this.#take(line);
      ({ to: after, more } = page);
      this.#changed();
    }
  }

  /** The outline and the stream overlap, so an event may come twice, or before its step's first. @param {Line} line */
  #take({ offset, event: e }) {
    if (!e.step || e.whose) return;
    const step = this.steps.get(e.step) ?? { step: e.step, agent: e.agent, text: "", offset, at: e.at };
    if (e.kind === "begins" || e.kind === "runs") Object.assign(step, { text: e.text.slice(0, 200), offset, at: e.at });
    else if (e.kind === "result" || e.kind === "failed") Object.assign(step, { cost: e.cost, output: e.spent.output, failed: e.kind === "failed" });
    else if (e.kind === "ran") Object.assign(step, { seconds: e.seconds ?? 0, failed: Boolean(e.status || e.failure) });
    else if (e.kind !== "ends") return;
    else [step.seconds, this.#unlisted] = [e.seconds ?? 0, Math.min(this.#unlisted, e.step)];
    this.steps.set(e.step, step);
  }

  async #listDiffs() {
    const from = this.#unlisted;
    [this.#listing, this.#unlisted] = [true, Infinity];
    /** @type {import("./types.js").DiffSize[]} */
    const sizes = await this.read("diffs", { from }).finally(() => (this.#listing = false));
    for (const diff of sizes) Object.assign(this.steps.get(diff.step) ?? {}, { diff });
    this.#changed();
  }

  #changed() {
    // A hidden tab has no frames, but its title must tell of a question.
    if (document.hidden && !this.signal.aborted) this.onUnseen();
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.signal.aborted) return;
      if (this.#unlisted < Infinity && !this.#listing) this.#listDiffs().catch(report);
      for (const watch of this.watchers) watch();
    });
  }
}
