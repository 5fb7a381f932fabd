// Where the arrow keys lead in the timeline.
//
// Up and down follow the picture, and not the links of `parent =`. A link may skip a lane or lead back to an earlier
// one, and then some threads could never be reached.

import { lanes } from "./lanes.js";
import { spans } from "./model.js";
/** @import { Span } from "./model.js" */

/**
 * @param {Span} span
 * @param {1 | -1} direction
 * @returns {Span | undefined} The next or the previous span in its row.
 */
export function spanBeside(span, direction) {
  const row = spans.filter(({ thread, depth }) => thread === span.thread && depth === span.depth);
  return row[row.indexOf(span) + direction];
}

/**
 * @param {Span} span
 * @returns {Span | undefined} The scope around it, or from a root, a span of the thread above.
 */
export function spanAbove(span) {
  return span.caller ?? spanInNextLane(span, -1);
}

/**
 * @param {Span} span
 * @returns {Span | undefined} Its longest child on the same thread, or without one, a span of the thread below.
 */
export function spanBelow(span) {
  const children = span.children.filter((child) => child.caller === span);
  return children.sort((a, b) => b.busy - a.busy).at(0) ?? spanInNextLane(span, 1);
}

/**
 * @param {Span} span
 * @param {1 | -1} direction
 * @returns {Span | undefined} In the lane below or above, the span that `span` works for, or else the root that is
 *   nearest in time.
 */
export function spanInNextLane(span, direction) {
  const filled = lanes.filter((lane) => lane.spans.length > 0);
  const lane = filled[filled.findIndex(({ thread }) => thread === span.thread) + direction];
  if (!lane) return undefined;
  if (span.parent?.thread === lane.thread) return span.parent;
  // This is negative for spans that do not overlap, and then measures the gap between them.
  const overlap = (/** @type {Span} */ other) => Math.min(span.end, other.end) - Math.max(span.start, other.start);
  const roots = lane.spans.filter(({ caller }) => !caller);
  return roots.reduce((best, root) => (overlap(root) > overlap(best) ? root : best));
}
