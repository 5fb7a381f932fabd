// The timeline's controls: zoom, pan, hover and selection.

import { parseRange, rangeField } from "./address.js";
import { segmentAbove, segmentBelow, segmentBeside, segmentInNextLane } from "./arrows.js";
import { keepPainted } from "./canvas.js";
import { byId, hideTip, make, onKeys, showTip, swatch } from "./dom.js";
import { describe, duration } from "./format.js";
import { paintLanes } from "./lanes-paint.js";
import { placeLanes, ROW, RULER } from "./lanes.js";
import { anyHasStates, beganAt, cells, data, pollsOf, segments, THREAD_STATES } from "./model.js";
/** @import { Range } from "./address.js" */
/** @import { Target, View } from "./lanes-paint.js" */
/** @import { Segment } from "./model.js" */

/** The shortest time that can fill the width. */
const NARROWEST_NS = 20;
/** One step of zooming in leaves this share of the time in view. */
const ZOOM_STEP = 0.6;

function explainStates() {
  const legend = THREAD_STATES.map((state) => make("span", {}, swatch(data.stateColours[state]), state));
  byId("timeline-states").append(...legend);
  byId("timeline-states").hidden = !anyHasStates;
  byId("timeline-states-note").textContent = data.statesNote;
  byId("timeline-states-note").hidden = !data.statesNote;
}

export class Timeline {
  canvas = byId("timeline-chart");
  scroller = byId("timeline-scroll");
  /** @type {View} */
  view = { from: 0, to: 1, scroll: 0, marked: new Set() };
  /** @type {Target[]} */
  targets = [];
  /** @type {Segment | undefined} */
  selected;
  repaint = keepPainted(this.canvas, (surface) => {
    this.view.scroll = this.scroller.scrollTop;
    this.targets = paintLanes(surface, this.view);
  });

  /** @param {(segment: Segment | undefined) => void} select */
  constructor(select) {
    this.select = select;
    const zoomIn = () => this.zoomAtSelection(ZOOM_STEP);
    const zoomOut = () => this.zoomAtSelection(1 / ZOOM_STEP);
    byId("zoom-in").onclick = zoomIn;
    byId("zoom-out").onclick = zoomOut;
    byId("zoom-all").onclick = () => this.showAll();
    explainStates();
    this.scroller.onscroll = this.repaint;
    new ResizeObserver(() => (this.canvas.style.height = `${this.scroller.clientHeight}px`)).observe(this.scroller);
    this.followPointer();
    onKeys(this.canvas, {
      w: zoomIn,
      "+": zoomIn,
      s: zoomOut,
      "-": zoomOut,
      a: () => this.pan(-0.2),
      d: () => this.pan(0.2),
      0: () => this.showAll(),
      Enter: () => this.selected && this.fit(this.selected),
      Escape: () => select(undefined),
      ArrowUp: () => this.move(segmentAbove),
      ArrowDown: () => this.move(segmentBelow),
      ArrowLeft: () => this.move((segment) => segmentBeside(segment, -1)),
      ArrowRight: () => this.move((segment) => segmentBeside(segment, 1)),
      PageUp: () => this.move((segment) => segmentInNextLane(segment, -1)),
      PageDown: () => this.move((segment) => segmentInNextLane(segment, 1)),
    });
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    fields.set("view", rangeField(this.view));
    fields.set("scroll", String(Math.round(this.scroller.scrollTop)));
  }

  /**
   * Leaves the view as it is where the fields say nothing, because the default depends on the selection.
   * @param {URLSearchParams} fields
   */
  restore(fields) {
    const range = parseRange(fields.get("view"));
    if (range) this.show(range.from, range.to);
    const scroll = Number(fields.get("scroll") ?? NaN);
    if (scroll >= 0) this.scroller.scrollTop = scroll;
  }

  showAll() {
    this.show(data.from, data.to);
    if (this.selected) this.scrollTo(this.selected);
  }

