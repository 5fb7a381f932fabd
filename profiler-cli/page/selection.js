// The selected call, which the cost chart, the timeline and the panel of details all show.

import { showDetails } from "./details.js";
import { byId, hideTip } from "./dom.js";
import { lastMoments } from "./ending.js";
import { shortName, segments } from "./model.js";
/** @import { Range } from "./address.js" */
/** @import { CostChart } from "./cost.js" */
/** @import { Segment } from "./model.js" */
/** @import { Timeline } from "./timeline.js" */

export class CallSelection {
  /** @type {Segment | undefined} */
  segment;
  /** @type {Segment[]} The segments that share the name and the start of `segment`, itself included. */
  namesakes = [];

  /**
   * @param {CostChart} costChart
   * @param {Timeline} timeline
   */
  constructor(costChart, timeline) {
    this.costChart = costChart;
    this.timeline = timeline;
  }

  /** @param {Segment | undefined} segment */
  select(segment) {
    this.segment = segment;
    this.namesakes = segments.filter(({ name, start }) => start === segment?.start && name === segment.name);
    this.costChart.mark(segment);
    this.timeline.mark(segment);
    this.showDetails();
    byId("stale-address").hidden = true;
  }

  showDetails() {
    const { segment, costChart } = this;
    showDetails(segment, (other) => this.open(other), costChart.byWall && costChart.scope === segment?.name);
  }

  /**
   * Shows a stretch of time in the timeline, with nothing selected.
   * @param {Range} range
   */
  openTime(range) {
    this.select(undefined);
    this.timeline.showWithMargin(range);
    byId("timeline").scrollIntoView({ block: "nearest" });
    this.timeline.canvas.focus({ preventScroll: true });
  }

  /**
   * Selects a call, zooms the timeline to it, and brings both into the window.
   * @param {Segment} segment
   */
  open(segment) {
    hideTip();
    this.timeline.fit(segment);
    this.select(segment);
    // In a narrow window the details lie below the timeline. If only one of them fits, the details win.
    byId("timeline").scrollIntoView({ block: "nearest" });
    byId("details").scrollIntoView({ block: "nearest" });
    this.timeline.canvas.focus({ preventScroll: true });
  }

  /**
   * Names the call by its name and start. An index would pick another call once the report is written again.
   * @param {URLSearchParams} fields
   */
  save(fields) {
    const { segment } = this;
    fields.set("call", segment ? shortName(segment.name) : "");
    if (segment) {
      fields.set("start", String(segment.start));
      const nth = this.namesakes.indexOf(segment);
      if (nth > 0) fields.set("nth", String(nth));
    }
    this.timeline.save(fields);
  }

  /**
   * An empty `call` stands for no selection. Without that field, the page opens on where the program died, or
   * else on its worst spike.
   * @param {URLSearchParams} fields
   */
  restore(fields) {
    const [name, start] = [fields.get("call"), Number(fields.get("start") ?? NaN)];
    const fitting = segments.filter((segment) => segment.start === start && shortName(segment.name) === name);
    const named = fitting[Number(fields.get("nth") ?? 0)];
    const death = named || name === "" ? undefined : lastMoments();
    const segment = named ?? death?.segment ?? (name === "" ? undefined : this.costChart.firstSelection());
    this.select(segment);
    if (death) this.timeline.showWithMargin(death.range);
    else if (segment) this.timeline.fit(segment);
    else this.timeline.showAll();
    if (death) this.timeline.scrollTo(death.segment);
    // An address that names an unknown call is from another report, so its times mean nothing here.
    const isStale = Boolean(name) && !named;
    byId("stale-address").hidden = !isStale;
    if (!isStale) this.timeline.restore(fields);
  }
}
