// Explains one call: where its time went, against the other calls on its path.

import { byId, factList, make, swatch } from "./dom.js";
import { againstMedian, counted, duration, moment, remarksOn } from "./format.js";
import { beganAt, callsOf, colourOf, data, fullName, lineage, pathOf, pollsOf, shortName } from "./model.js";
/** @import { Segment } from "./model.js" */

/**
 * The children of one name, or without `longest` the call's own code.
 * @typedef {{ longest?: Segment, calls: number, ns: number, usual?: number }} Part
 */

const PARTS_LISTED = 30;
const VALUES_LISTED = 100;
/** A part is blamed if it holds this much of the time by which its parent exceeds the usual. */
const BLAME_SHARE = 0.4;
/** A call is explained if it takes this many times the usual. */
const SLOW_RATIO = 1.2;

/**
 * @param {Part} part
 * @returns {number}
 */
function excessOf({ ns, usual }) {
  return ns - (usual ?? 0);
}

/**
 * @param {Segment} segment
 * @returns {{ usual?: number, parts: Part[] }} `usual` is the mean over the path's other calls.
 */
function breakDown(segment) {
  const path = segment.kind === "call" ? pathOf(segment) : undefined;
  const others = (path?.count ?? 0) - 1;
  /** @type {(all: number | undefined, own: number) => number | undefined} */
  const usualOf = (all, own) => (all !== undefined && others > 0 ? Math.max(0, all - own) / others : undefined);
  /** @type {Map<number, Part & { longest: Segment }>} */
  const byName = new Map();
  for (const child of (segment.kind === "call" ? pollsOf(segment) : [segment]).flatMap((poll) => poll.children)) {
    const part = byName.get(child.name) ?? { longest: child, calls: 0, ns: 0 };
    part.calls += callsOf(child);
    part.ns += child.extra.fold?.total ?? child.end - child.start;
    if (child.busy > part.longest.busy) part.longest = child;
    byName.set(child.name, part);
  }
  for (const [name, part] of byName) {
    part.usual = usualOf(path?.children.find((child) => child.name === name)?.total, part.ns);
  }
  /** @type {Part[]} */
  const parts = [...byName.values()];
  if (callsOf(segment) > 0) parts.push({ calls: 0, ns: segment.self, usual: usualOf(path?.self, segment.self) });
  return { usual: usualOf(path?.total, segment.busy), parts: parts.sort((a, b) => excessOf(b) - excessOf(a)) };
}

/**
 * Follows the extra time of a slow call down to the deepest scope that holds much of it.
 * @param {Segment} segment
 * @param {(segment: Segment) => void} open
 * @returns {HTMLElement[]}
 */
function verdictOn(segment, open) {
  const { usual, parts } = breakDown(segment);
  if (usual === undefined || segment.busy < usual * SLOW_RATIO) return [];
  const enough = (segment.busy - usual) * BLAME_SHARE;
  /** @type {Part | undefined} */
  let blamed;
  const seen = new Set();
  for (let [part] = parts; part?.usual !== undefined && excessOf(part) >= enough && !seen.has(part.longest);) {
    if (part.longest || !blamed) blamed = part;
    if (!part.longest) break;
    seen.add(part.longest);
    [part] = breakDown(part.longest).parts;
  }
  if (!blamed) return [];
  const culprit = blamed.longest ? linkTo(blamed.longest, open) : "its own code";
  const calls = blamed.calls > 1 ? ` in ${counted(blamed.calls, "call")}` : "";
  const times = make("div", {}, `${duration(blamed.ns)}${calls}, usually ${duration(blamed.usual ?? 0)}`);
  return [make("div", { className: "verdict" }, "Slow because of ", culprit, times)];
}

/**
 * @param {Segment} segment
 * @param {(segment: Segment) => void} open
 * @param {Node[]} before
 * @returns {HTMLElement}
 */
function linkTo(segment, open, ...before) {
  return make(
    "button",
    { className: "link", title: fullName(segment.name), onclick: () => open(segment) },
    ...before,
    shortName(segment.name),
  );
}

/**
 * @param {Segment} segment
 * @param {(segment: Segment) => void} open
 * @returns {HTMLElement[]}
 */
