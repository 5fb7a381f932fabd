// The lines of the cost chart. Every point is a span of the timeline, so every point can be opened.

import { beganAt, callsOf, data, scopeOfName, shortName, spans } from "./model.js";
/** @import { Series } from "./data.js" */
/** @import { Span } from "./model.js" */

/**
 * One call, or the longest or the shortest call of a fold.
 * @typedef {object} Point
 * @property {number} at Its place along the chart: a time, or in a log without start times the call's number.
 * @property {number} ns
 * @property {number} excess For a spike, how much longer it took than the median of its path; otherwise 0.
 * @property {Span} span
 * @property {Series} series
 */
/** @typedef {{ series: Series, points: Point[], shown: boolean }} Line */

/** @returns {Line[]} */
export function frameLines() {
  return data.series.map((series, index) => lineOf(series, (span) => span.series === index));
}

/**
 * @param {number} name
 * @returns {Line}
 */
export function scopeLine(name) {
  const series = { label: shortName(name), colour: data.names[name].colour, count: scopeOfName.get(name)?.count ?? 0 };
  return lineOf(series, (span) => span.name === name);
}

/**
 * @param {Series} series
 * @param {(span: Span) => boolean} isMember
 * @returns {Line}
 */
function lineOf(series, isMember) {
  const calls = spans.filter((span) => isMember(span) && callsOf(span) > 0);
  const points = calls.flatMap((span) => {
    const { fold, number = 0 } = span.extra;
    // A call that began before `--from` stands at the chart's edge.
    const at = data.timed ? Math.max(data.from, beganAt(span)) : number;
    const times = fold ? [...new Set([fold.max, fold.min])] : [span.busy];
    return times.map((ns) => ({ at, ns, excess: spikeExcess(span, ns), span, series }));
  });
  return { series, points: points.sort((a, b) => a.at - b.at), shown: true };
}

/**
 * @param {Span} span
 * @param {number} ns
 * @returns {number}
 */
function spikeExcess({ baseline }, ns) {
  return baseline && ns > baseline.spikeAbove ? ns - baseline.median : 0;
}

/**
 * @param {Point[]} points
 * @returns {Point[]} The spikes among them, the worst first. A fold is listed once.
 */
export function spikesAmong(points) {
  const spikes = points.filter(({ excess, ns, span }) => excess > 0 && ns === (span.extra.fold?.max ?? ns));
  return spikes.sort((a, b) => b.excess - a.excess || a.at - b.at);
}
