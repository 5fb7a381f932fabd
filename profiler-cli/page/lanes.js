// Lays the timeline out as a lane per thread.

import { anyHasStates, cells, data, segments } from "./model.js";
/** @import { Range } from "./address.js" */
/** @import { Cell, Segment } from "./model.js" */

/**
 * @typedef {object} Lane
 * @property {number} thread
 * @property {number} start
 * @property {number} end
 * @property {Segment[]} segments Sorted with `byPaintingOrder`.
 * @property {Cell[]} cells
 * @property {Map<number, number>} rowOf The row of each depth. Depths without anything to show have none.
 */

// Heights in pixels. A row is higher if it needs room for the strip of thread states.
export const ROW = anyHasStates ? 26 : 20;
export const RULER = 24;
export const LANE_TITLE = 22;
/** With more threads than this, those with nothing in view give up their place. */
const MOST_FIXED_LANES = 4;

/** From top to bottom. */
export const lanes = gatherLanes();

/**
 * Sorts row by row. Within a row, calls and folds of other names can lie within the stretch of a fold. So the folds come
 * first, the one with most time last, and then the calls by their start.
 * @param {Segment} a
 * @param {Segment} b
 * @returns {number}
 */
function byPaintingOrder(a, b) {
  const [aIsFold, bIsFold] = [a.kind === "fold", b.kind === "fold"];
  if (a.depth !== b.depth) return a.depth - b.depth;
  if (aIsFold !== bIsFold) return aIsFold ? -1 : 1;
  return aIsFold ? a.busy - b.busy : a.start - b.start;
}

/** @returns {Lane[]} */
function gatherLanes() {
  /** @type {Lane[]} */
  const all = data.threads.map((_, thread) => ({
    thread,
    start: Infinity,
    end: 0,
    segments: [],
    cells: [],
    rowOf: new Map(),
  }));
  for (const segment of segments) all[segment.thread].segments.push(segment);
  for (const cell of cells) all[cell.thread].cells.push(cell);
  for (const lane of all) {
    lane.segments.sort(byPaintingOrder);
    const depths = new Set();
    for (const { depth, start, end } of [...lane.segments, ...lane.cells]) {
      depths.add(depth);
      lane.start = Math.min(lane.start, start);
      lane.end = Math.max(lane.end, end);
    }
    for (const { depth, extra } of lane.segments) if (extra.thinnedChildren) depths.add(depth + 1);
    lane.rowOf = new Map([...depths].sort((a, b) => a - b).map((depth, row) => [depth, row]));
  }
  return all.sort((a, b) => a.start - b.start);
}

/**
 * @param {Range} range
 * @returns {{ lane: Lane, top: number, bottom: number }[]} The lanes in view, and where their rows lie.
 */
export function placeLanes({ from, to }) {
  const isInView = (/** @type {{ start: number, end: number }} */ { start, end }) => start <= to && end >= from;
  const isActive = (/** @type {Lane} */ lane) =>
    isInView(lane) && (lane.segments.some(isInView) || lane.cells.some(isInView));
  let bottom = RULER;
  return (lanes.length > MOST_FIXED_LANES ? lanes.filter(isActive) : lanes).map((lane) => {
    const top = bottom + LANE_TITLE;
    bottom = top + lane.rowOf.size * ROW + 4;
    return { lane, top, bottom };
  });
}
