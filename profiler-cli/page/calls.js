// The list of calls: the slowest in the cost chart, or those that recorded a value.

import { aside, byId, make, wrappingTable } from "./dom.js";
import { counted, meaningOfTime, moment, timeOf } from "./format.js";
import { beganAt, data, isOpen, lineage, pollsOf, segments, shortName } from "./model.js";
import { commandNote, latencyOf, linkTo, quoted, verdictOf } from "./verdict.js";
/** @import { CostChart } from "./cost.js" */
/** @import { Segment } from "./model.js" */
/** @import { Opener } from "./verdict.js" */

const SLOWEST_LISTED = 10;
const FOUND_LISTED = 30;
const VALUES_IN_A_ROW = 3;

/**
 * @param {(name: number, text: string) => boolean} isWanted
 * @returns {Segment[]} The calls and folds that recorded such a value, by their start.
 */
export function recordersOf(isWanted) {
  const found = segments.filter(({ extra }) => extra.values?.some(([name, text]) => isWanted(name, text)));
  const calls = new Map(segments.filter(({ kind }) => kind === "call").map((call) => [call.extra.future?.id, call]));
  const whole = found.map((it) => (it.kind === "poll" && calls.get(it.extra.future?.id)) || it);
  return [...new Set(whole)].sort((a, b) => beganAt(a) - beganAt(b));
}

/**
 * @param {string} text A value as the page shows it.
 * @returns {string} Without the quotes of a text.
 */
export function bare(text) {
  return text.replace(/^"(.*)"$/s, "$1");
}

/**
 * @param {string} query `25`, `frame=25` or `frame 25`.
 * @returns {(name: number, text: string) => boolean} A number must be the same, and a text must contain the query.
 */
function valueTest(query) {
  const [whole, named] = [query.toLowerCase(), query.toLowerCase().match(/^(.+?)(?:\s*=\s*|\s+)(.*)$/)];
  const fits = (/** @type {string} */ text, /** @type {string} */ wanted) =>
    /^-?[\d.]+$/.test(wanted) ? bare(text) === wanted : text.toLowerCase().includes(wanted);
  return (name, text) =>
    fits(text, whole) || (named !== null && shortName(name).toLowerCase() === named[1] && fits(text, named[2]));
}

export class CallList {
  box = /** @type {HTMLInputElement} */ (byId("find"));

  /**
   * @param {CostChart} chart
   * @param {Opener} open
   */
  constructor(chart, open) {
    this.chart = chart;
    this.open = open;
    this.box.hidden = !data.hasValues;
    this.box.oninput = () => this.fill();
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.box.value) fields.set("find", this.box.value);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    this.box.value = fields.get("find") ?? "";
    this.fill();
  }

  fill() {
    const query = this.box.value.trim();
    byId("calls-title").textContent = query ? "Calls by value" : "Slowest calls";
    byId("calls-list").replaceChildren(...(query ? this.found(query) : this.slowest()));
  }

  /** @returns {HTMLElement[]} */
  slowest() {
    const { scope, byWall, zoom } = this.chart;
    const calls = [];
    for (const { segment } of this.chart
      .inView()
      .flat()
      .sort((a, b) => b.ns - a.ns)) {
      // As in `perfinfo slowest`, a recursion counts once.
      if (lineage(segment).find(({ name }) => name === segment.name) === segment) calls.push(segment);
      if (calls.length === SLOWEST_LISTED) break;
    }
    const of = scope === undefined ? "In the cost chart" : `Of ${shortName(scope)}`;
    byId("calls-about").textContent =
      of + (byWall ? ", by wall time" : "") + (zoom ? ", in the time that it shows" : "");
    const mayLack = data.cells.length > 0 && (zoom || calls.length < SLOWEST_LISTED);
    const note = mayLack ? [aside("Some calls were thinned out, and may be missing here.")] : [];
    return calls.length > 0 ? [this.table(calls, byWall, () => true), ...note] : [aside("None.")];
  }

  /**
   * @param {string} query
   * @returns {HTMLElement[]}
   */
  found(query) {
    const isWanted = valueTest(query);
    const calls = recordersOf(isWanted);
    const first = calls.length > FOUND_LISTED ? `, of which these are the first ${FOUND_LISTED}` : "";
    byId("calls-about").textContent = `${counted(calls.length, "call")} on this page recorded it${first}`;
    const condition = quoted(query.includes("=") ? query.replace(/\s*=\s*/, "=") : `NAME=${query}`);
    return [
      ...(calls.length > 0 ? [this.table(calls.slice(0, FOUND_LISTED), false, isWanted)] : []),
      ...(data.lacksValues ? [commandNote("This page lacks some values. To search all", `--where ${condition}`)] : []),
    ];
  }

  /**
   * @param {Segment[]} calls
   * @param {boolean} byWall
   * @param {(name: number, text: string) => boolean} isShown Chooses among the values.
   * @returns {HTMLElement}
   */
  table(calls, byWall, isShown) {
    const rows = calls.map((call) => {
      const values = pollsOf(call)
        .flatMap(({ extra }) => extra.values ?? [])
        .filter((value) => isShown(...value));
      const listed = values.slice(0, VALUES_IN_A_ROW).map(([name, text]) => `${shortName(name)} = ${text}`);
      const cause = (byWall ? latencyOf(call) : verdictOf.get(call))?.findings[0]?.[0];
      const remark = isOpen(call) ? "not ended" : call.extra.fold ? meaningOfTime(call, false) || "folded" : cause;
      return [
        linkTo(call, this.open, true),
        call.kind === "value" ? "" : timeOf(call, byWall),
        data.timed ? (call.extra.fold ? "after " : "") + moment(beganAt(call)) : counted(call.extra.number ?? 0),
        make("p", { className: "remark" }, [listed.join(", "), remark].filter(Boolean).join(" · ")),
      ];
    });
    return wrappingTable(["Call", "Took", data.timed ? "Start" : "Number", "Values and cause"], rows);
  }
}