function partsTable(segment, open) {
  const { parts } = breakDown(segment);
  const thinned = pollsOf(segment).reduce((sum, poll) => sum + (poll.extra.thinnedChildren ?? 0), 0);
  const notes = [];
  if (parts.length > PARTS_LISTED) notes.push(`And ${counted(parts.length - PARTS_LISTED)} more.`);
  if (thinned > 0) notes.push(`Not counted here: ${counted(thinned, "scope")} thinned out.`);
  if (segment.children.some((child) => child.thread !== segment.thread))
    notes.push("Work on other threads can add up to more than the call.");
  const rows = parts.slice(0, PARTS_LISTED).map(({ longest, calls, ns, usual }) => {
    const name = longest ? [linkTo(longest, open, swatch(colourOf(longest)))] : [swatch("transparent"), "(own code)"];
    const slow = usual !== undefined && ns > usual * SLOW_RATIO && ns - usual > segment.busy / 20;
    return make(
      "tr",
      {},
      make("td", {}, ...name),
      make("td", {}, longest ? counted(calls) : ""),
      make("td", { className: slow ? "alarm" : "" }, duration(ns)),
      make("td", { className: "quiet" }, usual === undefined ? "" : duration(usual)),
    );
  });
  const head = make(
    "tr",
    {},
    ...["Inside", "Calls", "Time"].map((text) => make("th", {}, text)),
    make("th", { title: "The mean over the other calls on this path" }, "Usually"),
  );
  const table = parts.some((part) => part.longest)
    ? [make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows))]
    : [];
  return [...table, ...notes.map((note) => make("p", { className: "quiet" }, note))];
}

/**
 * The values recorded in a call, below it, and in the calls around it.
 * @param {Segment} segment
 * @returns {HTMLElement[]}
 */
function valueList(segment) {
  const holders = new Set(pollsOf(segment));
  for (const holder of holders) holder.children.forEach((child) => holders.add(child));
  // A loop around the call holds the values of all its rounds, which would mislead.
  for (const around of lineage(segment).reverse()) {
    const names = (around.extra.values ?? []).map(([name]) => name);
    if (!around.extra.thinnedValues && new Set(names).size === names.length) holders.add(around);
  }
  /** @type {[string, string][]} */
  const pairs = [...holders].flatMap((holder) => {
    const where = holder.name === segment.name ? "" : ` (in ${shortName(holder.name)})`;
    return (holder.extra.values ?? []).map(
      ([name, text]) => /** @type {[string, string]} */ ([shortName(name) + where, text]),
    );
  });
  const thinned = [...holders].reduce((sum, holder) => sum + (holder.extra.thinnedValues ?? 0), 0);
  const more = thinned + Math.max(0, pairs.length - VALUES_LISTED);
  if (pairs.length + more === 0) return [];
  const rest = more > 0 ? [make("p", { className: "quiet" }, `And ${counted(more)} more.`)] : [];
  return [make("h3", {}, "Values"), factList(pairs.slice(0, VALUES_LISTED)), ...rest];
}

/**
 * @param {Segment | undefined} segment
 * @param {(segment: Segment) => void} open
 */
export function showDetails(segment, open) {
  const panel = byId("details");
  panel.scrollTop = 0;
  if (!segment) {
    const hint = "Click a point in the cost chart, or a scope in the timeline, to see where its time went.";
    return panel.replaceChildren(make("h2", {}, "One call"), make("p", { className: "quiet" }, hint));
  }
  const ratio = againstMedian(segment);
  const figure = make(
    "p",
    { hidden: segment.kind === "value" || segment.extra.fold?.count === 0 },
    make("span", { className: "figure" }, duration(segment.busy)),
    make("span", { className: "quiet" }, ratio && ` · ${ratio}`),
  );
  const around = lineage(segment)
    .slice(-5, -1)
    .flatMap((step) => [linkTo(step, open), " › "]);
  const frame = data.series[segment.series]?.label ?? "";
  /** @type {[string, string][]} */
  const facts = [
    ["Plotted as", frame === shortName(segment.name) ? "" : frame],
    ["Thread", data.threads[segment.thread]],
    ["Start", data.timed ? moment(beganAt(segment)) : ""],
    ["Source", segment.source],
    ["Name", data.names[segment.name].full ?? ""],
  ];
  panel.replaceChildren(
    make("p", { className: "quiet", hidden: around.length === 0 }, ...around),
    make("h2", {}, swatch(colourOf(segment)), shortName(segment.name)),
    figure,
    ...remarksOn(segment).map((remark) => make("p", { className: "wraps" }, `${remark}.`)),
    ...verdictOn(segment, open),
    ...partsTable(segment, open),
    ...valueList(segment),
    make("h3", {}, "Where"),
    factList(facts.filter(([, value]) => value)),
  );
}
