// Paints the cost chart.

import { linearTicks, logTicks, write } from "./canvas.js";
import { data } from "./model.js";
/** @import { Range } from "./address.js" */
/** @import { Surface } from "./canvas.js" */
/** @import { Point } from "./cost-points.js" */
/** @import { Segment } from "./model.js" */

/** @typedef {{ x: number, y: number, point: Point }} PlacedPoint */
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
  const lowest = all.reduce((least, { ns }) => Math.min(least, Math.max(1, ns)), highest);
  const [low, high] = logScale ? [lowest / 1.3, highest * 1.3] : [0, highest * 1.05];
  const xOf = (/** @type {number} */ at) => left + ((at - from) / (to - from || 1)) * (right - left);
  const share = (/** @type {number} */ ns) =>
    logScale ? Math.log(Math.max(ns, 1) / low) / Math.log(high / low) : ns / high;
  const yOf = (/** @type {number} */ ns) => bottom - share(ns) * (bottom - top);

  for (const [ns, label] of logScale ? logTicks(low, high, 7) : linearTicks(low, high, 8)) {
    pen.fillStyle = theme.line;
    pen.fillRect(left, Math.round(yOf(ns)), right - left, 1);
    write(surface, label, left - 8, yOf(ns), "right");
  }
  for (const [at, label] of linearTicks(from, to, width / 110, !data.timed)) {
    write(surface, label, xOf(at), bottom + 14, "center");
    pen.fillRect(Math.round(xOf(at)), bottom, 1, 4);
  }
  pen.fillRect(left, bottom, right - left, 1);
  const axis = data.timed ? "Time into the log" : "Call number (the log has no start times)";
  write(surface, axis, (left + right) / 2, height - 7, "center");

  const placed = lines.map((points) =>
    withoutOverlaps(points.map((point) => ({ x: xOf(point.at), y: yOf(point.ns), point }))),
  );
  for (const places of placed) paintLine(pen, places);
  for (const point of all.filter(({ segment }) => segment === selected)) {
    pen.strokeStyle = theme.text;
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.arc(xOf(point.at), yOf(point.ns), 6, 0, 2 * Math.PI);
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
 * Of the points that fall on the same few pixels, leaves only the highest.
 * @param {PlacedPoint[]} places In the order of time.
 * @returns {PlacedPoint[]}
 */
function withoutOverlaps(places) {
  /** @type {Map<number, PlacedPoint>} */
  const spots = new Map();
  for (const place of places) {
    // One number for each square of 2 × 2 pixels.
    const spot = Math.round(place.x / 2) * 4096 + Math.round(place.y / 2);
    if (place.point.ns > (spots.get(spot)?.point.ns ?? -1)) spots.set(spot, place);
  }
  return [...spots.values()];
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
  for (const { x, y } of places) pen.lineTo(x, y);
  pen.stroke();
  pen.globalAlpha = 1;
  for (const { x, y, point } of places) {
    pen.beginPath();
    pen.arc(x, y, point.excess > 0 ? Math.max(radius, 2.2) : radius, 0, 2 * Math.PI);
    if (point.segment.kind === "fold") pen.stroke();
    else pen.fill();
  }
}
