// A section for each flow: its latency, the shares of its stages, and its slowest items.

import { bare, recordersOf } from "./calls.js";
import { aside, byId, make, wrappingTable } from "./dom.js";
import { counted, duration, moment, timeOf } from "./format.js";
import { beganAt, callAt, data, shortName } from "./model.js";
import { linkTo } from "./verdict.js";
/** @import { Stateful } from "./address.js" */
/** @import { Flow, FlowItem } from "./data.js" */
/** @import { CallSelection } from "./selection.js" */

const STAGES_LISTED = 40;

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
  const rest = leftOut > 0 ? [aside(`And ${counted(leftOut, "more stage")}.`)] : [];
  return make("div", {}, wrappingTable(titles, rows), ...rest);
}

/** One item of a flow, stage by stage: one of the slowest, or any that the user asks for. */
class ItemView {
  holder = make("div", { ariaLive: "polite" });
  /** The value of the item. */
  chosen = "";

  /**
   * @param {Flow} flow
   * @param {CallSelection} selection
   */
  constructor(flow, selection) {
    this.flow = flow;
    this.selection = selection;
    this.field = `flow.${flow.name}`;
    this.slowest = flow.items.map(({ value }) => bare(value));
    this.buttons = flow.items.map(({ value, latency }) =>
      make("button", { type: "button", onclick: () => this.choose(bare(value)) }, `${value}: ${latency}`),
    );
    this.box = make("input", {
      type: "search",
      placeholder: "Find an item",
      ariaLabel: `Find an item by ${flow.name}`,
    });
    this.box.oninput = () => this.choose(this.box.value);
    const chips = make("div", { className: "chips" }, make("h3", {}, "Slowest"), ...this.buttons, this.box);
    this.element = make("div", { className: "slowest-items" }, chips, this.holder);
  }

  /** @param {string} value Empty for the slowest item. */
  choose(value) {
    this.chosen = this.box.value = value;
    const wanted = value.trim();
    const rank = wanted ? this.slowest.indexOf(wanted) : 0;
    this.buttons.forEach((button, index) => (button.ariaCurrent = String(index === rank)));
    const item = this.flow.items[rank];
    this.holder.replaceChildren(...(item ? this.slowItem(item) : this.anyItem(wanted)));
  }

  /**
   * @param {FlowItem} item
   * @returns {HTMLElement[]}
   */
  slowItem({ value, start, stages, stagesLeftOut, length }) {
    const rows = stages.map(({ name, offset, wait, total, stalled, remark }) => {
      const track = barTrack([
        ["waiting", (offset - (wait ?? 0)) / length, (wait ?? 0) / length],
        [stalled ? "stalled" : "working", offset / length, (total ?? 0) / length],
      ]);
      const picture = make("div", {}, track, make("p", { className: "remark" }, remark));
      const onclick = () => {
        const call = callAt(name, start + offset);
        if (call) this.selection.open(call);
        else
          this.selection.openTime({ from: start + offset - (wait ?? 0), to: start + offset + (total ?? length / 10) });
      };
      return [make("button", { className: "link", onclick }, name), knownTime(wait), knownTime(total), picture];
    });
    const table = stageTable(["Stage", "Waited", "Took", "From start to end"], rows, stagesLeftOut);
    return [table, this.caption(`${this.flow.name} ${value} began at ${moment(start)}`, start, start + length)];
  }

  /**
   * Only `perfinfo flow` can tell what a stage waited for, so this shows no more than when the stages ran.
   * @param {string} value
   * @returns {HTMLElement[]}
   */
  anyItem(value) {
    const { name } = this.flow;
    const calls = recordersOf((recorded, text) => bare(text) === value && shortName(recorded) === name);
    const lacking = data.lacksValues ? [aside("This page lacks some values. --from and --to bring them back.")] : [];
    if (calls.length === 0) return [aside(`No call here recorded ${name} = ${value}.`), ...lacking];
    const [start, end] = [beganAt(calls[0]), calls.reduce((last, call) => Math.max(last, call.end), 0)];
    const rows = calls.slice(0, STAGES_LISTED).map((call) => {
      const [offset, took] = [beganAt(call) - start, call.end - beganAt(call)];
      const link = linkTo(call, (it) => this.selection.open(it));
      if (call.extra.fold) return [link, "?", "?", make("p", { className: "remark" }, "folded: times unknown")];
      const track = barTrack([["working", offset / (end - start), took / (end - start)]]);
      return [link, duration(offset), timeOf(call, true), track];
    });
    const table = stageTable(["Stage", "At", "Took", "From start to end"], rows, calls.length - rows.length);
    const text = `${counted(calls.length, "call")} recorded ${name} = ${value}, from ${moment(start)}`;
    return [table, this.caption(text, start, end), ...lacking];
  }

  /**
   * @param {string} text
   * @param {number} from
   * @param {number} to
   */
  caption(text, from, to) {
    const link = make(
      "button",
      { className: "link", onclick: () => this.selection.openTime({ from, to }) },
      "Show it in the timeline",
    );
    return make("p", { className: "quiet wraps" }, `${text}. `, link);
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.chosen) fields.set(this.field, this.chosen);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    this.choose(fields.get(this.field) ?? "");
  }
}

/**
 * @param {ItemView} itemView
 * @param {number} index
 * @returns {HTMLElement}
 */
function flowSection({ flow, element: slowestItems }, index) {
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
    { id: `flow${index || ""}`, className: "flow", ariaLabel: title },
    make("div", { className: "bar" }, make("h2", {}, title), make("p", { className: "quiet" }, about)),
    make("div", { className: "halves" }, stageTable(titles, rows, flow.stagesLeftOut), slowestItems),
    ...flow.notes.map(aside),
  );
}

/**
 * @param {CallSelection} selection
 * @returns {Stateful[]} The choice of an item in each flow.
 */
export function showFlows(selection) {
  const choices = data.flows.map((flow) => new ItemView(flow, selection));
  byId("flows").append(...choices.map(flowSection));
  byId("flows").hidden = data.flows.length === 0;
  return choices;
}
