// The cost chart's controls: what is plotted, zoom, the list of spikes, and the choice of a point.

import { parseRange, rangeField } from "./address.js";
import { keepPainted } from "./canvas.js";
import { COST_MARGIN, paintCost } from "./cost-paint.js";
import { frameLines, scopeLine, spikesAmong, usualOf } from "./cost-points.js";
import { byId, hideTip, make, onKeys, showTip, swatch } from "./dom.js";
import { counted, describe, percentile, timeOf } from "./format.js";
import { data, isOpen, scopeOfName, scopeShownAs, shortName, segments } from "./model.js";
/** @import { Range } from "./address.js" */
/** @import { PlacedPoint } from "./cost-paint.js" */
/** @import { Line, Point } from "./cost-points.js" */
/** @import { Segment } from "./model.js" */

/** How near a click must be to a point, in pixels. */
const CLICK_DISTANCE = 24;
/** A pointer that moves further than this, in pixels, drags rather than clicks. */
const DRAG_DISTANCE = 6;
const SPIKES_LISTED = 5;

export class CostChart {
  canvas = byId("cost-chart");
  /** @type {number | undefined} The name of the one scope that is plotted in place of the frames. */
  scope;
  /** Whether that scope is a future, and is plotted by its wall time. */
  byWall = false;
  /** Called when other points come into view. */
  onChange = () => {};
  /** @type {Line[]} */
  lines = [];
  logScale = data.logScale;
  /** @type {Range | undefined} */
  zoom;
  /** @type {PlacedPoint[]} */
  drawn = [];
  /** @type {Point | undefined} The point under the pointer, or the one that the arrows have reached. */
  cursor;
  /** @type {Segment | undefined} */
  selected;
  /** @type {Range | undefined} The pixels that the user is dragging over. */
  dragged;
  repaint = keepPainted(this.canvas, (surface) => {
    const { logScale, selected, dragged } = this;
    byId("cost-log").ariaPressed = String(logScale);
    this.drawn = paintCost(surface, { lines: this.inView(), range: this.range(), logScale, selected, dragged });
  });

