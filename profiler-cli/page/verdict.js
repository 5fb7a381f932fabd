// Shows why a call was slow. The verdicts come from the code of `perfinfo slowest`; nothing is decided here.

import { make, swatch } from "./dom.js";
import { byteCount, counted, duration } from "./format.js";
import {
  beganAt,
  callsOf,
  colourOf,
  data,
  fullName,
  lineage,
  pollsOf,
  scopeOfName,
  segments,
  shortName,
} from "./model.js";
/** @import { Finding, SlowFuture, TypicalCall, Usage, Verdict } from "./data.js" */
/** @import { Segment } from "./model.js" */

/** @typedef {(segment: Segment) => void} Opener Selects a segment, and shows it. */

/** In the order of the figures of a `Usage`. */
const MEASURES = [
  { label: "Running", format: duration, canBeRough: true },
  { label: "Runnable", format: duration, canBeRough: true },
  { label: "Blocked", format: duration, canBeRough: true },
  { label: "Page faults", format: counted, canBeRough: true },
  { label: "Allocations", format: counted, canBeRough: false },
  { label: "Allocated", format: byteCount, canBeRough: false },
];
/** The largest value of `--top`. */
const MOST_RANKED = 65535;

/** @type {Map<Segment, Verdict>} */
export const verdictOf = new Map(data.verdicts.map((verdict) => [segments[verdict.segment], verdict]));

/**
 * @param {Segment} segment
 * @param {Opener} open
 * @param {boolean} [hasSwatch]
 * @returns {HTMLElement} A button with its name, which opens it.
 */
export function linkTo(segment, open, hasSwatch = false) {
  const content = [...(hasSwatch ? [swatch(colourOf(segment))] : []), shortName(segment.name)];
  return make("button", { className: "link", title: fullName(segment.name), onclick: () => open(segment) }, ...content);
}

/**
 * @param {Finding[]} findings
 * @returns {HTMLElement[]}
 */
export function findingLines(findings) {
  return findings.flatMap(([sentence, ...stack], index) => [
    make("div", {}, index > 0 ? "Also " : "", make(index > 0 ? "span" : "strong", { className: "sentence" }, sentence)),
    ...stackLines(stack),
  ]);
}

/**
 * @param {string[]} stack
 * @returns {HTMLElement[]}
 */
export function stackLines(stack) {
  return stack.map((frame) => make("div", { className: "quiet frame" }, frame));
}

/**
 * @param {Segment} segment
 * @returns {SlowFuture | undefined} The cause of its latency, if the page has that.
 */
export function latencyOf(segment) {
  const isIt = (/** @type {SlowFuture} */ { name, start }) =>
    start === beganAt(segment) && name === shortName(segment.name);
  return segment.kind === "call" ? data.latency.calls.find(isIt) : undefined;
}

/**
 * @param {Verdict} verdict
 * @returns {TypicalCall}
 */
export function typicalOf(verdict) {
  return data.typicalCalls[verdict.typical];
}

/**
 * The segments directly inside a call, in any of its polls, and those that work for it.
 * @param {Segment} segment
 * @returns {Segment[]}
 */
export function childrenOfCall(segment) {
  return (segment.kind === "call" ? pollsOf(segment) : [segment]).flatMap((poll) => poll.children);
}

/**
 * @param {Segment} call
 * @param {number[]} path
 * @returns {Segment | undefined} The longest segment at this path below the call, if the page has one.
 */
function longestAt(call, path) {
  let level = childrenOfCall(call);
  /** @type {Segment[]} */
  let found = [];
  for (const name of path) {
    found = level.filter((segment) => segment.name === name);
    level = found.flatMap((segment) => segment.children);
  }
  return found.sort((a, b) => b.busy - a.busy)[0];
}

/**
 * @param {string} word
 * @returns {string} The word as it must be typed in a shell.
 */
