// The section on futures: the calls with the longest wall times, and why they took so long.

import { aside, byId, make } from "./dom.js";
import { duration, moment } from "./format.js";
import { callAt, data } from "./model.js";
import { findingLines, linkTo } from "./verdict.js";
/** @import { Opener } from "./verdict.js" */

/** @param {Opener} open */
export function showLatency(open) {
  const { calls, note } = data.latency;
  if (calls.length === 0 && note === null) return;
  const boxes = calls.map(({ name, start, wall, median, findings }) => {
    const call = callAt(name, start);
    const facts = `: ${duration(wall)} at ${moment(start)}, usually ${duration(median)}`;
    const title = make("div", {}, call ? linkTo(call, open) : name, facts);
    return make("div", { className: "verdict ordinary" }, title, ...findingLines(findings));
  });
  const about = make("p", { className: "quiet" }, "The slowest calls of futures, by wall time");
  byId("latency").append(
    make("div", { className: "bar" }, make("h2", {}, "Latency"), about),
    ...boxes,
    ...(note ? [aside(`Note: ${note}.`)] : []),
  );
  byId("latency").hidden = false;
}
