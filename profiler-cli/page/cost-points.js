// The lines of the cost chart. Every point is a segment of the timeline, so every point can be opened.

import { beganAt, callsOf, data, isOpen, scopeOfName, shortName, segments, timesOf } from "./model.js";
/** @import { Series } from "./data.js" */
/** @import { Segment } from "./model.js" */

/**
 * One call, a scope that never ended, or a fold.
 * @typedef {object} Point
 * @property {number} at Its place along the chart: a time, or in a log without start times the call's number.
 * @property {number} until Where it ends there. Only a fold has a width.
 * @property {number} ns For a fold, its longest call.
 * @property {number} min
 * @property {number} mean
 * @property {number} excess For a spike, how much longer it took than is usual; otherwise 0.
 * @property {Segment} segment
 * @property {Series} series
 */
/** @typedef {{ series: Series, points: Point[], shown: boolean }} Line */

/** @returns {Line[]} The lines that the chart starts with. */
export function frameLines() {
  return data.series.map((series, index) => lineOf(series, (segment) => segment.series === index, false));
}

/**
 * @param {number} name
 * @param {boolean} byWall
 * @returns {Line}
 */
export function scopeLine(name, byWall) {
  const { count = 0, untimed = 0 } = scopeOfName.get(name) ?? {};
  const series = { label: shortName(name), colour: data.names[name].colour, count: count - untimed };
  return lineOf(series, (segment) => segment.name === name, byWall);
}

/**
 * @param {Series} series
 * @param {(segment: Segment) => boolean} isMember
 * @param {boolean} byWall
 * @returns {Line}
 */
function lineOf(series, isMember, byWall) {
  // The age of a suspended future is a wall time.
  const waiting = (data.ending?.threads ?? []).flatMap(({ isFuture, open }) => (isFuture ? segments[open[0]] : []));
  const isPoint = (/** @type {Segment} */ segment) =>
    isOpen(segment)
      ? segment.extra.overdue !== undefined || (byWall && waiting.includes(segment))
      : callsOf(segment) > 0;
  const points = segments
    .filter((segment) => isMember(segment) && isPoint(segment))
    .map((segment) => {
      const { fold, number = 0, overdue } = segment.extra;
      const { min, max: ns, total } = timesOf(segment, byWall);
      // A call that began before `--from` stands at the chart's edge.
      const at = data.timed ? Math.max(data.from, beganAt(segment)) : number;
      const usual = usualOf(segment, byWall);
      const excess = overdue ?? (usual && ns > usual.spikeAbove ? ns - usual.median : 0);
      return { at, until: fold ? segment.end : at, ns, min, mean: total / (fold?.count ?? 1), excess, segment, series };
    });
  return { series, points: points.sort((a, b) => a.at - b.at), shown: true };
}

/**
 * @param {Segment} segment
 * @param {boolean} byWall
 * @returns {{ median: number, exact: boolean, spikeAbove: number } | undefined} By wall time, the page knows only what is
 *   usual for its name, and not for its path.
 */
export function usualOf({ name, baseline }, byWall) {
  const latency = byWall && baseline?.spikeAbove !== Infinity && scopeOfName.get(name)?.latency;
  return latency ? { ...latency, spikeAbove: latency.median * 1.5 } : baseline;
}

/**
 * @param {Point[]} points
 * @returns {Point[]} The spikes among them, the worst first.
 */
export function spikesAmong(points) {
  return points.filter(({ excess }) => excess > 0).sort((a, b) => b.excess - a.excess || a.at - b.at);
}
