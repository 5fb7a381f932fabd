// The timeline's controls: zoom, pan, hover and selection.

import { keepPainted } from "./canvas.js";
import { byId, hideTip, onKeys, showTip } from "./dom.js";
import { describe, duration } from "./format.js";
import { paintLanes, placeLanes, ROW, RULER } from "./lanes.js";
import { beganAt, data, pollsOf, spans } from "./model.js";
/** @import { Target, View } from "./lanes.js" */
/** @import { Span } from "./model.js" */

const NARROWEST_NS = 20;

export class Timeline {
  canvas = byId("timeline-chart");
  scroller = byId("timeline-scroll");
  /** @type {View} */
  view = { from: 0, to: 1, scroll: 0, marked: new Set() };
  /** @type {Target[]} */
  targets = [];
  /** @type {Span | undefined} */
  selected;
  repaint = keepPainted(this.canvas, (surface) => {
    this.view.scroll = this.scroller.scrollTop;
    this.targets = paintLanes(surface, this.view);
  });

  /** @param {(span: Span) => void} select */
  constructor(select) {
    this.select = select;
    const showAll = () => this.show(data.from, data.to);
    const [zoomIn, zoomOut] = [() => this.zoom(0.6), () => this.zoom(1 / 0.6)];
    byId("zoom-in").onclick = zoomIn;
    byId("zoom-out").onclick = zoomOut;
    byId("zoom-all").onclick = showAll;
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
      0: showAll,
      Enter: () => this.selected && this.fit(this.selected),
      ArrowUp: () => this.move((span) => span.parent),
      ArrowDown: () => this.move((span) => [...span.children].sort((a, b) => b.busy - a.busy)[0]),
      ArrowLeft: () => this.move((span) => neighbour(span, -1)),
      ArrowRight: () => this.move((span) => neighbour(span, 1)),
    });
    showAll();
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const margin = (data.to - data.from) * 0.05 + NARROWEST_NS;
    const length = Math.max(NARROWEST_NS, Math.min(to - from, data.to - data.from + 2 * margin));
    const start = Math.max(data.from - margin, Math.min(from, data.to + margin - length));
    Object.assign(this.view, { from: start, to: start + length });
    byId("timeline-extent").style.height = `${placeLanes(this.view).at(-1)?.bottom ?? 0}px`;
    const range = `--from ${Math.max(0, Math.floor(start / 1e3)) / 1e6}s --to ${Math.ceil((start + length) / 1e3) / 1e6}s`;
    const hint = data.cells.length > 0 && data.timed && length < data.to - data.from ? ` · in full with ${range}` : "";
    byId("timeline-about").textContent = `${duration(length)} in view${hint}`;
    this.repaint();
  }

  /**
   * @param {number} factor
   * @param {number} [around] The share of the width that stays in place.
   */
  zoom(factor, around = 0.5) {
    const { from, to } = this.view;
    const length = Math.max(NARROWEST_NS, (to - from) * factor);
    const start = from + (to - from - length) * around;
    this.show(start, start + length);
  }

  /** @param {number} share Of the width. */
  pan(share) {
    const { from, to } = this.view;
    this.show(from + (to - from) * share, to + (to - from) * share);
  }

  /** @param {Span} span */
  fit(span) {
    const margin = (span.end - beganAt(span)) * 0.04;
    this.show(beganAt(span) - margin, span.end + margin);
    this.scrollTo(span);
  }

  /** @param {Span} span */
  scrollTo(span) {
    const place = placeLanes(this.view).find(({ lane }) => lane.thread === span.thread);
    if (!place) return;
    const top = place.top + (place.lane.rowOf.get(span.depth) ?? 0) * ROW;
    const { scrollTop, clientHeight } = this.scroller;
    const inView = top >= scrollTop + RULER && top + 4 * ROW <= scrollTop + clientHeight;
    if (!inView) this.scroller.scrollTop = top - RULER - 3 * ROW;
  }

  /** @param {Span} span */
  mark(span) {
    this.selected = span;
    this.view.marked = new Set([...pollsOf(span), ...span.children.filter((child) => child.thread !== span.thread)]);
    this.repaint();
  }

  /** @param {(span: Span) => Span | undefined} next */
  move(next) {
    const span = this.selected ? next(this.selected) : this.targets.find((target) => target.span)?.span;
    if (!span) return;
    const { from, to } = this.view;
    if (span.end < from || span.start > to) this.pan((span.start - from) / (to - from) - 0.1);
    this.scrollTo(span);
    this.select(span);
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
      const lines = target?.span ? describe(target.span) : target?.lines?.();
      if (lines) showTip(lines, x, y);
      else hideTip();
    };
    canvas.onpointercancel = () => (drag = undefined);
    canvas.onpointerup = (event) => {
      const span = drag && !drag.moved && this.targetAt(event)?.span;
      drag = undefined;
      if (span) this.select(span);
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

/**
 * @param {Span} span
 * @param {number} by
 * @returns {Span | undefined} The previous or next span in its row.
 */
function neighbour(span, by) {
  const row = spans.filter(({ thread, depth }) => thread === span.thread && depth === span.depth);
  return row[row.indexOf(span) + by];
}