  /**
   * Shows this stretch of time, or the nearest one that lies within the run.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const margin = (data.to - data.from) * 0.05 + NARROWEST_NS;
    const length = Math.max(NARROWEST_NS, Math.min(to - from, data.to - data.from + 2 * margin));
    const start = Math.max(data.from - margin, Math.min(from, data.to + margin - length));
    // The view goes into the address, where digits far below a pixel would only be in the way.
    const rounded = (/** @type {number} */ ns) => Number(ns.toFixed(length > 1e5 ? 0 : 2));
    Object.assign(this.view, { from: rounded(start), to: rounded(start + length) });
    byId("timeline-extent").style.height = `${placeLanes(this.view).at(-1)?.bottom ?? 0}px`;
    const range = `--from ${Math.max(0, Math.floor(start / 1e3)) / 1e6}s --to ${Math.ceil((start + length) / 1e3) / 1e6}s`;
    const hint = cells.length > 0 && data.timed && length < data.to - data.from ? ` · in full with ${range}` : "";
    byId("timeline-about").textContent = `${duration(length)} in view${hint}`;
    this.repaint();
  }

  /**
   * @param {number} factor
   * @param {number} around The place that stays where it is, as a share of the width.
   */
  zoom(factor, around) {
    const { from, to } = this.view;
    const length = Math.max(NARROWEST_NS, (to - from) * factor);
    const start = from + (to - from - length) * around;
    this.show(start, start + length);
  }

  /**
   * Zooms around the visible part of the selection, which thus stays in view; without one, around the middle.
   * @param {number} factor
   */
  zoomAtSelection(factor) {
    const { selected } = this;
    const { from, to } = this.view;
    if (!selected || !this.isInView(selected)) return this.zoom(factor, 0.5);
    const middle = (Math.max(from, selected.start) + Math.min(to, selected.end)) / 2;
    this.zoom(factor, (middle - from) / (to - from));
    // Lanes come and go with the time in view, and may have pushed the selection out.
    this.scrollTo(selected);
  }

  /** @param {Segment} segment */
  isInView({ start, end }) {
    return start <= this.view.to && end >= this.view.from;
  }

  /** @param {number} share How far to pan, as a share of the width. */
  pan(share) {
    const { from, to } = this.view;
    this.show(from + (to - from) * share, to + (to - from) * share);
  }

  /**
   * Zooms to a call, with all its polls.
   * @param {Segment} segment
   */
  fit(segment) {
    this.showWithMargin({ from: beganAt(segment), to: segment.end });
    this.scrollTo(segment);
  }

  /** @param {Range} range */
  showWithMargin({ from, to }) {
    const margin = (to - from) * 0.04;
    this.show(from - margin, to + margin);
  }

  /**
   * Scrolls the lanes until a segment's row is in view, with room for its children.
   * @param {Segment} segment
   */
  scrollTo(segment) {
    const place = placeLanes(this.view).find(({ lane }) => lane.thread === segment.thread);
    if (!place) return;
    const top = place.top + (place.lane.rowOf.get(segment.depth) ?? 0) * ROW;
    const { scrollTop, clientHeight } = this.scroller;
    const inView = top >= scrollTop + RULER && top + 4 * ROW <= scrollTop + clientHeight;
    if (!inView) this.scroller.scrollTop = top - RULER - 3 * ROW;
  }

  /**
   * Outlines a segment, its other polls, and the work done for it on other threads.
   * @param {Segment | undefined} segment
   */
  mark(segment) {
    this.selected = segment;
    const workers = segment?.children.filter((child) => child.thread !== segment.thread) ?? [];
    this.view.marked = new Set([...(segment ? pollsOf(segment) : []), ...workers]);
    this.repaint();
  }

  /**
   * Moves the selection by one arrow key. Without a selection it takes the first segment in view.
   * @param {(segment: Segment) => Segment | undefined} next
   */
  move(next) {
    const firstInView = this.targets.find((target) => target.segment)?.segment;
    const segment = this.selected ? next(this.selected) : (firstInView ?? segments.at(0));
    if (!segment) return;
    const { from, to } = this.view;
    if (!this.isInView(segment)) this.pan((segment.start - from) / (to - from) - 0.1);
    this.scrollTo(segment);
    this.select(segment);
  }

  /**
   * @param {MouseEvent} event
   * @returns {Target | undefined}
   */
  targetAt({ offsetX: x, offsetY: y }) {
    const row = y < RULER ? [] : this.targets.filter(({ top }) => y >= top && y < top + ROW);
    const within = (/** @type {number} */ slack) =>
      row.findLast(({ left, right }) => x >= left - slack && x <= right + slack);
    return within(0) ?? within(3);
  }

  followPointer() {
    const { canvas } = this;
    /** @type {{ x: number, y: number, moved: boolean } | undefined} */
    let drag;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      drag = { x: event.clientX, y: event.clientY, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const { clientX: x, clientY: y } = event;
      if (drag && (drag.moved || Math.hypot(x - drag.x, y - drag.y) > 3)) {
        this.pan((drag.x - x) / canvas.clientWidth);
        this.scroller.scrollTop += drag.y - y;
        drag = { x, y, moved: true };
        return hideTip();
      }
      const target = this.targetAt(event);
      const lines = target?.segment ? describe(target.segment) : target?.lines?.();
      if (lines) showTip(lines, x, y);
      else hideTip();
    };
    canvas.onpointercancel = () => (drag = undefined);
    canvas.onpointerup = (event) => {
      const segment = drag && !drag.moved && this.targetAt(event)?.segment;
      drag = undefined;
      if (segment) this.select(segment);
    };
    canvas.ondblclick = () => this.selected && this.fit(this.selected);
    canvas.onwheel = (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      hideTip();
      if (zooms)
        this.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 120), event.offsetX / canvas.clientWidth);
      else this.pan(event.deltaX / canvas.clientWidth);
    };
  }
}
