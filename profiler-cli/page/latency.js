// The section on futures: the call of each with the longest wall time, and why it took so long.

import { byId, make } from "./dom.js";
import { duration, moment } from "./format.js";
import { data } from "./model.js";

export function showLatency() {
  const { calls, note } = data.latency;
  if (calls.length === 0) return;
  const boxes = calls.map(({ name, start, wall, median, sentences }) =>
    make(
      "div",
      { className: "verdict ordinary" },
      make("strong", {}, `${name}: ${duration(wall)} at ${moment(start)}, usually ${duration(median)}`),
      ...sentences.map((sentence) => make("div", {}, sentence)),
    ),
  );
  const about = make("p", { className: "quiet" }, "The slowest call of each future, by wall time");
  byId("latency").append(
    make("div", { className: "bar" }, make("h2", {}, "Latency"), about),
    ...boxes,
    make("p", { className: "quiet wraps", hidden: note === null }, note ?? ""),
  );
  byId("latency").hidden = false;
}
