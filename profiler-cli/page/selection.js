// The selected call, which the cost chart, the timeline and the panel of details all show.

import { showDetails } from "./details.js";
import { byId, hideTip } from "./dom.js";
import { shortName, spans } from "./model.js";
/** @import { CostChart } from "./cost.js" */
/** @import { Span } from "./model.js" */
/** @import { Timeline } from "./timeline.js" */

export class CallSelection {
  /** @type {Span | undefined} */
  span;
  /** @type {Span[]} The spans with the name and the start of `span`, which is one of them. */
  lookalikes = [];

  /**
   * @param {CostChart} costChart
   * @param {Timeline} timeline
   */
  constructor(costChart, timeline) {
    this.costChart = costChart;
    this.timeline = timeline;
  }

  /** @param {Span | undefined} span */
  select(span) {
    this.span = span;
    this.lookalikes = spans.filter(({ name, start }) => start === span?.start && name === span.name);
    this.costChart.mark(span);
    this.timeline.mark(span);
    showDetails(span, (other) => this.open(other));
    byId("stale-address").hidden = true;
  }

  /**
   * Selects a call, zooms the timeline to it, and brings both into the window.
   * @param {Span} span
   */
  open(span) {
    hideTip();
    this.timeline.fit(span);
    this.select(span);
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
    const { span } = this;
    fields.set("call", span ? shortName(span.name) : "");
    if (span) {
      fields.set("start", String(span.start));
      const nth = this.lookalikes.indexOf(span);
      if (nth > 0) fields.set("nth", String(nth));
    }
    this.timeline.save(fields);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    const [name, start] = [fields.get("call"), Number(fields.get("start") ?? NaN)];
    const fitting = spans.filter((span) => span.start === start && shortName(span.name) === name);
    const named = fitting[Number(fields.get("nth") ?? 0)];
    const span = named ?? (name === "" ? undefined : this.costChart.mostTelling());
    this.select(span);
    if (span) this.timeline.fit(span);
    else this.timeline.showAll();
    // An address that names an unknown call is from another report, so its times mean nothing here.
    const isStale = Boolean(name) && !named;
    byId("stale-address").hidden = !isStale;
    if (!isStale) this.timeline.restore(fields);
  }
}
