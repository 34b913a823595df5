// Where the time went: the run's trace as a chart, the bar that is picked, and the longest ones.

import { save } from "../api.js";
import { badge, failure, fill, h } from "../dom.js";
import { cost, count, duration } from "../format.js";
import { Chart } from "./chart.js";
import { dotted, once, runPath, update } from "./parts.js";

const LONGEST = 7;

/** @param {import("./feed.js").Feed} feed @param {import("./types.js").Go} go @returns {import("./types.js").Panel} */
export function timeline(feed, go) {
  const [range, trouble] = [h("span", { class: "muted small range" }), h("div", { hidden: true })];
  const [picked, longest] = [h("section", { class: "card picked", "aria-live": "polite" }), h("div", { class: "steps" })];
  /** @type {string | undefined} */
  let described;
  const chart = new Chart((owner) => feed.colour(owner), () => {
    range.textContent = `${duration(chart.span / 1e6)} of ${duration((chart.lanes.end - chart.lanes.start) / 1e6)}`;
    const now = JSON.stringify(chart.picked ?? "");
    if (now !== described) fill(picked, ...describe(chart, go));
    described = now;
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.draw(), { signal: feed.signal });
  const node = h("div", { class: "timeline" },
    h("div", { class: "row" },
      h("button", { "aria-label": "Zoom out", onclick: () => chart.zoom(2) }, "−"), h("button", { "aria-label": "Zoom in", onclick: () => chart.zoom(0.5) }, "+"),
      h("button", { onclick: () => chart.view(0, Infinity) }, "Fit"), range, h("span", { class: "grow" }),
      h("button", { onclick: once(() => save(runPath(feed.run.name, "trace"))), title: "A Chrome trace, which Perfetto opens" }, "Save trace")),
    trouble, chart.node, h("div", { class: "beneath" }, picked, h("section", { class: "card" }, h("h2", {}, "Longest"), longest)));

  let [due, final] = [0, false];
  const load = async () => {
    const began = Date.now();
    [due, final, trouble.hidden] = [Infinity, !feed.live, true];
    try {
      chart.load((await feed.read("trace")).traceEvents);
    } catch (error) {
      trouble.hidden = false;
      return fill(trouble, failure(error, load));
    }
    // Tracing takes longer as the run grows, so it is given a tenth of the time at most.
    due = Date.now() + Math.max(1500, 10 * (Date.now() - began));
    const all = chart.lanes.rows.flatMap(({ owner, slices }, row) => slices.filter(({ cat, dur }) => dur > 1 && cat !== "step" && cat !== "call").map((slice) => ({ owner, row, slice })));
    update(longest, ...all.sort((a, b) => b.slice.dur - a.slice.dur).slice(0, LONGEST).map(({ owner, slice: { ts, cat, name, dur } }) =>
      h("button", { class: "quiet", "data-at": ts, style: { "--tone": feed.colour(owner) }, onclick: () => chart.pick(chart.find((slice) => slice.ts === ts && slice.cat === cat && slice.name === name)) },
        h("i", { class: "dot" }), h("span", { class: "clip grow" }, name), h("small", {}, dotted(`${owner} ${cat}`, duration(dur / 1e6))))));
    show();
  };
  const show = () => !node.hidden && !final && (Date.now() >= due || (!feed.live && due < Infinity)) && load();
  feed.watchers.push(show);
  return { node, show };
}

/** @param {Chart} chart @param {import("./types.js").Go} go */
function describe({ picked, lanes }, go) {
  if (!picked) return [h("h2", {}, "Pick a bar"), h("p", { class: "muted" }, "Click one, or use the arrow keys. Drag to pan. Scroll, or press + and −, to zoom. A double click or Enter fills the width with the bar.")];
  const { name, cat, ts, dur, args } = picked.slice;
  const { usage, step } = args;
  const texts = { Prompt: args.prompt, Input: args.input ?? args.argv?.join(" "), Text: args.text, Output: args.output };
  return [
    h("div", { class: "row" }, h("h2", { class: "clip grow" }, name), args.error && badge(args.error, "bad"), args.status ? badge(`exit ${args.status}`, "bad") : null, args.unfinished && badge("unfinished"),
      step ? h("button", { onclick: () => go("transcript", step) }, "Show in transcript") : null),
    h("p", { class: "muted small" }, dotted(`${lanes.rows[picked.row].owner} ${cat}`, `at ${duration((ts - lanes.start) / 1e6)}`, dur > 1 && `took ${duration(dur / 1e6)}`,
      usage && `${count(usage.output)} output tokens`, typeof usage?.cost === "number" && cost(usage.cost))),
    ...Object.entries(texts).map(([title, text]) => text && h("div", {}, h("small", { class: "muted" }, title), h("pre", { class: "output", tabindex: 0 }, text))),
  ];
}
