// The report's data, linked into trees.

/** @import { Data, Extra, Kind, Scope, SpanRow } from "./data.js" */

/**
 * A call, poll or fold at its place in the timeline.
 * @typedef {object} Span
 * @property {number} name
 * @property {string} source
 * @property {number} thread
 * @property {number} depth
 * @property {number} start
 * @property {number} end
 * @property {number} busy The time inside the scope: for a fold or a future, that of all calls or polls.
 * @property {number} self
 * @property {number} series
 * @property {Kind} kind
 * @property {Extra} extra
 * @property {Baseline | undefined} baseline
 * @property {States | undefined} states Absent if they were not measured.
 * @property {Span | undefined} caller The scope around it on its thread.
 * @property {Span | undefined} parent The scope that it works for, or else `caller`.
 * @property {Span[]} children The spans whose `caller` or `parent` it is.
 */

/**
 * What the calls on one path usually take. A call that takes longer than `spikeAbove` is a spike.
 * @typedef {{ count: number, median: number, exact: boolean, spikeAbove: number }} Baseline
 */

/** @typedef {{ running: number, runnable: number, blocked: number, pageFaults: number }} States */

/**
 * Neighbouring scopes that were thinned out. `name` is that of the longest.
 * @typedef {Record<"name" | "thread" | "depth" | "start" | "end" | "count" | "longest", number>} Cell
 */

/**
 * All calls on one call path.
 * @typedef {object} Path
 * @property {number} name
 * @property {number} count
 * @property {number} total
 * @property {number} self
 * @property {number} width The self time of it and of all below it, work on other threads included.
 * @property {Path | undefined} parent
 * @property {Path[]} children
 */

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const THREAD_STATES = /** @type {const} */ (["running", "runnable", "blocked"]);
/** @type {Baseline[]} */
const baselines = data.baselines.map(([count, median, exact, spikeAbove]) => ({
  count,
  median,
  exact,
  spikeAbove: spikeAbove ?? Infinity,
}));
export const spans = linkSpans();
/** @type {Cell[]} */
export const cells = data.cells.map(([name, thread, depth, start, length, count, longest]) => ({
  name,
  thread,
  depth,
  start,
  end: start + length,
  count,
  longest,
}));
export const allPaths = linkPaths();
/** @type {Map<number, Scope>} */
export const scopeOfName = new Map(data.scopes.map((scope) => [scope.name, scope]));

/**
 * @param {SpanRow} row
 * @returns {Span} The span, not yet linked to others.
 */
function spanOfRow([site, thread, depth, start, length, self, , series, baseline, states, extra = {}]) {
  const [name, source] = data.sites[site];
  const kind = extra.kind ?? "call";
  return {
    name,
    source,
    thread,
    depth,
    start,
    end: start + length,
    busy: extra.fold?.total ?? (kind === "call" ? extra.future?.busy : undefined) ?? length,
    self,
    series,
    kind,
    extra,
    baseline: baselines[baseline],
    states: states ? { running: states[0], runnable: states[1], blocked: states[2], pageFaults: states[3] } : undefined,
    caller: undefined,
    parent: undefined,
    children: [],
  };
}

/** @returns {Span[]} */
function linkSpans() {
  const all = data.spans.map(spanOfRow);
  data.spans.forEach(([, , , , , , callerIndex], index) => {
    const span = all[index];
    const linked = all[span.extra.link ?? -1];
    span.caller = all[callerIndex];
    span.parent = linked ?? span.caller;
    span.caller?.children.push(span);
    if (linked !== span.caller) linked?.children.push(span);
  });
  return all;
}

/** @returns {Path} */
function linkPaths() {
  /** @type {Path} */
  const root = { name: -1, count: 0, total: 0, self: 0, width: data.flame.weight, parent: undefined, children: [] };
  const above = [root];
  for (const [name, depth, count, total, self, width] of data.flame.rows) {
    const parent = above[depth - 1];
    above[depth] = { name, count, total, self, width, parent, children: [] };
    parent.children.push(above[depth]);
  }
  return root;
}

/**
 * A span's ancestors and itself, outermost first.
 * @param {Span} span
 * @returns {Span[]}
 */
export function lineage(span) {
  // A set, because the links of a damaged log can form a ring.
  const line = new Set([span]);
  for (const member of line) if (member.parent) line.add(member.parent);
  return [...line].reverse();
}

/**
 * @param {Span} span
 * @returns {Path | undefined}
 */
export function pathOf(span) {
  /** @type {Path | undefined} */
  let path = allPaths;
  for (const step of lineage(span)) path = path?.children.find((child) => child.name === step.name);
  return path;
}

/**
 * All polls of a span's future, or just the span.
 * @param {Span} span
 * @returns {Span[]}
 */
export function pollsOf(span) {
  const id = span.extra.future?.id;
  return id === undefined ? [span] : spans.filter((other) => other.extra.future?.id === id);
}

/**
 * When a call began: for a future, its first poll.
 * @param {Span} span
 * @returns {number}
 */
export function beganAt(span) {
  return span.kind === "call" ? (span.extra.future?.began ?? span.start) : span.start;
}

/**
 * @param {Span} span
 * @returns {number} How many ended calls it stands for.
 */
export function callsOf(span) {
  return span.kind === "call" ? 1 : (span.extra.fold?.count ?? 0);
}

/**
 * @param {number} name
 * @returns {string}
 */
export function shortName(name) {
  return data.names[name].short;
}

/**
 * @param {number} name
 * @returns {string}
 */
export function fullName(name) {
  return data.names[name].full ?? data.names[name].short;
}

/**
 * @param {string | null} text
 * @returns {Scope | undefined} The scope with this short name.
 */
export function scopeShownAs(text) {
  return data.scopes.find(({ name }) => shortName(name) === text);
}

/**
 * @param {number} name
 * @param {string} query In lower case.
 * @returns {boolean} Whether the query is part of the name, either as it is shown or in full.
 */
export function matchesSearch(name, query) {
  return [shortName(name), fullName(name)].some((text) => text.toLowerCase().includes(query));
}

/**
 * @param {Span} span
 * @returns {string}
 */
export function colourOf(span) {
  return data.names[span.name].colour;
}
