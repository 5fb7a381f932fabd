// Paints the cost chart.

import { linearTicks, logTicks, write, writeTicks } from "./canvas.js";
import { data, isOpen, lineage } from "./model.js";
/** @import { Range } from "./address.js" */
/** @import { Surface } from "./canvas.js" */
/** @import { Point } from "./cost-points.js" */
/** @import { Segment } from "./model.js" */

/**
 * A point with its pixels. A fold is a band, and `x` and `y` are the middle of its upper edge.
 * @typedef {{ x: number, y: number, band?: Band, point: Point }} PlacedPoint
 */
/** @typedef {Record<"left" | "right" | "bottom" | "mean", number>} Band */
/**
 * @typedef {object} CostView
 * @property {Point[][]} lines The points in view, by line.
 * @property {Range} range
 * @property {boolean} logScale
 * @property {Segment | undefined} selected
 * @property {Range | undefined} dragged The pixels that the user is dragging over.
 */

/** The room for the axes' labels on each side of the plot, in pixels. */
export const COST_MARGIN = { left: 62, right: 14, top: 12, bottom: 38 };

/**
 * @param {Surface} surface
 * @param {CostView} view
 * @returns {PlacedPoint[]} The points that were drawn.
 */
export function paintCost(surface, { lines, range: { from, to }, logScale, selected, dragged }) {
  const { pen, width, height, theme } = surface;
  const { left, top } = COST_MARGIN;
  const [right, bottom] = [width - COST_MARGIN.right, height - COST_MARGIN.bottom];
  const all = lines.flat();
  if (all.length === 0) {
    write(surface, "No ended call to show", width / 2, height / 2, "center");
    return [];
  }
  const highest = all.reduce((most, { ns }) => Math.max(most, ns), 1);
  // A call that had only begun when the log ended must not stretch the axis.
  const lowest = all
    .filter(({ segment }) => !isOpen(segment))
    .reduce((least, { min }) => Math.min(least, Math.max(1, min)), highest);
  const [low, high] = logScale ? [lowest / 1.3, highest * 1.3] : [0, highest * 1.05];
  const xOf = (/** @type {number} */ at) =>
    left + Math.max(0, Math.min(1, (at - from) / (to - from || 1))) * (right - left);
  const share = (/** @type {number} */ ns) =>
    logScale ? Math.log(Math.max(ns, 1, low) / low) / Math.log(high / low) : ns / high;
  const yOf = (/** @type {number} */ ns) => bottom - share(ns) * (bottom - top);

  for (const [ns, label] of logScale ? logTicks(low, high, 7) : linearTicks(low, high, 8)) {
    pen.fillStyle = theme.line;
    pen.fillRect(left, Math.round(yOf(ns)), right - left, 1);
    write(surface, label, left - 8, yOf(ns), "right");
  }
  writeTicks(surface, linearTicks(from, to, width / 110, !data.timed), xOf, bottom + 14, bottom);
  const axis = data.timed ? "Time into the log" : "Call number (the log has no start times)";
  write(surface, axis, (left + right) / 2, height - 7, "center");
  pen.fillRect(left, bottom, right - left, 1);
  const changes = data.changes.filter(([at]) => at >= from && at <= to);
  changes.forEach(([at, settings], index) => {
    const [x, next] = [Math.round(xOf(at)), xOf(changes[index + 1]?.[0] ?? to)];
    for (let y = 0; y < bottom; y += 6) pen.fillRect(x, y, 1, 3);
    if (pen.measureText(settings).width + 8 < next - x) write(surface, settings, x + 4, 6, "left");
  });

  /** @type {(point: Point) => PlacedPoint} */
  const place = (point) => {
    const [start, end] = [xOf(point.at), xOf(point.until)];
    const band = { left: start, right: Math.max(end, start + 2), bottom: yOf(point.min), mean: yOf(point.mean) };
    return { x: (start + end) / 2, y: yOf(point.ns), band: point.segment.extra.fold && band, point };
  };
  const placed = lines.map((points) => withoutOverlaps(points.map(place)));
  for (const places of placed) paintBands(pen, places);
  for (const places of placed) paintLine(pen, places);
  // A hang is one event, whichever of its scopes is selected.
  const marked = selected && isOpen(selected) ? lineage(selected) : [selected];
  for (const { x, y } of all.filter(({ segment }) => marked.includes(segment)).map(place)) {
    pen.strokeStyle = theme.text;
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.arc(x, y, 7, 0, 2 * Math.PI);
    pen.stroke();
  }
  if (dragged) {
    pen.globalAlpha = 0.15;
    pen.fillStyle = theme.accent;
    pen.fillRect(dragged.from, top, dragged.to - dragged.from, bottom - top);
  }
  return placed.flat();
}

/**
 * Of the calls that fall on the same few pixels, leaves only the highest.
 * @param {PlacedPoint[]} places In the order of time.
 * @returns {PlacedPoint[]}
 */
function withoutOverlaps(places) {
  /** @type {Map<number, PlacedPoint>} */
  const spots = new Map();
  places.forEach((place, index) => {
    // One number for each square of 2 × 2 pixels.
    const square = Math.round(place.x / 2) * 4096 + Math.round(place.y / 2);
    const spot = place.point.segment.kind === "call" ? square : -1 - index;
    if (place.point.ns > (spots.get(spot)?.point.ns ?? -1)) spots.set(spot, place);
  });
  return [...spots.values()];
}

/**
 * Paints each fold from its shortest call to its longest, with a stroke at its mean.
 * @param {CanvasRenderingContext2D} pen
 * @param {PlacedPoint[]} places
 */
function paintBands(pen, places) {
  // As one shape, folds that overlap do not darken each other.
  const [ranges, means] = [new Path2D(), new Path2D()];
  for (const { y, band, point } of places) {
    if (!band) continue;
    pen.fillStyle = point.series.colour;
    ranges.rect(band.left, y, band.right - band.left, band.bottom - y);
    means.rect(band.left, Math.round(band.mean) - 1, band.right - band.left, 2);
  }
  pen.globalAlpha = 0.22;
  pen.fill(ranges);
  pen.globalAlpha = 1;
  pen.fill(means);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {PlacedPoint[]} places
 */
function paintLine(pen, places) {
  if (places.length === 0) return;
  const radius = places.length < 80 ? 3 : places.length < 600 ? 2 : 1.5;
  pen.strokeStyle = pen.fillStyle = places[0].point.series.colour;
  pen.lineWidth = 1;
  pen.lineJoin = "round";
  pen.globalAlpha = places.length < 600 ? 0.55 : 0.25;
  pen.beginPath();
  // Calls are joined only if no folded ones lie between them.
  let [foldedUntil, before] = [-Infinity, -Infinity];
  for (const { x, y, band, point } of places) {
    if (band) foldedUntil = Math.max(foldedUntil, point.until);
    if (point.segment.kind !== "call") continue;
    if (before > foldedUntil) pen.lineTo(x, y);
    else pen.moveTo(x, y);
    before = point.at;
  }
  pen.stroke();
  pen.globalAlpha = 1;
  for (const { x, y, band, point } of places) {
    if (band) continue;
    if (isOpen(point.segment)) {
      pen.fill(new Path2D(`M${x} ${y - 5}l4 5h-3v5h-2v-5h-3z`));
    } else {
      pen.beginPath();
      pen.arc(x, y, point.excess > 0 ? Math.max(radius, 2.2) : radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}