export function quoted(word) {
  return /^[\w:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * @param {Segment} call
 * @returns {string[]} The arguments with which `perfinfo slowest` explains it.
 */
function argumentsFor(call) {
  const name = shortName(call.name).includes("…") ? fullName(call.name) : shortName(call.name);
  const count = Math.min(scopeOfName.get(call.name)?.count ?? MOST_RANKED, MOST_RANKED);
  const which = data.timed ? `--near ${(beganAt(call) / 1e9).toFixed(9).replace(/\.?0+$/, "")}s` : `--top ${count}`;
  return [(name.startsWith("-") ? "--task_name=" : "") + quoted(name), which];
}

/**
 * @param {string} lead The start of the sentence.
 * @param {string[]} flags
 * @returns {HTMLElement} A note with a command.
 */
export function commandNote(lead, ...flags) {
  const words = ["perfinfo slowest", ...flags];
  const where = data.filters ? "on the same log, with the same filters" : "on the same log";
  const command = make("code", { className: "command" }, words.join(" "));
  return make("p", { className: "quiet" }, `${lead}, run this ${where}: `, command);
}

/**
 * @param {Segment} segment It has no verdict.
 * @param {Opener} open
 * @returns {HTMLElement[]} Why it has none, and where to find one.
 */
function inPlaceOfVerdict(segment, open) {
  /** @type {(...children: (Node | string)[]) => HTMLElement[]} */
  const note = (...children) => [make("p", { className: "quiet" }, ...children)];
  if (segment.kind === "poll") {
    const call = pollsOf(segment).find((poll) => poll.kind === "call");
    return call ? note("For the cause, open the whole call: ", linkTo(call, open)) : [];
  }
  if (callsOf(segment) === 0) return [];
  if (segment.kind === "fold") return note("No cause: the log has only the sum of these calls.");
  if (scopeOfName.get(segment.name)?.count === 1) return note("No cause: there is no other call to compare it with.");
  const outermost = lineage(segment).find(({ name, kind }) => name === segment.name && kind === "call");
  if (outermost && outermost !== segment) {
    return note("In a recursion, only the outermost call has a cause: ", linkTo(outermost, open));
  }
  return [commandNote("This page has no cause for this call. To get it", ...argumentsFor(segment))];
}

/**
 * @param {Segment} segment
 * @param {Opener} open
 * @returns {HTMLElement[]}
 */
export function verdictBox(segment, open) {
  const verdict = verdictOf.get(segment);
  if (!verdict) return inPlaceOfVerdict(segment, open);
  const typical = typicalOf(verdict);
  const against = `the typical ${shortName(typical.name)} of ${duration(typical.busy)}`;
  if (verdict.findings.length === 0) return [make("p", { className: "quiet wraps" }, `No slower than ${against}.`)];
  const blamed = longestAt(segment, verdict.path ?? []);
  const isSpike = segment.busy > (segment.baseline?.spikeAbove ?? Infinity);
  const box = make(
    "div",
    { className: isSpike ? "verdict" : "verdict ordinary" },
    ...findingLines(verdict.findings),
    make("div", { className: "quiet" }, `Against ${against}.`),
  );
  if (blamed) box.append(make("div", { className: "quiet" }, "Open ", linkTo(blamed, open)));
  return [box];
}

/**
 * @param {Segment} segment
 * @returns {HTMLElement[]} For a future, the cause of its latency, or the command for that.
 */
export function latencyBox(segment) {
  if (segment.kind !== "call" || !segment.extra.future) return [];
  const latency = latencyOf(segment);
  if (!latency) return [commandNote("For the cause of its latency", ...argumentsFor(segment), "--wall")];
  const lead = `By wall time: ${duration(latency.wall)}, usually ${duration(latency.median)}`;
  return [make("div", { className: "verdict" }, make("div", {}, lead), ...findingLines(latency.findings))];
}

/**
 * @param {Segment} segment
 * @returns {HTMLElement[]} What the call used, beside what the typical call used.
 */
export function usageTable(segment) {
  const verdict = verdictOf.get(segment);
  if (!verdict) return [];
  /** @type {Usage[]} */
  const both = [verdict.usage, typicalOf(verdict).usage].map((usage) => usage ?? [[], false]);
  const rows = MEASURES.flatMap(({ label, format, canBeRough }, index) => {
    const [own, typical] = both.map(([figures, rough]) => {
      const figure = figures[index] ?? null;
      return figure === null ? "?" : (rough && canBeRough ? "~" : "") + format(figure);
    });
    if (own === "?" && typical === "?") return [];
    return make("tr", {}, make("td", {}, label), make("td", {}, own), make("td", { className: "quiet" }, typical));
  });
  if (rows.length === 0) return [];
  const head = make("tr", {}, ...["Usage", "This call", "Typical"].map((text) => make("th", {}, text)));
  const table = make("table", { className: "usage" }, make("thead", {}, head), make("tbody", {}, ...rows));
  const roughNote = "~ rough: in so short a call, a stall or a page fault may be charged to a neighbour.";
  return both.some(([, rough]) => rough) ? [table, make("p", { className: "quiet" }, roughNote)] : [table];
}
