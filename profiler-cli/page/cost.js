// The cost chart. Every point is a span of the timeline, so every point can be opened.

import { keepPainted, linearTicks, logTicks, write } from "./canvas.js";
import { byId, hideTip, make, onKeys, showTip, swatch } from "./dom.js";
import { counted, describe, duration } from "./format.js";
import { beganAt, callsOf, data, scopeOfName, shortName, spans } from "./model.js";
/** @import { Surface } from "./canvas.js" */
/** @import { Series } from "./data.js" */
/** @import { Span } from "./model.js" */

/** @typedef {{ at: number, ns: number, span: Span, series: Series }} Point */
/** @typedef {{ series: Series, points: Point[], shown: boolean }} Line */

const PLOT = { left: 62, right: 14, top: 12, bottom: 38 };
/** How near a click must be to a point, in pixels. */
const REACH = 24;
const SPIKES_LISTED = 5;

/**
 * @param {Span} span
 * @returns {number} Where it stands along the chart. A call that began before the window stands at its edge.
 */
function placeOf(span) {
  return data.timed ? Math.max(data.from, beganAt(span)) : (span.extra.number ?? 0);
}

/**
 * @param {Series} series
 * @param {Span[]} members
 * @returns {Line}
 */
function lineOf(series, members) {
  const calls = members.filter((span) => callsOf(span) > 0).sort((a, b) => placeOf(a) - placeOf(b));
  const points = calls.flatMap((span) => {
    const { fold } = span.extra;
    const at = placeOf(span);
    return (fold ? [fold.max, fold.min] : [span.busy]).map((ns) => ({ at, ns, span, series }));
  });
  return { series, points, shown: true };
}

export class CostChart {
  canvas = byId("cost-chart");
  /** @type {Line[]} */
  lines = [];
  logScale = data.logScale;
  /** @type {[number, number] | undefined} */
  zoom;
  /** @type {{ x: number, y: number, point: Point }[]} */
  drawn = [];
  /** @type {Point | undefined} */
  cursor;
  /** @type {Span | undefined} */
  selected;
  /** @type {[number, number] | undefined} The pixels being dragged over. */
  brush;
  repaint = keepPainted(this.canvas, (surface) => this.paint(surface));

  /** @param {(span: Span) => void} open */
  constructor(open) {
    this.open = open;
    byId("cost-frames").onclick = () => {
      this.showFrames();
      this.canvas.focus();
    };
    byId("cost-log").onclick = () => {
      this.logScale = !this.logScale;
      this.repaint();
    };
    this.followPointer();
    onKeys(this.canvas, {
      ArrowLeft: () => this.step("at", -1),
      ArrowRight: () => this.step("at", 1),
      ArrowUp: () => this.step("ns", 1),
      ArrowDown: () => this.step("ns", -1),
      Enter: () => this.cursor && open(this.cursor.span),
      0: () => this.zoomTo(undefined),
    });
    this.showFrames();
  }

  showFrames() {
    const members = (/** @type {number} */ index) => spans.filter((span) => span.series === index);
    this.logScale = data.logScale;
    this.show(
      data.series.map((series, index) => lineOf(series, members(index))),
      false,
    );
  }

  /** @param {number} name */
  showScope(name) {
    const { count = 0, median = 0 } = scopeOfName.get(name) ?? {};
    const series = { label: shortName(name), colour: data.names[name].colour, count, median };
    this.logScale = false;
    this.show(
      [
        lineOf(
          series,
          spans.filter((span) => span.name === name),
        ),
      ],
      true,
    );
  }

  /**
   * @param {Line[]} lines
   * @param {boolean} isScope
   */
  show(lines, isScope) {
    this.lines = lines;
    byId("cost-frames").hidden = !isScope;
    const calls = lines.reduce((sum, line) => sum + line.series.count, 0);
    const drawn = lines.flatMap((line) => line.points).filter((point) => point.span.kind === "call").length;
    const rest = drawn < calls ? `; ${counted(calls - drawn)} folded or thinned, their extremes kept` : "";
    byId("cost-about").textContent = `Duration of ${counted(calls, "call")}${rest}`;
    const entries = lines.map((line) => {
      const entry = make(
        "button",
        { ariaPressed: "true", title: line.series.label },
        swatch(line.series.colour),
        line.series.label,
      );
      entry.onclick = () => {
        line.shown = !line.shown;
        entry.ariaPressed = String(line.shown);
        this.zoomTo(this.zoom);
      };
      return entry;
    });
    byId("cost-legend").replaceChildren(...entries);
    this.zoomTo(undefined);
  }

