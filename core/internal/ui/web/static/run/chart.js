// The timeline's canvas: it draws rows of bars, and zooms, pans and picks among them.
// The arrows pick a bar, + and - zoom, Enter or a double click fills the width with a bar, and 0 shows all. Where the rows
// scroll, the wheel zooms only with ctrl.

import { h } from "../dom.js";
import { firstFrom, lanesOf } from "./lanes.js";

/** @typedef {import("./lanes.js").Slice} Slice */

const ROW = 26;
const AXIS = 28;
const SHORTEST = 1000; // microseconds across the whole width
const TICKS = [0.0002, 0.001, 0.005, 0.02, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

/** @param {number} seconds @param {number} tick */
function clock(seconds, tick) {
  const rest = (seconds % 60).toFixed(tick < 1 ? Math.ceil(-Math.log10(tick)) : 0);
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return [hours && `${hours}h`, minutes && `${minutes}m`, (Number(rest) || !seconds) && `${rest}s`].filter(Boolean).join(" ");
}

export class Chart {
  lanes = lanesOf([]);
  from = 0;
  span = 1;
  /** @type {{row: number, slice: Slice} | undefined} */
  picked;
  #canvas = h("canvas");
  #sizer = h("div", {}, this.#canvas);
  node = h("div", { class: "chart", tabindex: 0, role: "application", "aria-label": "Timeline. Arrows pick a bar, plus and minus zoom, Enter fills the width with it, and 0 shows all." }, this.#sizer);

  /** @param {(owner: string) => string} colour @param {() => void} onChange */
  constructor(colour, onChange) {
    this.colour = colour;
    this.onChange = onChange;
    const canvas = this.#canvas;
    let dragged = 0;
    canvas.onpointerdown = (event) => ((dragged = 0), canvas.setPointerCapture(event.pointerId));
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return void (canvas.title = this.#at(event)?.slice.name ?? "");
      dragged += Math.abs(event.movementX);
      this.view(this.from - event.movementX * this.#grain, this.span);
    };
    canvas.onclick = (event) => dragged < 4 && this.pick(this.#at(event));
    canvas.ondblclick = () => this.fill();
    canvas.addEventListener("wheel", (event) => {
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.view(this.from + event.deltaX * this.#grain, this.span);
      else if (event.ctrlKey || event.metaKey || this.node.scrollHeight <= this.node.clientHeight) this.zoom(1.003 ** event.deltaY, this.#time(event));
      else return;
      event.preventDefault();
    }, { passive: false });
    this.node.onkeydown = (event) => {
      /** @type {Record<string, () => void>} */
      const keys = {
        "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), 0: () => this.view(0, Infinity), Enter: () => this.fill(),
        ArrowLeft: () => this.#move(0, -1), ArrowRight: () => this.#move(0, 1), ArrowUp: () => this.#move(-1, 0), ArrowDown: () => this.#move(1, 0),
      };
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
    this.node.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  get #gutter() {
    return this.node.clientWidth < 600 ? 110 : 190;
  }

  /** Microseconds to a pixel. */
  get #grain() {
    return this.span / (this.node.clientWidth - this.#gutter - 12);
  }

  /** @param {MouseEvent} event */
  #time(event) {
    return this.from + (event.offsetX - this.#gutter) * this.#grain;
  }

  /** @param {MouseEvent} event */
  #at(event) {
    const row = Math.floor((event.offsetY + this.node.scrollTop - AXIS) / ROW);
    const [slices, time, slack] = [this.lanes.rows[row]?.slices ?? [], this.#time(event), 3 * this.#grain];
    const slice = slices[firstFrom(slices, time - slack)];
    return slice && slice.ts <= time + slack ? { row, slice } : undefined;
  }

  /** A view of the whole stays one as the run grows. @param {Chart["lanes"]} lanes */
  load(lanes) {
    const whole = this.span >= this.lanes.end - this.lanes.start;
    const was = this.picked?.slice;
    this.lanes = lanes;
    this.#sizer.style.height = `${AXIS + this.lanes.rows.length * ROW + 8}px`;
    this.picked = was && this.find((slice) => slice.ts === was.ts && slice.name === was.name && slice.cat === was.cat);
    this.view(this.from, whole ? Infinity : this.span);
  }

  /** @param {(slice: Slice) => boolean} fits */
  find(fits) {
    for (const [row, { slices }] of this.lanes.rows.entries()) {
      const slice = slices.find(fits);
      if (slice) return { row, slice };
    }
    return undefined;
  }

  /** @param {number} from @param {number} span */
  view(from, span) {
    const { start, end } = this.lanes;
    this.span = Math.min(Math.max(span, SHORTEST), end - start);
    this.from = Math.max(start, Math.min(from, end - this.span));
    this.draw();
    this.onChange();
  }

  /** @param {number} factor */
  zoom(factor, about = this.picked ? this.picked.slice.ts + this.picked.slice.dur / 2 : this.from + this.span / 2) {
    if (factor > 1 || this.span > SHORTEST) this.view(about - (about - this.from) * factor, this.span * factor);
  }

  fill() {
    if (this.picked) this.view(this.picked.slice.ts - this.picked.slice.dur / 20, this.picked.slice.dur * 1.1);
  }

  /** @param {Chart["picked"]} picked */
  pick(picked) {
    this.picked = picked;
    if (!picked) return this.view(this.from, this.span);
    const { node } = this;
    const { ts, dur } = picked.slice;
    node.scrollTop = Math.min(picked.row * ROW, Math.max(node.scrollTop, AXIS + (picked.row + 1) * ROW - node.clientHeight));
    this.view(ts + dur < this.from || ts > this.from + this.span ? ts - this.span / 2 : this.from, this.span);
  }

  /** @param {number} down @param {number} across */
  #move(down, across) {
    const row = this.picked ? this.picked.row + down : 0;
    const slices = this.lanes.rows[row]?.slices ?? [];
    const slice = slices[this.picked && across ? slices.indexOf(this.picked.slice) + across : Math.min(slices.length - 1, firstFrom(slices, this.picked?.slice.ts ?? this.from))];
    if (slice) this.pick({ row, slice });
  }

  draw() {
    const [canvas, { clientWidth: width, clientHeight: height, scrollTop }, gutter, grain] = [this.#canvas, this.node, this.#gutter, this.#grain];
    const pen = canvas.getContext("2d");
    if (!pen || !width) return;
    [canvas.width, canvas.height, canvas.style.height] = [width * devicePixelRatio, height * devicePixelRatio, `${height}px`];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    /** @type {Record<string, string>} */
    const inks = {};
    const ink = (/** @type {string} */ colour, alpha = 1) => ((pen.fillStyle = inks[colour] ??= ((canvas.style.color = colour), style.color)), (pen.globalAlpha = alpha));
    /** @param {string} text @param {number} x @param {number} y @param {number} room */
    const write = (text, x, y, room, weight = 400) => {
      pen.font = `${weight} 12px ${style.fontFamily}`;
      const fits = Math.floor((text.length * room) / pen.measureText(text).width);
      pen.fillText(fits >= text.length ? text : `${text.slice(0, Math.max(0, fits - 2))}…`, x, y + 17, room);
    };
    const tick = TICKS.find((seconds) => (seconds * 1e6) / grain > 90) ?? Math.ceil((grain * 90) / 86400e6) * 86400;
    for (let n = Math.ceil((this.from - this.lanes.start) / 1e6 / tick), x; (x = gutter + (this.lanes.start - this.from + n * tick * 1e6) / grain) < width; n++) {
      ink("var(--line)"), pen.fillRect(Math.round(x), 0, 1, height);
      ink("var(--muted)"), write(clock(n * tick, tick), x + 6, 0, 84);
    }
    pen.rect(0, AXIS - 1, width, height);
    pen.clip();
    this.lanes.rows.forEach(({ owner, group, label, slices }, row) => {
      const y = AXIS + row * ROW - scrollTop;
      if (y < 0 || y > height) return;
      if (group) ink("var(--line)"), pen.fillRect(0, y - 1, width, 1), ink("var(--text)"), write(label ? `${group} ${label}` : group, 10, y, gutter - 16, 600);
      else if (label) ink("var(--muted)"), write(label, 18, y, gutter - 24);
      let covered = 0;
      for (let i = firstFrom(slices, this.from); i < slices.length && slices[i].ts <= this.from + this.span; i++) {
        const slice = slices[i];
        const left = Math.max(gutter, gutter + (slice.ts - this.from) / grain);
        const right = Math.max(left + 2, Math.min(width, gutter + (slice.ts + slice.dur - this.from) / grain - 1));
        const picked = slice === this.picked?.slice;
        if (right < covered + 1 && !picked) continue;
        covered = right;
        const colour = slice.args.error || slice.args.status ? "var(--bad)" : slice.cat === "wait" ? "var(--warn)" : this.colour(slice.cat === "command" ? "" : slice.args.agent || owner);
        ink(colour, slice.cat === "turn" ? 0.38 : 0.2), pen.beginPath(), pen.roundRect(left, y + 2, right - left, ROW - 5, 3), pen.fill();
        ink(colour), pen.fillRect(left, y + 2, 2, ROW - 5);
        ink("var(--text)");
        if (picked) (pen.strokeStyle = pen.fillStyle), (pen.lineWidth = 1.5), pen.stroke();
        if (right - left > 34) write(slice.name, left + 7, y, right - left - 11);
      }
    });
  }
}
