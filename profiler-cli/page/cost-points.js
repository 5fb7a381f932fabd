// The lines of the cost chart. Every point is a segment of the timeline, so every point can be opened.

import { beganAt, callsOf, data, scopeOfName, shortName, segments } from "./model.js";
/** @import { Series } from "./data.js" */
/** @import { Segment } from "./model.js" */

/**
 * One call, or the longest or the shortest call of a fold.
 * @typedef {object} Point
 * @property {number} at Its place along the chart: a time, or in a log without start times the call's number.
 * @property {number} ns
 * @property {number} excess For a spike, how much longer it took than the median of its path; otherwise 0.
 * @property {Segment} segment
 * @property {Series} series
 */
/** @typedef {{ series: Series, points: Point[], shown: boolean }} Line */

/** @returns {Line[]} The lines that the chart starts with. */
export function frameLines() {
  return data.series.map((series, index) => lineOf(series, (segment) => segment.series === index));
}

/**
 * @param {number} name
 * @returns {Line}
 */
export function scopeLine(name) {
  const series = { label: shortName(name), colour: data.names[name].colour, count: scopeOfName.get(name)?.count ?? 0 };
  return lineOf(series, (segment) => segment.name === name);
}

/**
 * @param {Series} series
 * @param {(segment: Segment) => boolean} isMember
 * @returns {Line}
 */
function lineOf(series, isMember) {
  const calls = segments.filter((segment) => isMember(segment) && callsOf(segment) > 0);
  const points = calls.flatMap((segment) => {
    const { fold, number = 0 } = segment.extra;
    // A call that began before `--from` stands at the chart's edge.
    const at = data.timed ? Math.max(data.from, beganAt(segment)) : number;
    const times = fold ? [...new Set([fold.max, fold.min])] : [segment.busy];
    return times.map((ns) => ({ at, ns, excess: spikeExcess(segment, ns), segment, series }));
  });
  return { series, points: points.sort((a, b) => a.at - b.at), shown: true };
}

/**
 * @param {Segment} segment
 * @param {number} ns
 * @returns {number} How far `ns` is above the median of the segment's path, or 0 if that makes no spike.
 */
function spikeExcess({ baseline }, ns) {
  return baseline && ns > baseline.spikeAbove ? ns - baseline.median : 0;
}

/**
 * @param {Point[]} points
 * @returns {Point[]} The spikes among them, the worst first. A fold is listed once.
 */
export function spikesAmong(points) {
  const spikes = points.filter(({ excess, ns, segment }) => excess > 0 && ns === (segment.extra.fold?.max ?? ns));
  return spikes.sort((a, b) => b.excess - a.excess || a.at - b.at);
}