  /** @param {[number, number] | undefined} zoom */
  zoomTo(zoom) {
    this.zoom = zoom;
    this.pointAt(undefined);
    const buttons = this.spikes().map(({ span, ns, series }) =>
      make("button", { onclick: () => this.open(span), title: series.label }, swatch(series.colour), duration(ns)),
    );
    const reset = make("button", { onclick: () => this.zoomTo(undefined), hidden: !zoom }, "Reset zoom");
    byId("cost-spikes").replaceChildren(
      make("span", { className: "quiet" }, "Furthest above their median"),
      ...buttons,
      reset,
    );
    this.repaint();
  }

  /** @returns {Point[]} The points in view that exceed their median by most. */
  spikes() {
    const excess = (/** @type {Point} */ point) => point.ns - point.series.median;
    const points = this.inView().flat();
    return points.sort((a, b) => excess(b) - excess(a) || b.ns - a.ns).slice(0, SPIKES_LISTED);
  }

  /** @returns {[number, number]} */
  range() {
    const longest = Math.max(2, ...this.lines.map((line) => line.series.count));
    return this.zoom ?? (data.timed ? [data.from, data.to] : [1, longest]);
  }

  /** @returns {Point[][]} */
  inView() {
    const [from, to] = this.range();
    const shown = this.lines.filter((line) => line.shown);
    return shown.map((line) => line.points.filter(({ at }) => at >= from && at <= to));
  }

  /** @param {Span} span */
  mark(span) {
    this.selected = span;
    this.repaint();
  }

  /**
   * Moves the keyboard's cursor. It starts on the highest point.
   * @param {"at" | "ns"} order
   * @param {number} by
   */
  step(order, by) {
    const key = this.cursor ? order : "ns";
    const sorted = [...this.drawn].sort((a, b) => a.point[key] - b.point[key]);
    const index = sorted.findIndex(({ point }) => point === this.cursor);
    const next = index < 0 ? sorted.at(-1) : (sorted[index + by] ?? sorted[index]);
    if (next) this.pointAt(next);
  }

  /** @param {{ x: number, y: number, point: Point } | undefined} place */
  pointAt(place) {
    const ring = byId("cost-cursor");
    ring.hidden = !place;
    this.cursor = place?.point;
    this.canvas.style.cursor = place ? "pointer" : "";
    if (!place) return hideTip();
    ring.style.left = `${this.canvas.offsetLeft + place.x}px`;
    ring.style.top = `${this.canvas.offsetTop + place.y}px`;
    const { left, top } = this.canvas.getBoundingClientRect();
    const { span, series } = place.point;
    const frame = series.label === shortName(span.name) ? [] : [series.label];
    showTip([...frame, ...describe(span)], left + place.x, top + place.y);
  }

