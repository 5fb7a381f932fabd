// The columns of the summary, and how they are made to fit the window.

import { byId } from "./dom.js";
import { byteCount, counted, duration, percentile } from "./format.js";
import { data, shortName } from "./model.js";
/** @import { Scope } from "./data.js" */

/** @typedef {Exclude<keyof Scope, "histogram" | "future" | "latency" | "exact" | "rough">} ColumnKey */
/**
 * @typedef {object} Column
 * @property {ColumnKey} key
 * @property {string} title
 * @property {(value: number, scope: Scope) => string} format
 * @property {(scope: Scope) => boolean} [onlyIfAny] The column is left out unless this holds for some scope.
 */

/** @type {Column["format"]} */
const asCount = (count) => counted(count);
/** @type {Column["format"]} */
const asPercentile = (ns, { exact }) => percentile(ns, exact);
/** @type {Column["format"]} */
const asEstimable = (ns, { untimed }) => percentile(ns, untimed === 0);
/** @type {(format: Column["format"]) => Column["format"]} */
const markedIfRough = (format) => (value, scope) => (scope.rough ? "~" : "") + format(value, scope);
const hasStates = (/** @type {Scope} */ scope) => scope.running !== null;
const hasAllocations = (/** @type {Scope} */ scope) => scope.allocations !== null;

/** @type {Column[]} */
const ALL_COLUMNS = [
  { key: "name", title: "Scope", format: shortName },
  { key: "count", title: "Calls", format: asCount },
  { key: "untimed", title: "Untimed", format: asCount, onlyIfAny: ({ untimed }) => untimed > 0 },
  { key: "self", title: "Self", format: asEstimable },
  { key: "total", title: "Total", format: asEstimable },
  { key: "wall", title: "Wall", format: duration, onlyIfAny: ({ wall, total }) => wall !== total },
  { key: "mean", title: "Mean", format: asEstimable },
  { key: "median", title: "Median", format: asPercentile },
  { key: "p99", title: "p99", format: asPercentile },
  { key: "max", title: "Max", format: duration },
  { key: "panics", title: "Panics", format: asCount, onlyIfAny: ({ panics }) => panics > 0 },
  { key: "running", title: "Running", format: markedIfRough(duration), onlyIfAny: hasStates },
  { key: "runnable", title: "Runnable", format: markedIfRough(duration), onlyIfAny: hasStates },
  { key: "blocked", title: "Blocked", format: markedIfRough(duration), onlyIfAny: hasStates },
  { key: "pageFaults", title: "Faults", format: markedIfRough(asCount), onlyIfAny: hasStates },
  { key: "allocations", title: "Allocs", format: asCount, onlyIfAny: hasAllocations },
  { key: "allocatedBytes", title: "Bytes", format: byteCount, onlyIfAny: hasAllocations },
];

/** The first is the scope's name. */
export const columns = ALL_COLUMNS.filter(({ onlyIfAny }) => !onlyIfAny || data.scopes.some(onlyIfAny));

/**
 * Gives the table the first layout in which no figure is cut off: beside the histogram, above it, or with each row
 * wrapped onto several lines. `style.css` has the layouts.
 */
export function fitColumns() {
  const [pair, scroller] = [byId("summary-pair"), byId("summary-scroll")];
  for (const layout of ["beside", "above"]) {
    pair.dataset.layout = layout;
    if (scroller.scrollWidth <= scroller.clientWidth) return;
  }
  const headings = [...byId("summary-head").children].slice(1);
  pair.style.setProperty("--figure-width", `${Math.max(...headings.map((heading) => heading.clientWidth))}px`);
  pair.dataset.layout = "wrapped";
}
