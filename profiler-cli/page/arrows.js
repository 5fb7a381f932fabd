// Where the arrow keys lead in the timeline.
//
// Up and down follow the picture, and not the links of `parent =`. A link may skip a lane or lead back to an earlier
// one, and then some threads could never be reached.

import { lanes } from "./lanes.js";
import { segments } from "./model.js";
/** @import { Segment } from "./model.js" */

/**
 * @param {Segment} segment
 * @param {1 | -1} direction
 * @returns {Segment | undefined} The next or the previous segment in its row.
 */
export function segmentBeside(segment, direction) {
  const row = segments.filter(({ thread, depth }) => thread === segment.thread && depth === segment.depth);
  return row[row.indexOf(segment) + direction];
}

/**
 * @param {Segment} segment
 * @returns {Segment | undefined} The scope around it, or from a root, a segment of the thread above.
 */
export function segmentAbove(segment) {
  return segment.caller ?? segmentInNextLane(segment, -1);
}

/**
 * @param {Segment} segment
 * @returns {Segment | undefined} Its longest child on the same thread, or without one, a segment of the thread below.
 */
export function segmentBelow(segment) {
  const children = segment.children.filter((child) => child.caller === segment);
  return children.sort((a, b) => b.busy - a.busy).at(0) ?? segmentInNextLane(segment, 1);
}

/**
 * @param {Segment} segment
 * @param {1 | -1} direction
 * @returns {Segment | undefined} In the lane below or above, the segment that `segment` works for, or else the root
 *   that is nearest in time.
 */
export function segmentInNextLane(segment, direction) {
  const filled = lanes.filter((lane) => lane.segments.length > 0);
  const lane = filled[filled.findIndex(({ thread }) => thread === segment.thread) + direction];
  if (!lane) return undefined;
  if (segment.parent?.thread === lane.thread) return segment.parent;
  // This is negative for segments that do not overlap, and then measures the gap between them.
  const overlap = (/** @type {Segment} */ other) =>
    Math.min(segment.end, other.end) - Math.max(segment.start, other.start);
  const roots = lane.segments.filter(({ caller }) => !caller);
  return roots.reduce((best, root) => (overlap(root) > overlap(best) ? root : best));
}
