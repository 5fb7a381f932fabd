// The panel for one call: why it was slow, what is inside it, its values, and where it ran.

import { byId, factList, make, swatch } from "./dom.js";
import { hangBox } from "./ending.js";
import { againstMedian, counted, duration, meaningOfTime, moment, remarksOn, timeOf } from "./format.js";
import { beganAt, callsOf, colourOf, data, isOpen, lineage, pollsOf, shortName } from "./model.js";
import { childrenOfCall, latencyBox, linkTo, typicalOf, usageTable, verdictBox, verdictOf } from "./verdict.js";
/** @import { TypicalCall } from "./data.js" */
/** @import { Segment } from "./model.js" */

/**
 * A part of a call's time.
 * @typedef {object} Part
 * @property {Segment} [longest] The longest of the children that share a name. Absent for the call's self time.
 * @property {boolean} isWorker Whether they were given the call as their parent, and so ran beside it.
 * @property {number} calls
 * @property {number} ns
 * @property {boolean} [isUnended] Whether one of them never ended.
 */

const PARTS_LISTED = 30;
const VALUES_LISTED = 100;
/** Values tell which call this is, so up to this many stand above the tables, where they are seen without scrolling. */
const FEW_VALUES = 4;

/**
 * @param {Segment} segment
 * @returns {Part[]}
 */
function partsOf(segment) {
  const polls = new Set(pollsOf(segment));
  /** @type {Map<string, Part & { longest: Segment }>} */
  const byName = new Map();
  for (const child of childrenOfCall(segment)) {
    const isWorker = !child.caller || !polls.has(child.caller);
    const key = `${child.name} ${isWorker}`;
    const part = byName.get(key) ?? { longest: child, isWorker, calls: 0, ns: 0 };
    part.isUnended ||= isOpen(child);
    part.calls += callsOf(child);
    part.ns += child.extra.fold?.total ?? child.end - child.start;
    if (child.busy > part.longest.busy) part.longest = child;
    byName.set(key, part);
  }
  const selfTime = callsOf(segment) > 0 ? [{ isWorker: false, calls: 0, ns: segment.self }] : [];
  return [...byName.values(), ...selfTime];
}

/**
 * @param {Part} part
 * @param {TypicalCall} typical
 * @returns {number | undefined} The time of the same part in the typical call, if the page knows it.
 */
function typicalTime({ longest, isWorker }, typical) {
  if (!longest) return typical.self;
  const child = typical.children.find((child) => child.name === longest.name && child.isWorker === isWorker);
  return child?.time ?? (typical.hasMoreChildren ? undefined : 0);
}

/**
 * @param {Segment} segment
 * @param {(segment: Segment) => void} open
 * @returns {HTMLElement[]}
 */
function partsTable(segment, open) {
  const [parts, verdict] = [partsOf(segment), verdictOf.get(segment)];
  // The typical call's times are sums over all levels of a recursion, whereas these parts are of one level.
  const isRecursive = parts.some(({ longest, isWorker }) => longest?.name === segment.name && !isWorker);
  const typical = verdict && !isRecursive && !typicalOf(verdict).isRecursive ? typicalOf(verdict) : undefined;
  const compared = parts.map((part) => ({ ...part, typicalNs: typical && typicalTime(part, typical) }));
  compared.sort((a, b) => b.ns - (b.typicalNs ?? 0) - (a.ns - (a.typicalNs ?? 0)));
  const rows = compared.slice(0, PARTS_LISTED).map(({ longest, isWorker, calls, ns, isUnended, typicalNs }) => {
    const name = longest ? [linkTo(longest, open, true)] : [swatch("transparent"), "(self)"];
    return make(
      "tr",
      {},
      make("td", {}, ...name, isWorker ? " [workers]" : ""),
      make("td", {}, calls > 0 ? counted(calls) : ""),
      make("td", {}, (isUnended ? "≥ " : "") + duration(ns)),
      make("td", { className: "quiet" }, typicalNs === undefined ? "" : duration(typicalNs)),
    );
  });
  const titles = ["Inside", "Calls", "Time", typical ? "Typical" : ""];
  const head = make("tr", {}, ...titles.map((text) => make("th", {}, text)));
  const table = make("table", { className: "parts" }, make("thead", {}, head), make("tbody", {}, ...rows));

  const thinned = pollsOf(segment).reduce((sum, poll) => sum + (poll.extra.thinnedChildren ?? 0), 0);
  const notes = [];
  if (parts.length > PARTS_LISTED) notes.push(`And ${counted(parts.length - PARTS_LISTED)} more.`);
  if (thinned > 0) notes.push(`Not in the table: ${counted(thinned, "scope")} thinned out.`);
  if (parts.some((part) => part.isWorker)) notes.push("Workers run beside the call, so they can add up to more.");
  const paragraphs = notes.map((note) => make("p", { className: "quiet" }, note));
  return parts.some((part) => part.longest) ? [table, ...paragraphs] : paragraphs;
}

