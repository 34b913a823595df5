// Charts in SVG. They scale by percentages, so their text keeps its size at any width.

import { h, svg } from "./dom.js";

/** @typedef {{label: string, value: number, text: string, partial: boolean}} Point partial: some of it is unknown */

/** The least of 1, 2, 4, 6, 8 and 10 times a power of ten that reaches most, so that its half is round too. @param {number} most */
function ceiling(most) {
  if (most <= 0) return 2;
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/** @param {string} title @param {Point[]} points @param {(value: number) => string} format */
export function columns(title, points, format) {
  const [top, height, slot] = [ceiling(Math.max(...points.map((point) => point.value))), 170, 100 / points.length];
  const readout = h("p", { class: "readout muted small" });
  const ticks = [1, 0.5, 0];
  const bars = points.map(({ label, value, text, partial }, i) => {
    const tall = value > 0 ? Math.max(2, (value / top) * height) : 0;
    return svg("g", { onpointerenter: () => (readout.textContent = `${label}: ${text}`) },
      svg("rect", { class: "slot", x: `${i * slot}%`, width: `${slot}%`, height }),
      svg("rect", { class: "bar", x: `${(i + 0.15) * slot}%`, width: `${slot * 0.7}%`, y: height - tall, height: tall, rx: 2 }),
      partial && svg("circle", { class: "partial", cx: `${(i + 0.5) * slot}%`, cy: height - tall - 7, r: 3 }));
  });
  const labels = [0, points.length >> 1, points.length - 1].map((i, nth) =>
    svg("text", { x: ["0", `${(i + 0.5) * slot}%`, "100%"][nth], y: height + 18, "text-anchor": ["start", "middle", "end"][nth] }, points[i]?.label));
  return h("section", { class: "card stack" }, h("div", { class: "row" }, h("h2", { class: "grow" }, title), readout),
    h("div", { class: "columns" }, svg("svg", { width: "100%", height: height + 22, role: "img", "aria-label": `${title}; the table has the figures`, onpointerleave: () => (readout.textContent = "") },
      ticks.map((part) => [
        svg("line", { x1: 0, x2: "100%", y1: height * (1 - part), y2: height * (1 - part) }),
        svg("text", { x: -8, y: height * (1 - part) + 4, "text-anchor": "end" }, format(top * part))]),
      bars, labels)));
}

/** The largest few, as bars. @param {string} title @param {Point[]} points @param {string} colour */
export function ranking(title, points, colour) {
  const shown = points.toSorted((a, b) => b.value - a.value).slice(0, 8);
  const most = shown[0]?.value || 1;
  return h("section", { class: "card stack ranking", style: { "--bar": colour } }, h("h2", {}, title),
    shown.map(({ label, value, text }) => h("div", {},
      h("div", { class: "row small" }, h("span", { class: "grow clip", title: label }, label), h("span", { class: "number muted" }, text)),
      svg("svg", { width: "100%", height: 6, "aria-hidden": "true" },
        svg("rect", { class: "track", width: "100%", height: 6, rx: 3 }), svg("rect", { class: "bar", width: `${(value / most) * 100}%`, height: 6, rx: 3 })))),
    points.length > shown.length && h("p", { class: "muted small" }, `${points.length - shown.length} more in the table`));
}
