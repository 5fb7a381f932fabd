// Paints the timeline.

import { lettersIn, linearTicks, write, writeTicks } from "./canvas.js";
import { counted, duration } from "./format.js";
import { LANE_TITLE, placeLanes, ROW, RULER } from "./lanes.js";
import { cells, colourOf, cutName, data, isOpen, shortName, THREAD_STATES } from "./model.js";
/** @import { Surface } from "./canvas.js" */
/** @import { Lane } from "./lanes.js" */
/** @import { Segment } from "./model.js" */

/** @typedef {{ from: number, to: number, scroll: number, marked: Set<Segment> }} View */
/**
 * A painted box that the pointer can hit. It has either a segment, or the lines of its tooltip.
 * @typedef {{ left: number, right: number, top: number, segment?: Segment, lines?: () => string[] }} Target
 */

/** The height of the strip of thread states along the bottom of a box, in pixels. */
const STATES_HEIGHT = 8;
/** A box gets a label if it is this many pixels wide. */
const NARROWEST_LABELLED = 28;

/**
 * @param {Surface} surface
 * @param {View} view
 * @returns {Target[]} What the pointer can hit. Later targets lie in front of earlier ones.
 */
export function paintLanes(surface, view) {
  const { pen, width, height, theme } = surface;
  const xOf = (/** @type {number} */ at) => ((at - view.from) / (view.to - view.from)) * width;
  const ticks = data.timed ? linearTicks(view.from, view.to, width / 120) : [];
  pen.fillStyle = theme.line;
  for (const [at] of ticks) pen.fillRect(Math.round(xOf(at)), RULER, 1, height);
  const painter = new LanePainter(surface, view);
  for (const { lane, top, bottom } of placeLanes(view)) {
    if (bottom < view.scroll || top - LANE_TITLE > view.scroll + height) continue;
    const y = top - view.scroll;
    pen.fillStyle = theme.page;
    pen.fillRect(0, y - LANE_TITLE + 2, width, LANE_TITLE - 4);
    write(surface, data.threads[lane.thread], 6, y - LANE_TITLE / 2, "left", theme.text);
    painter.paintCells(lane, y);
    painter.paintSegments(lane, y);
  }
  pen.fillStyle = theme.card;
  pen.fillRect(0, 0, width, RULER);
  writeTicks(surface, ticks, xOf, 10, RULER - 4);
  if (!data.timed) write(surface, "No start times in this log: calls lie end to end", 0, 10, "left");
  return painter.targets;
}

/**
 * @param {string} colour
 * @returns {HTMLCanvasElement} A tile of diagonal stripes.
 */
function stripeTile(colour) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = tile.getContext("2d");
  if (pen) {
    pen.fillStyle = colour;
    for (let step = 0; step < 6; step++) pen.fillRect(step, 5 - step, 1, 1);
  }
  return tile;
}

/**
 * @param {number} left
 * @param {number} right
 * @returns {number} The width to paint. A box that can spare a pixel leaves it as a gap before its neighbour.
 */
function widthWithGap(left, right) {
  return right - left > 4 ? right - left - 1 : right - left;
}

/** Paints the boxes of one picture, and notes where they lie. */
class LanePainter {
  /** @type {Target[]} */
  targets = [];

  /**
   * @param {Surface} surface
   * @param {View} view
   */
  constructor(surface, view) {
    this.surface = surface;
    this.view = view;
    this.stripes = surface.pen.createPattern(stripeTile(surface.theme.quiet), "repeat") ?? surface.theme.line;
  }

  /**
   * @param {number} start
   * @param {number} end
   * @returns {[left: number, right: number] | undefined} Where the stretch lies, if it is in view. It is at
   *   least a pixel wide.
   */
  pixels(start, end) {
    const { from, to } = this.view;
    if (end < from || start > to) return undefined;
    const scale = this.surface.width / (to - from);
    const left = Math.max(-2, (start - from) * scale);
    return [left, Math.max(left + 1, Math.min(this.surface.width + 2, (end - from) * scale))];
  }

  /**
   * @param {Target} target
   * @param {string | CanvasPattern} paint
   * @param {number} opacity
   */
  fill({ left, right, top }, paint, opacity) {
    const { pen } = this.surface;
    pen.globalAlpha = opacity;
    pen.fillStyle = paint;
    pen.fillRect(left, top, widthWithGap(left, right), ROW - 1);
    pen.globalAlpha = 1;
  }

  /**
   * @param {Lane} lane
   * @param {number} y The top of the lane's first row.
   */
  paintCells(lane, y) {
    for (const { name, depth, start, end, count, longest } of lane.cells) {
      const [left, right] = this.pixels(start, end) ?? [];
      if (left === undefined || right === undefined) continue;
      const lines = () => [
        `${counted(count, "scope")} thinned out`,
        `The longest: ${shortName(name)}, ${duration(longest)}`,
      ];
      const target = { left, right, top: y + (lane.rowOf.get(depth) ?? 0) * ROW, lines };
      if (target.top < 0 || target.top > this.surface.height) continue;
      if (right - left > 12) this.fill(target, this.stripes, 0.45);
      else this.fill(target, data.names[name].colour, 0.35);
      this.targets.push(target);
    }
  }