/**
 * @param {Segment} segment
 * @returns {boolean} Whether it recorded no name twice. A loop does, and most of its values are from other rounds.
 */
function hasSingleValues({ extra: { values = [], thinnedValues } }) {
  return !thinnedValues && new Set(values.map(([name]) => name)).size === values.length;
}

/**
 * The values recorded in a call and below it, and those of its callers that belong to it.
 * @param {Segment} segment
 * @returns {{ elements: HTMLElement[], count: number }}
 */
function valueList(segment) {
  const inside = new Set(pollsOf(segment));
  for (const member of inside) member.children.forEach((child) => inside.add(child));
  /** @type {(recorder: Segment, values?: [number, string][]) => [string, string][]} */
  const labelled = (recorder, values = recorder.extra.values ?? []) => {
    const where = recorder.name === segment.name ? "" : ` (in ${shortName(recorder.name)})`;
    // Of a scope that never ended, the last values matter.
    return (isOpen(recorder) ? [...new Map(values)] : values).map(([name, text]) => [shortName(name) + where, text]);
  };
  // These come first, because a call can have any number of its own.
  const fromVerdict = verdictOf.get(segment)?.callerValues ?? [];
  /** @type {[string, string][]} */
  const pairs = fromVerdict.map(([name, text]) => [`${shortName(name)} (in a caller)`, text]);
  const callers = lineage(segment).filter(
    (caller) => !inside.has(caller) && (isOpen(segment) || hasSingleValues(caller)),
  );
  const fromCallers = callers.reverse().flatMap((caller) => {
    const others = (caller.extra.values ?? []).filter(([name]) => fromVerdict.every(([known]) => known !== name));
    return labelled(caller, others);
  });
  const all = [...pairs, ...[...inside].flatMap((member) => labelled(member)), ...fromCallers];
  const thinned = [...inside].reduce((sum, member) => sum + (member.extra.thinnedValues ?? 0), 0);
  const more = thinned + Math.max(0, all.length - VALUES_LISTED);
  if (all.length + more === 0) return { elements: [], count: 0 };
  const rest = more > 0 ? [make("p", { className: "quiet" }, `And ${counted(more)} more.`)] : [];
  return { elements: [make("h3", {}, "Values"), factList(all.slice(0, VALUES_LISTED)), ...rest], count: all.length };
}

/**
 * @param {Segment | undefined} segment
 * @param {(segment: Segment) => void} open
 * @param {boolean} byWall Whether it is plotted by its wall time.
 */
export function showDetails(segment, open, byWall) {
  const panel = byId("details");
  panel.scrollTop = 0;
  if (!segment) {
    const hint = "Click a point in the cost chart, or a scope in the timeline, to see where its time went.";
    return panel.replaceChildren(make("h2", {}, "One call"), make("p", { className: "quiet" }, hint));
  }
  const ratio = meaningOfTime(segment, byWall) || againstMedian(segment);
  const figure = make(
    "p",
    { hidden: segment.kind === "value" || segment.extra.fold?.count === 0 },
    make("span", { className: "figure" }, timeOf(segment, byWall)),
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
  const hasWaited = segment.end - beganAt(segment) > 1.1 * segment.busy;
  const [values, tables] = [valueList(segment), [...partsTable(segment, open), ...usageTable(segment)]];
  panel.replaceChildren(
    make("p", { className: "quiet", hidden: around.length === 0 }, ...around),
    make("h2", {}, swatch(colourOf(segment)), shortName(segment.name)),
    figure,
    ...remarksOn(segment).map((remark) => make("p", { className: "wraps" }, `${remark}.`)),
    ...hangBox(segment, open),
    ...(byWall && segment.kind === "call" ? [] : verdictBox(segment, open)),
    ...(byWall || hasWaited ? latencyBox(segment) : []),
    ...(values.count <= FEW_VALUES ? [...values.elements, ...tables] : [...tables, ...values.elements]),
    make("h3", {}, "Where"),
    factList(facts.filter(([, value]) => value)),
  );
}
