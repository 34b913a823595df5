// One run as the page knows it: its record, its status and its steps, kept up by the stream.

import { get, post, socket } from "../api.js";
import { report, runPath } from "./parts.js";

/** @typedef {import("./types.js").Line} Line */
/** @typedef {import("./types.js").Step} Step */

// In milliseconds.
const RETRY = 1000;
const PATIENCE = 15_000;

export class Feed {
  /** @type {import("./types.js").Status | undefined} */ status;
  /** It is whole only some time after listSteps. @type {Map<number, Step>} */ steps = new Map();
  /** Hears each record before `at` moves past it. @type {(line: Line) => void} */ onLine = () => {};
  /** Each is called, at most once a frame, when anything has changed. @type {(() => void)[]} */ watchers = [];
  /** Hears of each change while the tab is hidden. */ onUnseen = () => {};
  /** How far the stream has come. */ at = 0;
  /** Why the stream is down, or "". */ trouble = "";
  /** The item that is followed alone, or "". */ item = "";
  /** Whether housekeeping commands are shown. */ housekeeping = false;
  /** Counts the steps that have ended since the page was opened. */ endings = 0;
  #client = "";
  #frame = 0;
  /** The first step that has ended since the diffs were listed. */ #unlisted = Infinity;
  #listing = false;
  /** @type {Promise<void> | undefined} */ #outlined;

  /** @param {import("./types.js").WholeRun} run @param {import("./types.js").Board} board @param {AbortSignal} signal */
  constructor(run, board, signal) {
    this.run = run;
    this.board = board;
    this.signal = signal;
  }

  get live() {
    return this.run.state === "running" && ["running", "stopping"].includes(this.status?.state ?? "running");
  }

  /** The one word for how the run stands. */
  get standing() {
    const { status, run } = this;
    if (!status || run.state !== "running") return run.standing;
    const rests = Boolean(status.resting?.length) && !status.sessions?.some((session) => session.since);
    return status.state === "running" && (this.question || status.starts_at || rests) ? "waiting" : status.state;
  }

  get question() {
    return this.live ? this.status?.questions?.[0] : undefined;
  }

  get items() {
    return this.board.items ?? [];
  }

  /** The query for what the page is narrowed to. */
  get filter() {
    return { item: this.item, housekeeping: this.housekeeping ? "" : 0 };
  }

  /** Applies the filter as the server does. @param {{item?: string, housekeeping?: boolean}} part an event or a step */
  shows({ item = "", housekeeping }) {
    return (this.housekeeping || !housekeeping) && (!this.item || item === this.item || item.startsWith(`${this.item} / `));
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

  /** @param {string} path @param {object} [body] @param {AbortSignal} [signal] */
  direct(path, body, signal) {
    return post(path, { run: this.run.name, client: this.#client, ...body }, signal);
  }

  /** Is direct for what a run confirms at once, so that silence is an error. @param {string} path @param {object} [body] */
  async order(path, body) {
    const late = AbortSignal.timeout(PATIENCE);
    try {
      return await this.direct(path, body, late);
    } catch (error) {
      throw late.aborted ? new Error(`the run did not confirm it within ${PATIENCE / 1000} s; see whether it arrived before you try again`) : error;
    }
  }

  /** Reads the run's record and its board again. */
  async refresh() {
    [this.run, this.board] = await Promise.all([get(runPath(this.run.name), {}, this.signal), this.read("board")]);
    this.changed();
  }

  /** @param {number} offset */
  follow(offset) {
    this.at = offset;
    const clock = setInterval(() => this.live && this.changed(), 1000);
    this.signal.addEventListener("abort", () => clearInterval(clock));
    this.#connect();
  }

  /** Fills steps. That reads the whole run, so it waits until a view needs them. */
  listSteps() {
    return (this.#outlined ??= this.#outline(this.at).catch((error) => {
      this.#outlined = undefined;
      report(error);
    }));
  }

  #connect() {
    if (this.signal.aborted) return;
    const stream = socket();
    const close = () => {
      stream.onclose = null;
      stream.close();
      this.signal.removeEventListener("abort", close);
    };
    this.signal.addEventListener("abort", close);
    stream.onopen = () => stream.send(JSON.stringify({ watch: this.run.name, after: this.at }));
    stream.onmessage = (message) => {
      const { event, data } = JSON.parse(message.data);
      if (event === "gone") close();
      this.#hear(event, data);
      this.changed();
    };
    stream.onclose = async () => {
      close();
      // A socket does not tell why it failed, and a request does.
      const refusal = await get(runPath(this.run.name), {}, this.signal).then(() => "", (error) => error.message);
      this.trouble = refusal && `This page no longer follows the run: ${refusal}`;
      this.changed();
      setTimeout(() => this.#connect(), RETRY);
    };
  }

  /** @param {string} event @param {any} data */
  #hear(event, data) {
    switch (event) {
      case "hello":
        this.#client = data.client;
        this.trouble = "";
        break;
      case "standing":
        this.status = data;
        if (this.live) this.board = data.board;
        break;
      case "record":
        this.onLine(data);
        this.#take(data);
        this.at = data.next;
        if (["ends", "ran"].includes(data.event.kind)) this.endings++;
        break;
      case "gone":
        this.trouble = data.error ?? "";
        if (this.run.state === "running") this.refresh().catch(report);
    }
  }

  /** @param {number} until */
  async #outline(until) {
    for (let after = 0, more = true; more && after < until; ) {
      /** @type {import("./types.js").Lines} */
      const page = await this.read("events", { after, outline: 1, limit: 1000 });
      for (const line of page.records) this.#take(line);
      ({ to: after, more } = page);
      this.changed();
    }
  }

  /** The outline and the stream overlap, so an event may come twice, or before its step's first. @param {Line} line */
  #take({ offset, event: e }) {
    if (!e.step || e.whose) return;
    const step = this.steps.get(e.step) ?? { step: e.step, agent: e.agent, text: "", offset, at: e.at, item: e.item, housekeeping: e.housekeeping };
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
    this.changed();
  }

  /** Has every view drawn again. */
  changed() {
    // A hidden tab has no frames, but its title must tell of a question.
    if (document.hidden && !this.signal.aborted) this.onUnseen();
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.signal.aborted) return;
      if (this.#outlined && this.#unlisted < Infinity && !this.#listing) this.#listDiffs().catch(report);
      for (const watch of this.watchers) watch();
    });
  }
}