  /**
   * @param {Lane} lane
   * @param {number} y The top of the lane's first row.
   */
  paintSegments(lane, y) {
    const { pen, theme, height } = this.surface;
    // Of many boxes on one pixel only the first is painted, which keeps a long run quick to draw.
    let last = { left: 0, right: 0, top: -1 };
    /** @type {Target[]} */
    const marked = [];
    for (const segment of lane.segments) {
      const [left, right] = this.pixels(segment.start, segment.end) ?? [];
      if (left === undefined || right === undefined) continue;
      const top = y + (lane.rowOf.get(segment.depth) ?? 0) * ROW;
      if (top > height) break;
      if (top < -ROW) continue;
      const target = { left, right, top, segment };
      if (this.view.marked.has(segment)) marked.push(target);
      const isOnSamePixel =
        top === last.top && last.right - last.left < 2 && right - left < 2 && Math.abs(right - last.right) < 1;
      if (isOnSamePixel) continue;
      last = target;
      if (right - left > 4) this.paintBelow(target, segment, y + lane.rowOf.size * ROW);
      this.paintSegment(target, segment);
      this.targets.push(target);
    }
    pen.strokeStyle = theme.text;
    pen.lineWidth = 1.5;
    for (const { left, right, top } of marked) pen.strokeRect(left, top, Math.max(1, right - left - 1), ROW - 1);
  }

  /**
   * Paints stripes below a segment that lacks some of its children. Below one that has them all, it wipes away the
   * cells of neighbouring segments, which would suggest that something is missing.
   * @param {Target} target
   * @param {Segment} segment
   * @param {number} bottom
   */
  paintBelow({ left, right, top }, segment, bottom) {
    const { thinnedChildren } = segment.extra;
    if (thinnedChildren) {
      const lines = () => [`${counted(thinnedChildren, "scope")} in ${shortName(segment.name)} thinned out`];
      const below = { left, right, top: top + ROW, lines };
      this.fill(below, this.stripes, 0.3);
      this.targets.push(below);
    } else if (cells.length > 0 && segment.kind !== "fold") {
      this.surface.pen.clearRect(left, top + ROW, right - left, bottom - top - ROW);
    }
  }

  /**
   * @param {Target} target
   * @param {Segment} segment
   */
  paintSegment(target, segment) {
    const { pen, theme } = this.surface;
    const { left, right, top } = target;
    const { fold, panicked } = segment.extra;
    const isDashed = fold || isOpen(segment);
    if (right - left < 2) return this.fill(target, panicked ? theme.alarm : colourOf(segment), 0.7);
    this.fill(target, theme.card, 1);
    this.fill(target, colourOf(segment), right - left < 4 ? 0.8 : isDashed ? 0.22 : 0.5);
    if (isDashed) {
      pen.strokeStyle = colourOf(segment);
      pen.lineWidth = 1;
      pen.setLineDash([3, 2]);
      pen.strokeRect(left + 0.5, top + 0.5, right - left - 1, ROW - 2);
      pen.setLineDash([]);
    }
    this.paintStates(target, segment);
    if (panicked) this.fill({ left: Math.max(left, right - 3), right, top }, theme.alarm, 1);
    if (right - left >= NARROWEST_LABELLED) this.paintLabel(target, segment);
  }

  /**
   * Writes as much of a segment's name and time as fits its box.
   * @param {Target} target
   * @param {Segment} segment
   */
  paintLabel({ left, right, top }, segment) {
    const { pen, theme } = this.surface;
    const { fold } = segment.extra;
    const count = fold?.count ? `${counted(fold.count)} × ` : "";
    const name = count + shortName(segment.name);
    const note = segment.kind === "unfinished" ? ", unfinished" : segment.extra.future ? ", poll" : "";
    const time = (isOpen(segment) ? "≥ " : "") + duration(fold ? fold.total : segment.end - segment.start) + note;
    const x = Math.max(left, 0) + 5;
    const room = right - x - 4;
    const whole = fold?.count === 0 ? name : `${name}  ${time}`;
    const cut = () => {
      const start = cutName(segment.name, lettersIn(pen, name, room) - count.length - 1);
      return start && count + start;
    };
    const text = [whole, name].find((text) => pen.measureText(text).width <= room) ?? cut();
    write(this.surface, text, x, top + ROW / 2 - (segment.states ? STATES_HEIGHT / 2 : 0), "left", theme.text);
  }

  /**
   * Stacks the thread states along the bottom of a box, each as high as its share of the time. They do not lie side by
   * side, because the log has only their sums and not their order. The share that is unknown stays empty.
   * @param {Target} target
   * @param {Segment} segment
   */
  paintStates({ left, right, top }, { states, start, end }) {
    if (!states) return;
    const { pen, theme } = this.surface;
    const width = widthWithGap(left, right);
    let y = top + ROW - 1 - STATES_HEIGHT;
    // This also leaves a line above the strip, which sets it off from a box of a similar colour.
    pen.fillStyle = theme.card;
    pen.fillRect(left, y - 1, width, STATES_HEIGHT + 1);
    for (const state of THREAD_STATES) {
      const height = (STATES_HEIGHT * states[state]) / (end - start);
      pen.fillStyle = data.stateColours[state];
      pen.fillRect(left, y, width, height);
      y += height;
    }
  }
}
