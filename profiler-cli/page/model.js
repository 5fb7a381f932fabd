// The report's data, linked into trees.

/** @import { Data, Extra, Kind, Scope } from "./data.js" */

/**
 * A call, poll or fold at its place in the timeline.
 * @typedef {object} Span
 * @property {number} name
 * @property {string} source
 * @property {number} thread
 * @property {number} depth
 * @property {number} start
 * @property {number} end
 * @property {number} busy Time inside it: for a fold or a future, that of all calls or polls.
 * @property {number} self
 * @property {number} series
 * @property {Kind} kind
 * @property {Extra} extra
 * @property {Span | undefined} parent The scope around it, or the one that it works for.
 * @property {Span[]} children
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
export const spans = linkSpans();
export const allPaths = linkPaths();
/** @type {Map<number, Scope>} */
export const scopeOfName = new Map(data.scopes.map((scope) => [scope.name, scope]));

/** @returns {Span[]} */
function linkSpans() {
  /** @type {Span[]} */
  const all = data.spans.map(([site, thread, depth, start, length, self, , series, extra = {}]) => {
    const [name, source] = data.sites[site];
    const kind = extra.kind ?? "call";
    const busy = extra.fold?.total ?? (kind === "call" ? extra.future?.busy : undefined) ?? length;
    const end = start + length;
    return {
      name,
      source,
      thread,
      depth,
      start,
      end,
      busy,
      self,
      series,
      kind,
      extra,
      parent: undefined,
      children: [],
    };
  });
  all.forEach((span, index) => {
    const around = all[data.spans[index][6]];
    const served = all[span.extra.link ?? -1];
    around?.children.push(span);
    if (served !== around) served?.children.push(span);
    span.parent = served ?? around;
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
 * @param {Span} span
 * @returns {string}
 */
export function colourOf(span) {
  return data.names[span.name].colour;
}
