// How the durations of one scope are spread.

import { keepPainted, linearTicks, logTicks, write } from "./canvas.js";
import { byId, factList, hideTip, make, showTip, swatch } from "./dom.js";
import { counted, duration, percentile } from "./format.js";
import { data, shortName } from "./model.js";
/** @import { Surface } from "./canvas.js" */
/** @import { Scope } from "./data.js" */

/** The room for labels on each side of the bars, in pixels. */
const BARS = { left: 52, right: 6, top: 30, bottom: 36 };

export class Histogram {
  canvas = make("canvas", { role: "img" });
  /** @type {Scope | undefined} */
  scope;
  repaint = keepPainted(this.canvas, (surface) => this.scope && paintHistogram(surface, this.scope));

  /** @param {(name: number) => void} plot */
  constructor(plot) {
    this.plot = plot;
    this.canvas.onpointermove = ({ offsetX, clientX, clientY }) => {
      if (!this.scope) return;
      const { histogram, min, max } = this.scope;
      const bin = Math.floor(
        ((offsetX - BARS.left) / (this.canvas.clientWidth - BARS.left - BARS.right)) * histogram.length,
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
    const { name, count, folded, threads } = scope;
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
        ["Calls", `${counted(count)} on ${counted(threads, "thread")}${folded ? `, ${counted(folded)} folded` : ""}`],
        ["Mean", `${duration(scope.mean)}, deviation ${duration(scope.deviation)}`],
        ["Range", `${duration(scope.min)} to ${duration(scope.max)}`],
        ["p50, p90, p99", [scope.median, scope.p90, scope.p99].map((ns) => percentile(ns, scope.exact)).join(", ")],
      ]),
      make("button", { onclick: () => this.plot(name) }, "Plot its calls over time"),
    );
    this.repaint();
  }
}

/**
 * @param {Surface} surface
 * @param {Scope} scope
 */
function paintHistogram(surface, { histogram, min, max, median, p99, name }) {
  const { pen, width, height, theme } = surface;
  const [across, bottom] = [width - BARS.left - BARS.right, height - BARS.bottom];
  const low = Math.max(min, 1);
  const xOf = (/** @type {number} */ ns) =>
    BARS.left + across * (max > low ? Math.log(Math.max(ns, low) / low) / Math.log(max / low) : 0.5);
  const most = Math.max(...histogram);
  const heightOf = (/** @type {number} */ count) => (count / most) * (bottom - BARS.top);
  for (const [count, label] of linearTicks(0, most, 4, true)) {
    pen.fillStyle = theme.line;
    pen.fillRect(BARS.left, Math.round(bottom - heightOf(count)), across, 1);
    write(surface, label, BARS.left - 6, bottom - heightOf(count), "right");
  }
  write(surface, "Calls", BARS.left - 6, 7, "right");
  const bar = across / histogram.length;
  const drawn = Math.min(bar - 1, 60);
  pen.fillStyle = data.names[name].colour;
  histogram.forEach((count, index) => {
    // One slow call among a million must still show.
    const tall = count > 0 ? Math.max(3, heightOf(count)) : 0;
    pen.fillRect(BARS.left + index * bar + (bar - drawn) / 2, bottom - tall, drawn, tall);
  });
  const ticks = max > low ? logTicks(low, max, 4) : [];
  if (ticks.length === 0) ticks.push([max, duration(max)]);
  for (const [ns, label] of ticks) {
    write(surface, label, xOf(ns), bottom + 13, "center");
    pen.fillRect(Math.round(xOf(ns)), bottom, 1, 4);
  }
  write(surface, "Duration (log scale)", BARS.left + across / 2, height - 6, "center");
  [median, p99].forEach((ns, index) => {
    const [x, y] = [Math.round(xOf(ns)), 7 + index * 13];
    const flipped = x > width - 60;
    write(surface, index ? "p99" : "median", x + (flipped ? -4 : 4), y, flipped ? "right" : "left", theme.text);
    pen.fillRect(x, y - 4, 1, bottom - y + 4);
  });
}
