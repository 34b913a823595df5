// Turns a Chrome trace into rows of bars.

/**
 * @typedef {{name?: string, agent?: string, step?: number, status?: number, error?: string, unfinished?: boolean, prompt?: string, input?: string, output?: string, text?: string,
 *   argv?: string[], usage?: {output: number, cost: number | null}}} Facts
 */
/** @typedef {{ph: string, pid: number, tid: number, cat: string, name: string, ts: number, dur: number, args: Facts}} Slice */
/** Its slices are in order and never overlap. @typedef {{owner: string, group: string, label: string, slices: Slice[]}} Row */

/** These only hold other slices. */
const FRAMES = ["flow", "branch", "session"];

/** @param {Slice[]} events */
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
