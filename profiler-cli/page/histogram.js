// How the durations of one scope are spread.

import { keepPainted, linearTicks, logTicks, roomFor, write, writeTicks } from "./canvas.js";
import { byId, factList, hideTip, make, showTip, swatch } from "./dom.js";
import { counted, duration, percentile } from "./format.js";
import { data, shortName } from "./model.js";
/** @import { Surface } from "./canvas.js" */
/** @import { Scope } from "./data.js" */

/** The room for labels around the bars, in pixels. That on the left depends on the counts. */
const BARS = { right: 6, top: 30, bottom: 36 };

export class Histogram {
  canvas = make("canvas", { role: "img" });
  /** @type {Scope | undefined} */
  scope;
  /** What the times are. */
  measure = "";
  /** Where the bars begin, in pixels. */
  left = 0;
  repaint = keepPainted(this.canvas, (surface) => {
    if (this.scope) this.left = paintHistogram(surface, this.scope, this.measure);
  });

  /** @param {(name: number, byWall: boolean, section: string) => void} plot Plots a scope, and goes to a section. */
  constructor(plot) {
    this.plot = plot;
    this.canvas.onpointermove = ({ offsetX, clientX, clientY }) => {
      if (!this.scope) return;
      const { histogram, min, max } = this.scope;
      const bin = Math.floor(
        ((offsetX - this.left) / (this.canvas.clientWidth - this.left - BARS.right)) * histogram.length,
      );
      if (!histogram[bin]) return hideTip();
      const low = Math.max(min, 1);
      const edge = (/** @type {number} */ index) => duration(low * (max / low) ** (index / histogram.length));
      showTip([counted(histogram[bin], "call"), `${edge(bin)} to ${edge(bin + 1)}`], clientX, clientY);
    };
  }

  /**
   * @param {Scope | undefined} scope
   * @param {boolean} byWall Whether its figures are wall times.
   */
  show(scope, byWall) {
    this.scope = scope;
    if (!scope) {
      const hint = make("p", { className: "quiet" }, "No scope matches the search.");
      return byId("histogram").replaceChildren(make("h2", {}, "Histogram"), hint);
    }
    const { name, count, folded, untimed, threads } = scope;
    this.measure = scope.future ? `${byWall ? "Wall" : "Busy"} time` : "Duration";
    const calls = [
      `${counted(count)} on ${counted(threads, "thread")}`,
      folded > 0 && `${counted(folded)} folded`,
      untimed > 0 && `${counted(untimed)} not timed, and in no bar`,
    ];
    this.canvas.ariaLabel = `Histogram of the durations of ${shortName(name)}`;
    byId("histogram").replaceChildren(
      make(
        "h2",
        {},
        swatch(data.names[name].colour),
        shortName(name),
        scope.future ? `: ${byWall ? "wall" : "busy"} time` : "",
      ),
      this.canvas,
      factList([
        ["Calls", calls.filter(Boolean).join(", ")],
        ["Mean", `${percentile(scope.mean, untimed === 0)}, deviation ${duration(scope.deviation)}`],
        ["Range", `${duration(scope.min)} to ${duration(scope.max)}`],
        ["p50, p90, p99", [scope.median, scope.p90, scope.p99].map((ns) => percentile(ns, scope.exact)).join(", ")],
      ]),
      make(
        "div",
        { className: "bar" },
        make("button", { onclick: () => this.plot(name, byWall, "cost") }, "Plot its calls over time"),
        make("button", { onclick: () => this.plot(name, byWall, "calls") }, "List the slowest"),
      ),
    );
    this.repaint();
  }
}

/**
 * @param {Surface} surface
 * @param {Scope} scope
 * @param {string} measure
 * @returns {number} Where the bars begin.
 */
function paintHistogram(surface, { histogram, min, max, median, p99, name }, measure) {
  const { pen, width, height, theme } = surface;
  const most = Math.max(1, ...histogram);
  const counts = linearTicks(0, most, 4, true);
  const left = roomFor(pen, counts);
  const [across, bottom] = [width - left - BARS.right, height - BARS.bottom];
  const low = Math.max(min, 1);
  const xOf = (/** @type {number} */ ns) =>
    left + across * (max > low ? Math.log(Math.max(ns, low) / low) / Math.log(max / low) : 0.5);
  const heightOf = (/** @type {number} */ count) => (count / most) * (bottom - BARS.top);
  for (const [count, label] of counts) {
    pen.fillStyle = theme.line;
    pen.fillRect(left, Math.round(bottom - heightOf(count)), across, 1);
    write(surface, label, left - 6, bottom - heightOf(count), "right");
  }
  write(surface, "Calls", left - 6, 7, "right");
  const bar = across / histogram.length;
  const drawn = Math.min(bar - 1, 60);
  pen.fillStyle = data.names[name].colour;
  histogram.forEach((count, index) => {
    // One slow call among a million must still show.
    const tall = count > 0 ? Math.max(3, heightOf(count)) : 0;
    pen.fillRect(left + index * bar + (bar - drawn) / 2, bottom - tall, drawn, tall);
  });
  const ticks = max > low ? logTicks(low, max, 4) : [];
  if (ticks.length === 0) ticks.push([max, duration(max)]);
  writeTicks(surface, ticks, xOf, bottom + 13, bottom);
  write(surface, `${measure} (log scale)`, left + across / 2, height - 6, "center");
  [median, p99].forEach((ns, index) => {
    const [x, y] = [Math.round(xOf(ns)), 7 + index * 13];
    const flipped = x > width - 60;
    write(surface, index ? "p99" : "median", x + (flipped ? -4 : 4), y, flipped ? "right" : "left", theme.text);
    pen.fillRect(x, y - 4, 1, bottom - y + 4);
  });
  return left;
}