  /**
   * @param {(segment: Segment) => void} open
   * @param {() => void} clearSelection
   */
  constructor(open, clearSelection) {
    this.open = open;
    byId("cost-frames").onclick = () => {
      this.plot(undefined);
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
      Enter: () => this.cursor && open(this.cursor.segment),
      Escape: () => {
        this.pointAt(undefined);
        clearSelection();
      },
      0: () => this.zoomTo(undefined),
    });
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.scope !== undefined) fields.set("plot", shortName(this.scope));
    if (this.byWall) fields.set("by", "wall");
    for (const { series, shown } of this.lines) if (!shown) fields.append("hide", series.label);
    if (this.logScale !== this.usesLogScaleByDefault()) fields.set("scale", this.logScale ? "log" : "linear");
    if (this.zoom) fields.set("zoom", rangeField(this.zoom));
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    const scope = scopeShownAs(fields.get("plot"));
    this.plot(scope?.name, fields.get("by") === "wall" && Boolean(scope?.latency), fields.getAll("hide"));
    const scale = fields.get("scale");
    if (scale === "log" || scale === "linear") this.logScale = scale === "log";
    const zoom = parseRange(fields.get("zoom"));
    if (zoom) this.zoomIfAnyPoint(zoom);
  }

  usesLogScaleByDefault() {
    return data.logScale && this.scope === undefined;
  }

  /**
   * @param {number | undefined} scope The name of the scope to plot. Without one, the frames are plotted.
   * @param {boolean} byWall
   * @param {string[]} hidden The labels of the lines to hide.
   */
  plot(scope, byWall = false, hidden = []) {
    this.byWall = byWall;
    this.scope = scope;
    this.lines = scope === undefined ? frameLines() : [scopeLine(scope, byWall)];
    this.logScale = this.usesLogScaleByDefault();
    for (const line of this.lines) line.shown = !hidden.includes(line.series.label);
    byId("cost-frames").hidden = scope === undefined;
    byId("cost-about").textContent = this.about();
    byId("cost-legend").replaceChildren(...this.lines.map((line) => this.legendEntry(line)));
    this.zoomTo(undefined);
  }

  /** @returns {string} What the chart shows. */
  about() {
    const drawn = this.lines.flatMap((line) => line.points.map((point) => point.segment));
    const calls = this.lines.reduce((sum, line) => sum + line.series.count, 0);
    const folded = drawn.reduce((sum, { extra }) => sum + (extra.fold?.count ?? 0), 0);
    const thinned = calls - folded - drawn.filter(({ kind }) => kind === "call").length;
    const hasFutures = drawn.some(({ name }) => scopeOfName.get(name)?.future);
    const time = this.byWall ? "Wall time" : hasFutures ? "Busy time" : "Duration";
    const parts = [
      `${time} of ${counted(calls, scopeOfName.get(this.scope ?? -1)?.untimed ? "timed call" : "call")}`,
      folded > 0 && `bands are ${counted(folded)} folded ones, from shortest to longest`,
      thinned > 0 && `${counted(thinned)} thinned out, their extremes kept`,
      drawn.some(isOpen) && "↑\u00a0not ended",
    ];
    return parts.filter(Boolean).join("; ");
  }

  /** @param {Line} line */
  legendEntry(line) {
    const entry = make("button", { ariaPressed: String(line.shown) }, swatch(line.series.colour), line.series.label);
    entry.onclick = () => {
      line.shown = !line.shown;
      entry.ariaPressed = String(line.shown);
      this.zoomTo(this.zoom);
    };
    return entry;
  }

  /**
   * Zooms to a range, unless the chart would be left blank.
   * @param {Range} range
   */
  zoomIfAnyPoint(range) {
    const whole = this.wholeRange();
    const zoom = { from: Math.max(range.from, whole.from), to: Math.min(range.to, whole.to) };
    const shown = this.lines.filter((line) => line.shown);
    // With every line hidden the chart is blank anyway, and showing one again should find the zoom kept.
    const lines = shown.length > 0 ? shown : this.lines;
    const hasPoint = lines.some(({ points }) => points.some(({ at, until }) => until >= zoom.from && at <= zoom.to));
    if (hasPoint && zoom.from < zoom.to) this.zoomTo(zoom);
  }

  /**
   * Shows a range, or without one everything, and lists the spikes in it.
   * @param {Range | undefined} zoom
   */
  zoomTo(zoom) {
    this.zoom = zoom;
    this.pointAt(undefined);
    const spikes = spikesAmong(this.inView().flat()).slice(0, SPIKES_LISTED);
    const title = spikes.length > 0 ? "Spikes" : "No call here is slow for its path";
    byId("cost-spikes").replaceChildren(
      make("span", { className: "quiet" }, title),
      ...spikes.map((spike) => this.spikeButton(spike)),
      ...(zoom ? [make("button", { onclick: () => this.zoomTo(undefined) }, "Reset zoom")] : []),
    );
    this.onChange();
    this.repaint();
  }

  /** @param {Point} spike */
  spikeButton({ segment, series }) {
    const usual = usualOf(segment, this.byWall);
    const title = usual?.median ? `Usually ${percentile(usual.median, usual.exact)}` : "";
    const mark = isOpen(segment) ? ", not ended" : segment.extra.fold ? ", folded" : "";
    const label = `${shortName(segment.name)} ${timeOf(segment, this.byWall)}${mark}`;
    return make("button", { onclick: () => this.open(segment), title }, swatch(series.colour), label);
  }

  /** @returns {Segment | undefined} The worst spike, else the slowest call, else a scope that has not ended. */
  firstSelection() {
    const points = this.inView().flat();
    const point = spikesAmong(points).at(0) ?? points.sort((a, b) => b.ns - a.ns).at(0);
    return point?.segment ?? segments.at(0);
  }

  /** @returns {Range} */
  wholeRange() {
    if (data.timed) return { from: data.from, to: data.to };
    return { from: 1, to: Math.max(2, ...this.lines.map((line) => line.series.count)) };
  }

  range() {
    return this.zoom ?? this.wholeRange();
  }

  /** @returns {Point[][]} The points in view, by line. */
  inView() {
    const { from, to } = this.range();
    const shown = this.lines.filter((line) => line.shown);
    return shown.map((line) => line.points.filter(({ at, until }) => until >= from && at <= to));
  }

  /** @param {Segment | undefined} segment */
  mark(segment) {
    this.selected = segment;
    this.repaint();
  }

  /**
   * Moves the keyboard's cursor, which starts on the highest point.
   * @param {"at" | "ns"} order Whether it moves in time or by duration.
   * @param {1 | -1} by
   */
  step(order, by) {
    const key = this.cursor ? order : "ns";
    const sorted = [...this.drawn].sort((a, b) => a.point[key] - b.point[key]);
    const index = sorted.findIndex(({ point }) => point === this.cursor);
    const next = index < 0 ? sorted.at(-1) : (sorted[index + by] ?? sorted[index]);
    if (next) this.pointAt(next);
  }

  /**
   * Puts the cursor, with its ring and its tooltip, on a point.
   * @param {PlacedPoint | undefined} place
   */
  pointAt(place) {
    const ring = byId("cost-cursor");
    ring.hidden = !place;
    this.cursor = place?.point;
    this.canvas.style.cursor = place ? "pointer" : "";
    if (!place) return hideTip();
    ring.style.left = `${this.canvas.offsetLeft + place.x}px`;
    ring.style.top = `${this.canvas.offsetTop + place.y}px`;
    const { left, top } = this.canvas.getBoundingClientRect();
    const { segment, series } = place.point;
    const frame = series.label === shortName(segment.name) ? [] : [series.label];
    showTip([...frame, ...describe(segment, this.byWall)], left + place.x, top + place.y);
  }

  /**
   * @param {PointerEvent} event
   * @returns {PlacedPoint | undefined}
   */
  nearest({ offsetX, offsetY }) {
    let best;
    let least = CLICK_DISTANCE;
    for (const place of this.drawn) {
      const { x, y, band } = place;
      const isInBand =
        band && offsetX >= band.left && offsetX <= band.right && offsetY >= y - 4 && offsetY <= band.bottom + 4;
      // A point that lies in a band wins if the pointer is close to it.
      const distance = Math.min(Math.hypot(x - offsetX, y - offsetY), isInBand ? CLICK_DISTANCE / 3 : Infinity);
      if (distance < least) [best, least] = [place, distance];
    }
    return best;
  }

  followPointer() {
    const { canvas } = this;
    /** @type {{ x: number, y: number } | undefined} Where the button went down. */
    let pressed;
    const release = () => {
      pressed = this.dragged = undefined;
      this.repaint();
    };
    canvas.onpointerdown = ({ button, offsetX, offsetY, pointerId }) => {
      if (button !== 0) return;
      pressed = { x: offsetX, y: offsetY };
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!pressed) return this.pointAt(this.nearest(event));
      const beganInPlot = pressed.y <= canvas.clientHeight - COST_MARGIN.bottom;
      const ends = [pressed.x, event.offsetX].sort((a, b) => a - b);
      const from = Math.max(ends[0], COST_MARGIN.left);
      const to = Math.min(ends[1], canvas.clientWidth - COST_MARGIN.right);
      this.dragged = beganInPlot && to - from > DRAG_DISTANCE ? { from, to } : undefined;
      this.repaint();
    };
    canvas.onpointerleave = () => this.pointAt(undefined);
    canvas.onpointercancel = release;
    canvas.onpointerup = (event) => {
      if (!pressed) return;
      const isClick = Math.hypot(event.offsetX - pressed.x, event.offsetY - pressed.y) <= DRAG_DISTANCE;
      const clicked = isClick ? this.nearest(event) : undefined;
      if (this.dragged) {
        const [from, to] = [this.placeAt(this.dragged.from), this.placeAt(this.dragged.to)];
        this.zoomIfAnyPoint({ from: Math.floor(from), to: Math.ceil(to) });
      } else if (clicked) {
        this.open(clicked.point.segment);
      }
      release();
    };
  }

  /**
   * @param {number} x
   * @returns {number} The place along the chart that this pixel stands for.
   */
  placeAt(x) {
    const { from, to } = this.range();
    const plotWidth = this.canvas.clientWidth - COST_MARGIN.left - COST_MARGIN.right;
    return from + ((x - COST_MARGIN.left) / plotWidth) * (to - from);
  }
}
