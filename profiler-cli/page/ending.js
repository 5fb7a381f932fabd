// The section on how the run ends: what has become of the program, and where each thread was last.

import { aside, byId, make } from "./dom.js";
import { counted, duration, moment, percentile } from "./format.js";
import { callsOf, cells, data, isOpen, segments, shortName } from "./model.js";
import { linkTo, stackLines } from "./verdict.js";
/** @import { Range } from "./address.js" */
/** @import { LastStack } from "./data.js" */
/** @import { Segment } from "./model.js" */
/** @import { Opener } from "./verdict.js" */

/** Of a deeper stack, such as that of an overflow, only this many scopes at each end are listed. */
const SCOPES_AT_AN_END = 5;
const LAST_CALLS_LISTED = 5;

/**
 * @param {LastStack} stack
 * @returns {Segment[]} The thread's ended calls that lie in no other ended one, in the order of their ends.
 */
function endedCalls({ label, open }) {
  const thread = segments[open[0]]?.thread ?? data.threads.indexOf(label);
  const isOutermost = (/** @type {Segment} */ { caller }) => !caller || isOpen(caller);
  return segments
    .filter((it) => it.thread === thread && callsOf(it) > 0 && isOutermost(it))
    .sort((a, b) => a.end - b.end);
}

/**
 * @param {LastStack} stack
 * @param {Opener} open
 * @returns {HTMLElement[]} Its last calls. Those of one name in a row count as one.
 */
function lastCalls(stack, open) {
  /** @type {{ last: Segment, count: number, since: number }[]} */
  const runs = [];
  for (const call of endedCalls(stack)) {
    const run = runs.at(-1);
    if (run?.last.name === call.name) Object.assign(run, { last: call, count: run.count + callsOf(call) });
    else runs.push({ last: call, count: callsOf(call), since: run?.last.end ?? 0 });
  }
  const links = runs.slice(-LAST_CALLS_LISTED).flatMap(({ last, count, since }, index) => {
    const mayLackSome = cells.some(
      ({ thread, depth, end }) => thread === last.thread && depth === last.depth && end > since,
    );
    const times = count === 1 ? "" : `${mayLackSome ? "at least " : ""}${counted(count)} × `;
    return [index > 0 ? ", " : "", times, linkTo(last, open)];
  });
  return links.length > 0 ? [make("div", { className: "quiet" }, "Ended last: ", ...links)] : [];
}

/**
 * @param {Segment} scope
 * @param {LastStack} stack
 * @param {Opener} open
 * @returns {HTMLElement}
 */
function openScope(scope, { hang }, open) {
  const { extra, source } = scope;
  const usually = hang && segments[hang.segment] === scope ? `, usually ${percentile(hang.median, hang.exact)}` : "";
  const latest = [...new Map(extra.values)].map(([name, text]) => `${shortName(name)} = ${text}`);
  return make(
    "li",
    {},
    linkTo(scope, open, true),
    make("span", { className: usually ? "alarm" : "" }, ` for ${duration(scope.end - scope.start)}${usually} `),
    make("span", { className: "quiet" }, source),
    ...latest.map((value) => make("div", { className: "frame" }, value)),
  );
}

/**
 * @param {LastStack} stack
 * @returns {HTMLElement[]} What the thread waits for, and where it was last seen.
 */
function lastSeen({ wait, seen, stack }) {
  const sentences = [wait, seen && `Last seen ${seen}`].flatMap((text) => (text ? make("div", {}, text) : []));
  return [...sentences, ...stackLines(stack)];
}

/**
 * @param {LastStack} stack
 * @param {Opener} open
 * @returns {HTMLElement}
 */
function threadCard(stack, open) {
  const scopes = stack.open.map((index) => () => openScope(segments[index], stack, open));
  const more = scopes.length - 2 * SCOPES_AT_AN_END;
  if (more > 1) scopes.splice(SCOPES_AT_AN_END, more, () => make("li", {}, `… ${counted(more, "more scope")}`));
  const isIdle = scopes.length === 0;
  return make(
    "div",
    { className: "last-stack" },
    make(
      "div",
      {},
      make("strong", {}, stack.label),
      make(
        "span",
        { className: "quiet" },
        stack.isFuture ? " that was suspended" : ` last recorded at ${moment(stack.lastEvent)}`,
      ),
    ),
    isIdle ? make("div", {}, "In no scope") : make("ol", {}, ...scopes.map((item) => item())),
    ...lastSeen(stack),
    ...lastCalls(stack, open),
  );
}

/** @param {Opener} open */
export function showEnding(open) {
  if (!data.ending) return;
  const { life, title, about, timeOfDay, threads, deadlocks, notes } = data.ending;
  const hung = segments[threads[0].hang?.segment ?? -1];
  const isAlarming = life === "died" || deadlocks.length > 0 || Boolean(hung);
  const inScopes = counted(threads.filter((stack) => stack.open.length > 0).length, "thread");
  const unfinished = life === "finished" ? `, but the log leaves ${inScopes} in a scope` : "";
  const heading = title + (hung ? `, with ${threads[0].label} stuck in ${shortName(hung.name)}` : unfinished);
  const when = ` The log ends at ${moment(data.to)}${timeOfDay ? `, which is ${timeOfDay}` : ""}.`;
  const section = byId("ending");
  section.append(
    make(
      "details",
      { open: isAlarming || life !== "finished" },
      make("summary", {}, make("h2", {}, heading)),
      aside(about + (data.filters ? "" : when)),
      ...deadlocks.map((sentence) => make("p", { className: "verdict" }, make("strong", {}, sentence))),
      make("div", { className: "scroll cards" }, ...threads.map((stack) => threadCard(stack, open))),
      ...notes.map((note) => aside(`Note: ${note}.`)),
    ),
  );
  section.classList.toggle("alarming", isAlarming);
  section.hidden = false;
}

/**
 * @param {Segment} segment
 * @param {Opener} open
 * @returns {HTMLElement[]} For a scope that never ended, where in it its thread was last.
 */
export function hangBox(segment, open) {
  const stack = data.ending?.threads.find((it) => it.open.some((index) => segments[index] === segment));
  if (!stack) return [];
  const innermost = segments[stack.open[stack.open.length - 1]];
  const where = innermost === segment ? ["in this scope itself"] : ["in ", linkTo(innermost, open)];
  const state = stack.isFuture ? ["it waits to be polled again"] : ["its thread is ", ...where];
  const lead = make("div", {}, make("strong", {}, "When the log ends, ", ...state));
  return [make("div", { className: stack.hang === null ? "verdict ordinary" : "verdict" }, lead, ...lastSeen(stack))];
}

/**
 * @returns {{ segment: Segment, range: Range } | undefined} Where a program that died was last, or a future that
 * hangs. A thread that hangs needs none of this, because it is a spike.
 */
export function lastMoments() {
  const stack = data.ending?.threads[0];
  if (!stack || !(stack.hang ? stack.isFuture : data.ending?.life === "died")) return undefined;
  const [scopes, calls] = [stack.open.map((index) => segments[index]), endedCalls(stack)];
  const segment = scopes.at(-1) ?? calls.at(-1);
  if (!segment) return undefined;
  // The frame that it died in is the outermost scope that has a usual time. If that had hardly begun, the calls before
  // it say more.
  const frame = scopes.find(({ baseline }) => baseline && baseline.spikeAbove < Infinity);
  const hasBegun = frame && frame.busy > (frame.baseline?.median ?? 0) / 10;
  const from = (hasBegun ? frame : (calls.slice(-LAST_CALLS_LISTED).at(0) ?? segment)).start;
  return { segment, range: { from, to: segment.end } };
}
