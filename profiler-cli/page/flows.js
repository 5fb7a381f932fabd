// A section for each flow: its latency, the shares of its stages, and its slowest items.

import { byId, make } from "./dom.js";
import { counted, duration, moment } from "./format.js";
import { data } from "./model.js";
/** @import { Flow, FlowItem } from "./data.js" */

/** @param {number | null} ns */
const knownTime = (ns) => (ns === null ? "?" : duration(ns));
/** @param {number | null} share */
const knownShare = (share) => (share === null ? "?" : `${(share * 100).toFixed(1)}%`);

/**
 * @param {[kind: string, from: number, length: number][]} bars In parts of the whole width.
 * @returns {HTMLElement} A picture of figures that stand beside it.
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

/**
 * @param {Flow} flow
 * @returns {HTMLElement}
 */
function slowestItems(flow) {
  const [about, table] = [make("p", { className: "quiet" }), make("div", { ariaLive: "polite" })];
  const buttons = flow.items.map((item) => {
    const button = make("button", { type: "button" }, `${item.value}: ${item.latency}`);
    button.onclick = () => {
      buttons.forEach((other) => (other.ariaCurrent = String(other === button)));
      about.textContent = `${flow.name} ${item.value} began at ${moment(item.start)}`;
      table.replaceChildren(itemTable(item));
    };
    return button;
  });
  buttons[0]?.click();
  const chips = make("div", { className: "chips" }, make("h3", {}, "Slowest"), ...buttons);
  return make("div", { className: "slowest-items" }, chips, table, about);
}

/**
 * @param {Flow} flow
 * @returns {HTMLElement}
 */
function flowSection(flow) {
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
    make("div", { className: "halves" }, stageTable(titles, rows, flow.stagesLeftOut), slowestItems(flow)),
    ...flow.notes.map((note) => make("p", { className: "quiet wraps" }, note)),
  );
}

export function showFlows() {
  byId("flows").append(...data.flows.map(flowSection));
  byId("flows").hidden = byId("flows-link").hidden = data.flows.length === 0;
}