  /**
   * @param {PointerEvent} event
   * @returns {{ x: number, y: number, point: Point } | undefined}
   */
  nearest({ offsetX, offsetY }) {
    let [best, least] = [-1, REACH];
    this.drawn.forEach(({ x, y }, index) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [best, least] = [index, distance];
    });
    return this.drawn[best];
  }

  followPointer() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.brush = [event.offsetX, event.offsetX];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!this.brush) return this.pointAt(this.nearest(event));
      this.brush[1] = event.offsetX;
      this.repaint();
    };
    canvas.onpointerleave = () => this.pointAt(undefined);
    canvas.onpointercancel = () => (this.brush = undefined);
    canvas.onpointerup = (event) => {
      if (!this.brush) return;
      const [left, right] = this.brush.sort((a, b) => a - b);
      this.brush = undefined;
      const [from, to] = this.range();
      const perPixel = (to - from) / (canvas.clientWidth - PLOT.left - PLOT.right);
      const at = (/** @type {number} */ x) => from + (x - PLOT.left) * perPixel;
      if (right - left > 6) return this.zoomTo([at(left), Math.max(at(right), at(left) + 2)]);
      const place = this.nearest(event);
      if (place) this.open(place.point.span);
    };
  }

  /** @param {Surface} surface */
  paint(surface) {
    const { pen, width, height, theme } = surface;
    byId("cost-log").ariaPressed = String(this.logScale);
    const lines = this.inView();
    const all = lines.flat();
    const highest = all.reduce((most, { ns }) => Math.max(most, ns), 1);
    const lowest = Math.max(
      1,
      all.reduce((least, { ns }) => Math.min(least, ns), highest),
    );
    const [low, high] = this.logScale ? [lowest / 1.3, highest * 1.3] : [0, highest * 1.05];
    const [from, to] = this.range();
    const [right, bottom] = [width - PLOT.right, height - PLOT.bottom];
    const xOf = (/** @type {number} */ at) => PLOT.left + ((at - from) / (to - from || 1)) * (right - PLOT.left);
    const share = (/** @type {number} */ ns) =>
      this.logScale ? Math.log(Math.max(ns, 1) / low) / Math.log(high / low) : ns / high;
    const yOf = (/** @type {number} */ ns) => bottom - share(ns) * (bottom - PLOT.top);

    for (const [ns, label] of this.logScale ? logTicks(low, high, 7) : linearTicks(low, high, 8)) {
      pen.fillStyle = theme.line;
      pen.fillRect(PLOT.left, Math.round(yOf(ns)), right - PLOT.left, 1);
      write(surface, label, PLOT.left - 8, yOf(ns), "right");
    }
    for (const [at, label] of linearTicks(from, to, width / 110, !data.timed)) {
      write(surface, label, xOf(at), bottom + 14, "center");
      pen.fillRect(Math.round(xOf(at)), bottom, 1, 4);
    }
    pen.fillRect(PLOT.left, bottom, right - PLOT.left, 1);
    const axis = data.timed ? "Time into the log" : "Call number (the log has no start times)";
    write(surface, axis, (PLOT.left + right) / 2, height - 7, "center");

    const placed = lines.map((points) =>
      outline(points.map((point) => ({ x: xOf(point.at), y: yOf(point.ns), point }))),
    );
    placed.forEach((places) => paintLine(pen, places));
    this.drawn = placed.flat();
    for (const point of all) {
      if (point.span !== this.selected) continue;
      pen.strokeStyle = theme.text;
      pen.lineWidth = 1.5;
      pen.beginPath();
      pen.arc(xOf(point.at), yOf(point.ns), 6, 0, 2 * Math.PI);
      pen.stroke();
    }
    if (this.brush) {
      pen.globalAlpha = 0.15;
      pen.fillStyle = theme.accent;
      pen.fillRect(this.brush[0], PLOT.top, this.brush[1] - this.brush[0], bottom - PLOT.top);
    }
  }
}

/**
 * Leaves the highest of the points that fall on the same few pixels.
 * @param {{ x: number, y: number, point: Point }[]} places In the order of time.
 * @returns {{ x: number, y: number, point: Point }[]}
 */
function outline(places) {
  /** @type {Map<number, { x: number, y: number, point: Point }>} */
  const spots = new Map();
  for (const place of places) {
    const spot = Math.round(place.x / 2) * 4096 + Math.round(place.y / 2);
    if (place.point.ns > (spots.get(spot)?.point.ns ?? -1)) spots.set(spot, place);
  }
  return [...spots.values()];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {{ x: number, y: number, point: Point }[]} places
 */
function paintLine(pen, places) {
  if (places.length === 0) return;
  const radius = places.length < 80 ? 3 : places.length < 600 ? 2 : 1.5;
  pen.strokeStyle = pen.fillStyle = places[0].point.series.colour;
  pen.lineWidth = 1;
  pen.lineJoin = "round";
  pen.globalAlpha = places.length < 600 ? 0.55 : 0.25;
  pen.beginPath();
  for (const { x, y } of places) pen.lineTo(x, y);
  pen.stroke();
  pen.globalAlpha = 1;
  for (const { x, y, point } of places) {
    pen.beginPath();
    pen.arc(x, y, point.ns > 1.5 * point.series.median ? Math.max(radius, 2.2) : radius, 0, 2 * Math.PI);
    if (point.span.kind === "fold") pen.stroke();
    else pen.fill();
  }
}
