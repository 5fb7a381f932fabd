// The report's data, linked into trees.

/** @import { Data, Extra, FoldTimes, Kind, Scope, SegmentRow } from "./data.js" */

/**
 * A call, poll or fold at its place in the timeline.
 * @typedef {object} Segment
 * @property {number} name An index into `data.names`, as are all names that are numbers.
 * @property {string} source
 * @property {number} thread An index into `data.threads`.
 * @property {number} depth
 * @property {number} start
 * @property {number} end
 * @property {number} busy The time inside the scope: for a fold or a future, that of all calls or polls.
 * @property {number} self
 * @property {number} series An index into `data.series`, or -1 if it is on no line of the cost chart.
 * @property {Kind} kind
 * @property {Extra} extra
 * @property {Baseline | undefined} baseline
 * @property {States | undefined} states Absent for a fold, a call under 2 ms, and where they are unknown.
 * @property {Segment | undefined} caller The scope around it on its thread.
 * @property {Segment | undefined} parent The scope that it works for, or else `caller`.
 * @property {Segment[]} children The segments whose `caller` or `parent` it is.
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
export const segments = linkSegments();
export const anyHasStates = segments.some(({ states }) => states);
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
/** The top of the flame graph, whose children are the roots. Its name is -1. */
export const allPaths = linkPaths();
const sharedStarts = findSharedStarts();
/** @type {Map<number, Scope>} */
export const scopeOfName = new Map(data.scopes.map((scope) => [scope.name, scope]));

/**
 * @param {SegmentRow} row
 * @returns {Segment} The segment, not yet linked to others.
 */
function segmentOfRow([site, thread, depth, start, length, self, , series, baseline, states, extra = {}]) {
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

/** @returns {Segment[]} */
function linkSegments() {
  const all = data.segments.map(segmentOfRow);
  data.segments.forEach(([, , , , , , callerIndex], index) => {
    const segment = all[index];
    const linked = all[segment.extra.link ?? -1];
    segment.caller = all[callerIndex];
    segment.parent = linked ?? segment.caller;
    segment.caller?.children.push(segment);
    if (linked !== segment.caller) linked?.children.push(segment);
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
 * A segment's ancestors and itself, outermost first.
 * @param {Segment} segment
 * @returns {Segment[]}
 */
export function lineage(segment) {
  // A set, because the links of a damaged log can form a ring.
  const line = new Set([segment]);
  for (const member of line) if (member.parent) line.add(member.parent);
  return [...line].reverse();
}

/**
 * All polls of a segment's future, or just the segment.
 * @param {Segment} segment
 * @returns {Segment[]}
 */
export function pollsOf(segment) {
  const id = segment.extra.future?.id;
  return id === undefined ? [segment] : segments.filter((other) => other.extra.future?.id === id);
}

/**
 * When a call began: for a future, its first poll.
 * @param {Segment} segment
 * @returns {number}
 */
export function beganAt(segment) {
  return segment.kind === "call" ? (segment.extra.future?.began ?? segment.start) : segment.start;
}

/**
 * @param {Segment} segment
 * @param {boolean} byWall Whether a future counts from its first poll to its end.
 * @returns {FoldTimes} For a single call, all three are its time.
 */
export function timesOf(segment, byWall) {
  const { fold } = segment.extra;
  if (fold) return (byWall ? fold.wall : undefined) ?? fold;
  const ns = byWall ? segment.end - beganAt(segment) : segment.busy;
  return { total: ns, min: ns, max: ns };
}

/**
 * @param {string} name As it is shown.
 * @param {number} start
 * @returns {Segment | undefined} The call, ended or not, that began then.
 */
export function callAt(name, start) {
  const isCall = (/** @type {Segment} */ segment) => segment.kind === "call" || isOpen(segment);
  return segments.find((it) => beganAt(it) === start && isCall(it) && shortName(it.name) === name);
}

/**
 * @param {Segment} segment
 * @returns {boolean} Whether its scope was not seen to end.
 */
export function isOpen({ kind }) {
  return kind === "open" || kind === "unfinished";
}

/**
 * @param {Segment} segment
 * @returns {number} How many ended calls it stands for.
 */
export function callsOf(segment) {
  return segment.kind === "call" ? 1 : (segment.extra.fold?.count ?? 0);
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
 * Cuts a name to about this many letters. If another name begins alike, it keeps the part where the two differ.
 * @param {number} name
 * @param {number} letters
 * @returns {string}
 */
export function cutName(name, letters) {
  const all = [...shortName(name)];
  if (all.length <= letters) return shortName(name);
  if (letters < 3) return "";
  const shared = sharedStarts.get(shortName(name)) ?? 0;
  const from = Math.min(shared - Math.floor(letters / 4), all.length - letters + 1);
  if (shared < letters - 1 || letters < 8 || from <= 0) return `${all.slice(0, letters - 1).join("")}…`;
  const rest = all.slice(from);
  return rest.length < letters ? `…${rest.join("")}` : `…${rest.slice(0, letters - 3).join("")}…`;
}

/** @returns {Map<string, number>} For each name, how many of its first letters some other name has too. */
function findSharedStarts() {
  const sorted = data.names.map(({ short }) => short).sort();
  const withNext = sorted.map((name, index) => {
    const next = [...(sorted[index + 1] ?? "")];
    return [...name, ""].findIndex((letter, at) => letter !== next[at]);
  });
  return new Map(sorted.map((name, index) => [name, Math.max(withNext[index], withNext[index - 1] ?? 0)]));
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
 * @param {Segment} segment
 * @returns {string}
 */
export function colourOf(segment) {
  return data.names[segment.name].colour;
}
