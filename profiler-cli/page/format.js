// Turns numbers and segments into text.

import { beganAt, data, isOpen, shortName, THREAD_STATES, timesOf } from "./model.js";
/** @import { FoldTimes } from "./data.js" */
/** @import { Segment } from "./model.js" */

/**
 * @param {number} ns
 * @returns {[size: number, name: string]} The unit that suits it.
 */
export function unitOf(ns) {
  if (ns < 999.5) return [1, "ns"];
  if (ns < 999.5e3) return [1e3, "µs"];
  return ns < 999.5e6 ? [1e6, "ms"] : [1e9, "s"];
}

/**
 * @param {number} ns
 * @returns {string} Three significant digits, as in perfinfo's tables.
 */
export function duration(ns) {
  const [size, name] = unitOf(ns);
  return `${size === 1 ? ns.toFixed(0) : threeDigits(ns / size)} ${name}`;
}

/**
 * @param {number} value At least 1.
 * @returns {string}
 */
function threeDigits(value) {
  return value.toFixed(Number(value < 99.95) + Number(value < 9.995));
}

/**
 * @param {number} ns
 * @param {boolean} exact
 * @returns {string} The duration, after a `~` if it is approximate.
 */
export function percentile(ns, exact) {
  return (exact ? "" : "~") + duration(ns);
}

/**
 * @param {number} bytes
 * @returns {string} The size in powers of 1024, as in perfinfo's tables.
 */
export function byteCount(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let power = 0;
  while (power < units.length - 1 && bytes / 1024 ** power >= 1023.5) power++;
  return `${power === 0 ? bytes : threeDigits(bytes / 1024 ** power)} ${units[power]}`;
}

/**
 * @param {number} ns
 * @returns {string} A moment of the run, as `--from` and `--to` count it.
 */
export function moment(ns) {
  return `${(ns / 1e9).toFixed(6)} s`;
}

/**
 * @param {number} count
 * @param {string} [noun]
 * @returns {string}
 */
export function counted(count, noun) {
  const digits = count.toLocaleString("en-US");
  return noun ? `${digits} ${noun}${count === 1 ? "" : "s"}` : digits;
}

/**
 * @param {Segment} segment
 * @param {boolean} byWall
 * @returns {string} The time that it stands for in the cost chart: for a fold, that of its longest call.
 */
export function timeOf(segment, byWall) {
  return (isOpen(segment) ? "≥ " : "") + duration(timesOf(segment, byWall).max);
}

/**
 * @param {Segment} segment
 * @param {boolean} byWall
 * @returns {string} What `timeOf` is the time of. Empty for a plain call.
 */
export function meaningOfTime({ extra: { fold, future } }, byWall) {
  const clock = byWall && (fold?.wall || future) ? "wall time" : "";
  const folded = fold && fold.count > 1 ? `the longest of ${counted(fold.count, "folded call")}` : "";
  return [clock, folded].filter(Boolean).join(", ");
}

/**
 * @param {Segment} segment
 * @returns {string[]} What sets it apart from a plain call.
 */
export function remarksOn(segment) {
  const { fold, future, link, holder, panicked, cancelled } = segment.extra;
  const remarks = [];
  if (fold?.count) {
    const range = (/** @type {FoldTimes} */ { min, max, total }) =>
      `${duration(min)} to ${duration(max)}, ${duration(total)} in all`;
    remarks.push(`${counted(fold.count, "folded call")} of ${range(fold)}, somewhere in this stretch`);
    if (fold.wall) remarks.push(`That is their busy time. Their wall time is ${range(fold.wall)}`);
  } else if (fold) {
    remarks.push("Not counted: it is filtered out, or only holds folded children");
  }
  if (segment.kind === "poll") remarks.push("One poll of a future");
  if (segment.kind === "call" && future) {
    const wall = duration(segment.end - future.began);
    remarks.push(`A future: busy in ${counted(future.polls, "poll")} over ${wall}`);
  }
  if (segment.kind === "unfinished") remarks.push("Unfinished: it ran at least this long");
  if (segment.kind === "open") remarks.push("Not seen to end: it ran at least this long");
  if (link !== undefined) {
    remarks.push(
      link >= 0 && segment.parent ? `Works for ${shortName(segment.parent.name)}` : "Works for another scope",
    );
  }
  if (holder) remarks.push(`The lock was last taken by thread ${holder}`);
  if (panicked) remarks.push("Ended by a panic");
  if (cancelled) remarks.push("Cancelled");
  return remarks;
}

/**
 * @param {Segment} segment
 * @returns {string} How a call compares with the others on its path. Empty if the segment is no call.
 */
export function againstMedian({ kind, busy, baseline, extra }) {
  if (!baseline || !(kind === "call" || (extra.overdue && baseline.count > 0))) return "";
  const { count, median, exact, spikeAbove } = baseline;
  const calls = counted(count, data.filters ? "filtered call" : "call");
  if (spikeAbove === Infinity) return `its path has only ${calls}`;
  if (median === 0) return "";
  const ratio = busy / median;
  return `${ratio < 100 ? ratio.toFixed(1) : counted(Math.round(ratio))} × the median of ${percentile(median, exact)} (${calls} on its path)`;
}

/**
 * @param {Segment} segment
 * @returns {string[]} What was measured of its thread states, page faults and allocations.
 */
function usageOf({ states, kind, extra: { allocated, future } }) {
  const lines = [];
  if (states) lines.push(THREAD_STATES.map((state) => `${state} ${duration(states[state])}`).join(", "));
  if (states?.pageFaults) lines.push(counted(states.pageFaults, "page fault"));
  if (allocated) lines.push(`${counted(allocated.count, "allocation")} of ${byteCount(allocated.bytes)} in all`);
  return kind === "call" && future ? lines.map((line) => `Last poll: ${line}`) : lines;
}

/**
 * @param {Segment} segment
 * @param {boolean} [byWall]
 * @returns {string[]} The lines of its tooltip.
 */
export function describe(segment, byWall = false) {
  const values = (segment.extra.values ?? []).slice(0, 4).map(([name, text]) => `${shortName(name)} = ${text}`);
  const place = data.threads[segment.thread] + (data.timed ? `, at ${moment(beganAt(segment))}` : "");
  if (segment.kind === "value") return [...values, place];
  if (segment.extra.fold?.count === 0) return [shortName(segment.name), place, ...remarksOn(segment)];
  const meaning = meaningOfTime(segment, byWall) || (segment.kind === "call" ? `self ${duration(segment.self)}` : "");
  const time = timeOf(segment, byWall) + (meaning && ` (${meaning})`);
  return [shortName(segment.name), time, ...usageOf(segment), place, ...remarksOn(segment), ...values];
}
