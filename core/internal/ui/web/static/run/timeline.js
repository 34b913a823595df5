// Where the time went: a page of the run's steps as a chart, the bar that is picked, and the longest ones.

import { save } from "../api.js";
import { badge, failure, fill, h } from "../dom.js";
import { cost, count, duration } from "../format.js";
import { Chart } from "./chart.js";
import { lanesOf, lanesOfSteps } from "./lanes.js";
import { dotted, once, runPath, update } from "./parts.js";

const LONGEST = 7;
const PAGE = 300;

/** @typedef {import("./feed.js").Feed} Feed */

/** The steps that the chart shows. It moves back a page at a time, and forward again by the same pages. */
class Pages {
  /** The offset that each page up to this one ends at. With none, this is the latest. @type {number[]} */
  ends = [];
  /** Where the page before ends, if there is one. @type {number | undefined} */
  earlier;

  /** A filter can leave a page empty although there is more. @param {Feed} feed */
  async read(feed) {
    let before = this.ends.at(-1);
    for (;;) {
      const { steps, from, more } = await feed.read("timeline", { before, limit: PAGE, ...feed.filter });
      if (steps?.length || !more) return { lanes: lanesOfSteps(steps ?? [], feed.live ? Date.now() / 1000 : undefined), earlier: more ? from : undefined };
      before = from;
    }
  }
}

/** @param {Feed} feed @param {import("./types.js").Go} go @returns {import("./types.js").Panel} */
export function timeline(feed, go) {
  const [range, trouble] = [h("span", { class: "muted small range" }), h("div", { hidden: true })];
  const [picked, longest] = [h("section", { class: "card picked", "aria-live": "polite" }), h("div", { class: "steps" })];
  /** @type {string | undefined} */
  let described;
  const chart = new Chart((owner) => feed.colour(owner), () => {
    range.textContent = chart.lanes.rows.length ? `${duration(chart.span / 1e6)} of ${duration((chart.lanes.end - chart.lanes.start) / 1e6)}` : "No turn or command yet";
    const now = JSON.stringify(chart.picked ?? "");
    if (now !== described) fill(picked, ...describe(chart, go));
    described = now;
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.draw(), { signal: feed.signal });

  const pages = new Pages();
  let [due, final, visit, traced, filter] = [0, false, 0, false, ""];
  /** Shows other steps, at their full width. @param {() => unknown} change */
  const turn = (change) => {
    change();
    chart.view(0, Infinity);
    return load();
  };
  const earlier = h("button", { onclick: once(async () => turn(() => pages.earlier !== undefined && pages.ends.push(pages.earlier))) }, "← Earlier");
  const later = h("button", { onclick: once(async () => turn(() => pages.ends.pop())) }, "Later →");
  const trace = h("button", { title: "Reads the whole trace, which takes a while in a long run", onclick: () => turn(() => (traced = !traced)) }, "Model calls and tools");
  const node = h("div", { class: "timeline" },
    h("div", { class: "row" },
      h("button", { "aria-label": "Zoom out", onclick: () => chart.zoom(2) }, "−"), h("button", { "aria-label": "Zoom in", onclick: () => chart.zoom(0.5) }, "+"),
      h("button", { onclick: () => chart.view(0, Infinity) }, "Fit"), range, h("span", { class: "grow" }), earlier, later, trace,
      h("button", { class: "roomy", onclick: once(() => save(runPath(feed.run.name, "trace"))), title: "A Chrome trace, which Perfetto opens" }, "Save trace")),
    trouble, chart.node, h("div", { class: "beneath" }, picked, h("section", { class: "card" }, h("h2", {}, "Longest"), longest)));
  const drawButtons = () => {
    earlier.disabled = pages.earlier === undefined;
    later.disabled = pages.ends.length === 0;
    earlier.hidden = later.hidden = traced || (earlier.disabled && later.disabled);
    trace.ariaPressed = String(traced);
    trace.hidden = Boolean(feed.item);
  };

  const load = async () => {
    const [began, mine] = [Date.now(), ++visit];
    [due, final, trouble.hidden] = [Infinity, !feed.live, true];
    drawButtons();
    try {
      const page = traced ? { lanes: lanesOf((await feed.read("trace")).traceEvents), earlier: undefined } : await pages.read(feed);
      if (mine !== visit) return;
      pages.earlier = page.earlier;
      chart.load(page.lanes);
    } catch (error) {
      trouble.hidden = false;
      return fill(trouble, failure(error, load));
    }
    // Tracing takes longer as the run grows, so it is given a tenth of the time at most.
    due = Date.now() + Math.max(1500, 10 * (Date.now() - began));
    drawButtons();
    update(longest, ...longestOf(chart, feed));
    refresh();
  };
  const refresh = () => !node.hidden && !final && (Date.now() >= due || (!feed.live && due < Infinity)) && load();
  feed.watchers.push(refresh);
  const show = () => {
    if (filter === JSON.stringify(feed.filter)) return refresh();
    filter = JSON.stringify(feed.filter);
    traced = false;
    return turn(() => (pages.ends = []));
  };
  return { node, show };
}

/** @param {Chart} chart @param {Feed} feed */
function longestOf(chart, feed) {
  const all = chart.lanes.rows.flatMap(({ owner, slices }) => slices.filter(({ cat, dur }) => dur > 1 && cat !== "step" && cat !== "call").map((slice) => ({ owner, slice })));
  return all.sort((a, b) => b.slice.dur - a.slice.dur).slice(0, LONGEST).map(({ owner, slice: { ts, cat, name, dur, args } }) =>
    h("button", { class: "quiet", "data-at": ts, style: { "--tone": feed.colour(args.agent ?? owner) }, onclick: () => chart.pick(chart.find((slice) => slice.ts === ts && slice.cat === cat && slice.name === name)) },
      h("i", { class: "dot" }), h("span", { class: "clip grow" }, args.item && h("b", {}, args.item, " "), name), h("small", {}, dotted(cat, duration(dur / 1e6)))));
}

/** @param {Chart} chart @param {import("./types.js").Go} go */
function describe({ picked, lanes }, go) {
  if (!picked) return [h("h2", {}, "Pick a bar"), h("p", { class: "muted" }, "Click one, or use the arrow keys. Drag to pan. Scroll, or press + and −, to zoom. A double click or Enter fills the width with the bar.")];
  const { name, cat, ts, dur, args } = picked.slice;
  const { usage, step, offset } = args;
  const texts = { Prompt: args.prompt, Input: args.input ?? args.argv?.join(" "), Text: args.text, Output: args.output };
  return [
    h("div", { class: "row" }, h("h2", { class: "clip grow" }, args.item || name), args.error && badge(args.error, "bad"), args.status ? badge(`exit ${args.status}`, "bad") : null, args.unfinished && badge("unfinished"),
      step ? h("button", { onclick: () => go("transcript", { step, offset }) }, "Show in transcript") : null),
    h("p", { class: "muted small" }, dotted(`${args.agent ?? lanes.rows[picked.row].owner} ${cat}`, `at ${duration((ts - lanes.start) / 1e6)}`, dur > 1 && `took ${duration(dur / 1e6)}`,
      usage?.output !== undefined && `${count(usage.output)} output tokens`, typeof usage?.cost === "number" && cost(usage.cost))),
    ...Object.entries(texts).map(([title, text]) => text && h("div", {}, h("small", { class: "muted" }, title), h("pre", { class: "output", tabindex: 0 }, text))),
  ];
}
