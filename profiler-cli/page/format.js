// Numbers and spans in words.

import { beganAt, data, shortName } from "./model.js";
/** @import { Span } from "./model.js" */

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
  const value = ns / size;
  const decimals = size === 1 ? 0 : Number(value < 99.95) + Number(value < 9.995);
  return `${value.toFixed(decimals)} ${name}`;
}

/**
 * @param {number} ns
 * @returns {string} A moment of the run.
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
 * @param {Span} span
 * @returns {string[]} What sets it apart from a plain call.
 */
export function remarksOn(span) {
  const { fold, future, link, panicked, cancelled } = span.extra;
  const remarks = [];
  if (fold?.count) {
    const range = `${duration(fold.min)} to ${duration(fold.max)}`;
    remarks.push(`${counted(fold.count, "folded call")} of ${range}, somewhere in this stretch`);
  } else if (fold) {
    remarks.push("Not counted: it is filtered out, or only holds folded children");
  }
  if (span.kind === "poll") remarks.push("One poll of a future");
  if (span.kind === "call" && future) {
    const wall = duration(span.end - future.began);
    remarks.push(`A future: busy in ${counted(future.polls, "poll")} over ${wall}`);
  }
  if (span.kind === "unfinished") remarks.push("Unfinished: it ran at least this long");
  if (span.kind === "open") remarks.push("Not seen to end: it ran at least this long");
  if (link !== undefined) {
    remarks.push(link >= 0 && span.parent ? `Works for ${shortName(span.parent.name)}` : "Works for another scope");
  }
  if (panicked) remarks.push("Ended by a panic");
  if (cancelled) remarks.push("Cancelled");
  return remarks;
}

/**
 * @param {Span} span
 * @returns {string[]} The lines of its tooltip.
 */
export function describe(span) {
  const values = (span.extra.values ?? []).slice(0, 4).map(([name, text]) => `${shortName(name)} = ${text}`);
  const place = data.threads[span.thread] + (data.timed ? `, at ${moment(beganAt(span))}` : "");
  if (span.kind === "value") return [...values, place];
  if (span.extra.fold?.count === 0) return [shortName(span.name), place, ...remarksOn(span)];
  const ended = span.kind !== "open" && span.kind !== "unfinished" && span.kind !== "poll";
  const time = duration(span.busy) + (ended ? ` (self ${duration(span.self)})` : "");
  return [shortName(span.name), time, place, ...remarksOn(span), ...values];
}
