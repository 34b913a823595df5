// Turns a page of steps, or a Chrome trace, into rows of bars.

import { firstLine } from "./parts.js";

/**
 * @typedef {{name?: string, agent?: string, step?: number, status?: number, error?: string, unfinished?: boolean, prompt?: string, input?: string, output?: string, text?: string,
 *   argv?: string[], item?: string, offset?: number, usage?: {output?: number, cost: number | null}}} Facts
 */
/** @typedef {{cat: string, name: string, ts: number, dur: number, args: Facts}} Slice */
/** @typedef {Slice & {ph: string, pid: number, tid: number}} TraceEvent */
/** Its slices are in order and never overlap. @typedef {{owner: string, group: string, label: string, slices: Slice[]}} Row */

/** These only hold other slices. */
const FRAMES = ["flow", "branch", "session"];

/** Each item has a row, or several if its steps overlap. @param {import("./types.js").TimedStep[]} steps @param {number | undefined} now in seconds, if the run is live */
export function lanesOfSteps(steps, now) {
  const last = Math.max(...steps.map((step) => step.ended || step.began));
  /** @type {Map<string, Row[]>} */
  const groups = new Map();
  let [start, end] = [Infinity, 1];
  for (const step of steps.toSorted((a, b) => a.began - b.began)) {
    const { item, agent, text, offset } = step;
    const ts = Math.round(step.began * 1e6);
    const dur = Math.max(1, Math.round((step.ended || (now ?? last)) * 1e6) - ts);
    const said = agent ? { prompt: text, usage: { cost: step.cost } } : { input: text };
    const args = { ...said, item, agent, offset, step: step.step, unfinished: !step.ended, error: step.failed ? "failed" : "" };
    const group = item || agent || "commands";
    const rows = groups.get(group) ?? [];
    groups.set(group, rows);
    let row = rows.find(({ slices }) => slices[slices.length - 1].ts + slices[slices.length - 1].dur <= ts);
    if (!row) rows.push((row = { owner: agent, group: rows.length ? "" : group, label: "", slices: [] }));
    row.slices.push({ cat: step.kind, name: agent ? `${agent}: ${firstLine(text)}` : `$ ${firstLine(text)}`, ts, dur, args });
    [start, end] = [Math.min(start, ts), Math.max(end, ts + dur)];
  }
  return { rows: [...groups.values()].flat(), start: steps.length ? start : 0, end };
}

/** @param {TraceEvent[]} events */
export function lanesOf(events) {
  /** @type {Map<number, string>} */
  const processes = new Map();
  /** @type {Map<string, {pid: number, name: string, open: Slice[], levels: Slice[][]}>} */
  const tracks = new Map();
  let [start, end] = [Infinity, -Infinity];
  for (const e of events) {
    const key = `${e.pid} ${e.tid}`;
    if (e.ph === "M" && e.name === "process_name") processes.set(e.pid, e.args.name ?? "");
    if (e.ph === "M" && e.name === "thread_name") tracks.set(key, { pid: e.pid, name: e.args.name ?? "", open: [], levels: [] });
    const track = tracks.get(key);
    if (e.ph !== "X" || !track) continue;
    [start, end] = [Math.min(start, e.ts), Math.max(end, e.ts + e.dur)];
    if (FRAMES.includes(e.cat)) continue;
    const { open, levels } = track;
    while (open.length && open[open.length - 1].ts + open[open.length - 1].dur <= e.ts) open.pop();
    (levels[open.length] ??= []).push(e);
    open.push(e);
  }
  /** @type {Row[]} */
  const rows = [];
  let last = 0;
  for (const { pid, name, levels } of tracks.values()) {
    const [owner = ""] = (processes.get(pid) ?? "").split(" · ");
    levels.forEach((slices, depth) => {
      rows.push({ owner, group: pid === last ? "" : owner, label: depth > 0 || /^main$| ~\d+$/.test(name) ? "" : name.replace(/^main /, `${owner} `), slices });
      last = pid;
    });
  }
  return rows.length ? { rows, start, end } : { rows, start: 0, end: 1 };
}

/** The index of the first slice that ends at or after a time. @param {Slice[]} slices @param {number} time */
export function firstFrom(slices, time) {
  let [low, high] = [0, slices.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (slices[middle].ts + slices[middle].dur < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
