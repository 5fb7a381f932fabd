// A section for each flow: its latency, the shares of its stages, and its slowest items.

import { byId, make } from "./dom.js";
import { counted, duration, moment } from "./format.js";
import { data } from "./model.js";
/** @import { Stateful } from "./address.js" */
/** @import { Flow, FlowItem } from "./data.js" */

/** @param {number | null} ns */
const knownTime = (ns) => (ns === null ? "?" : duration(ns));
/** @param {number | null} share */
const knownShare = (share) => (share === null ? "?" : `${(share * 100).toFixed(1)}%`);

/**
 * @param {[kind: string, from: number, length: number][]} bars In parts of the whole width.
 * @returns {HTMLElement} The bars. Screen readers skip them, because the same figures stand beside them.
 */
function barTrack(bars) {
  const drawn = bars
    .filter(([, , length]) => length > 0)
    .map(([kind, from, length]) => {
      const bar = make("span", { className: kind });
      Object.assign(bar.style, { left: `${from * 100}%`, width: `${length * 100}%` });
      return bar;
    });
  return make("div", { className: "track", ariaHidden: "true" }, ...drawn);
}

/**
 * @param {string[]} titles
 * @param {(Node | string)[][]} rows
 * @param {number} leftOut
 * @returns {HTMLElement}
 */
function stageTable(titles, rows, leftOut) {
  const head = make("tr", {}, ...titles.map((title) => make("th", { scope: "col" }, title)));
  const body = rows.map((cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell))));
  return make(
    "div",
    { className: "scroll" },
    make("table", {}, make("thead", {}, head), make("tbody", {}, ...body)),
    make("p", { className: "quiet", hidden: leftOut === 0 }, `And ${counted(leftOut, "more stage")}.`),
  );
}

/**
 * @param {FlowItem} item
 * @returns {HTMLElement}
 */
function itemTable({ stages, stagesLeftOut, length }) {
  const rows = stages.map(({ name, offset, wait, total, stalled, remark }) => {
    const track = barTrack([
      ["waiting", (offset - (wait ?? 0)) / length, (wait ?? 0) / length],
      [stalled ? "stalled" : "working", offset / length, (total ?? 0) / length],
    ]);
    const picture = make("div", {}, track, make("p", { className: "remark" }, remark));
    return [name, knownTime(wait), knownTime(total), picture];
  });
  return stageTable(["Stage", "Waited", "Took", "From start to end"], rows, stagesLeftOut);
}

/** The slowest items of a flow, one of which is shown stage by stage. */
class SlowestItems {
  about = make("p", { className: "quiet" });
  table = make("div", { ariaLive: "polite" });
  /** An index into the flow's items. */
  chosen = 0;

  /** @param {Flow} flow */
  constructor(flow) {
    this.flow = flow;
    this.field = `flow.${flow.name}`;
    this.buttons = flow.items.map(({ value, latency }, index) =>
      make("button", { type: "button", onclick: () => this.choose(index) }, `${value}: ${latency}`),
    );
    const chips = make("div", { className: "chips" }, make("h3", {}, "Slowest"), ...this.buttons);
    this.element = make("div", { className: "slowest-items" }, chips, this.table, this.about);
  }

  /** @param {number} chosen */
  choose(chosen) {
    const item = this.flow.items[chosen];
    if (!item) return;
    this.chosen = chosen;
    this.buttons.forEach((button, index) => (button.ariaCurrent = String(index === chosen)));
    this.about.textContent = `${this.flow.name} ${item.value} began at ${moment(item.start)}`;
    this.table.replaceChildren(itemTable(item));
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.chosen > 0) fields.set(this.field, this.flow.items[this.chosen].value);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    const index = this.flow.items.findIndex(({ value }) => value === fields.get(this.field));
    this.choose(Math.max(0, index));
  }
}

/**
 * @param {SlowestItems} slowestItems
 * @returns {HTMLElement}
 */
function flowSection({ flow, element: slowestItems }) {
  const longest = Math.max(...flow.stages.map(({ waiting, work }) => (waiting ?? 0) + (work ?? 0)));
  const rows = flow.stages.map(({ name, count, waiting, work, median, max }) => {
    const [waited, worked] = [(waiting ?? 0) / longest, (work ?? 0) / longest];
    const track = barTrack([
      ["waiting", 0, waited],
      ["working", waited, worked],
    ]);
    return [name, counted(count), knownTime(median), knownTime(max), knownShare(waiting), knownShare(work), track];
  });
  const titles = ["Stage", "Calls", "Median", "Max", "Waiting", "Work", "Share of all latency"];
  const about = [counted(flow.count, "item"), ...flow.latency.map((pair) => pair.join(" "))].join(" · ");
  const title = `End to end: ${flow.name}`;
  return make(
    "section",
    { className: "flow", ariaLabel: title },
    make("div", { className: "bar" }, make("h2", {}, title), make("p", { className: "quiet" }, about)),
    make("div", { className: "halves" }, stageTable(titles, rows, flow.stagesLeftOut), slowestItems),
    ...flow.notes.map((note) => make("p", { className: "quiet wraps" }, note)),
  );
}

/** @returns {Stateful[]} The choice of an item in each flow. */
export function showFlows() {
  const choices = data.flows.map((flow) => new SlowestItems(flow));
  byId("flows").append(...choices.map(flowSection));
  byId("flows").hidden = byId("flows-link").hidden = data.flows.length === 0;
  return choices;
}
