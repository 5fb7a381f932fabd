// The table of all scopes.

import { byId, make, onKeys, swatch } from "./dom.js";
import { counted, duration } from "./format.js";
import { data, fullName, shortName } from "./model.js";
/** @import { Scope } from "./data.js" */

/** @typedef {Exclude<keyof Scope, "histogram" | "future" | "latency">} Key */

const ROWS_LISTED = 300;

/** @returns {[key: Key, title: string, format: (value: number) => string][]} */
function summaryColumns() {
  /** @type {ReturnType<typeof summaryColumns>} */
  const columns = [
    ["name", "Scope", shortName],
    ["count", "Calls", counted],
    ["self", "Self", duration],
    ["total", "Total", duration],
    ["mean", "Mean", duration],
    ["median", "Median", duration],
    ["p99", "p99", duration],
    ["max", "Max", duration],
  ];
  if (data.scopes.some(({ wall, total }) => wall !== total)) columns.splice(4, 0, ["wall", "Wall", duration]);
  if (data.scopes.some(({ panics }) => panics > 0)) columns.push(["panics", "Panics", counted]);
  return columns;
}

/**
 * @param {Scope} scope
 * @returns {Scope} With the figures of a future's latency, which are NaN if the log lacks them.
 */
function byWallTime(scope) {
  if (!scope.future) return scope;
  const unknown = { mean: scope.wall / scope.count, median: NaN, p99: NaN, max: NaN };
  return { ...scope, ...(scope.latency ?? unknown) };
}

export class Summary {
  columns = summaryColumns();
  /** @type {Key} */
  key = "self";
  descending = true;
  query = "";
  byWall = false;
  /** The name of the chosen scope. */
  chosen = -1;

  /** @param {(scope: Scope, byWall: boolean) => void} show */
  constructor(show) {
    this.show = show;
    const heads = this.columns.map(([key, title]) => {
      const onclick = () => {
        this.descending = key === this.key ? !this.descending : key !== "name";
        this.key = key;
        this.fill();
      };
      return make("th", { scope: "col" }, make("button", { className: "link", onclick }, title));
    });
    byId("summary-head").append(...heads);
    const wallButton = byId("summary-wall");
    wallButton.hidden = !data.scopes.some(({ future }) => future);
    wallButton.onclick = () => {
      this.byWall = !this.byWall;
      wallButton.ariaPressed = String(this.byWall);
      this.fill();
    };
    const rows = byId("summary-rows");
    const step = (/** @type {number} */ by) => {
      const buttons = [...rows.querySelectorAll("button")];
      const next = buttons[buttons.findIndex((button) => button === document.activeElement) + by];
      next?.focus();
      next?.click();
    };
    onKeys(rows, { ArrowUp: () => step(-1), ArrowDown: () => step(1) });
    this.fill();
  }

  /** @param {string} query In lower case. */
  search(query) {
    this.query = query;
    this.fill();
  }

  fill() {
    const { key } = this;
    const found = (this.byWall ? data.scopes.map(byWallTime) : data.scopes).filter(({ name }) =>
      `${shortName(name)}\n${fullName(name)}`.toLowerCase().includes(this.query),
    );
    /** @type {(a: Scope, b: Scope) => number} */
    const compare = (a, b) =>
      key === "name" ? shortName(a.name).localeCompare(shortName(b.name)) : (a[key] || 0) - (b[key] || 0);
    found.sort((a, b) => (this.descending ? compare(b, a) : compare(a, b)));
    const listed = found.slice(0, ROWS_LISTED);
    const all = counted(data.scopes.length, "scope");
    byId("summary-about").textContent = listed.length < data.scopes.length ? `${listed.length} of ${all}` : all;
    this.columns.forEach(([column], index) => {
      byId("summary-head").children[index].ariaSort =
        column !== key ? null : this.descending ? "descending" : "ascending";
    });
    const rows = listed.map((scope) => this.rowOf(scope));
    byId("summary-rows").replaceChildren(...rows);
    byId("histogram").hidden = data.scopes.length === 0;
    rows[
      Math.max(
        0,
        listed.findIndex((scope) => scope.name === this.chosen),
      )
    ]?.click();
  }

  /**
   * @param {Scope} scope
   * @returns {HTMLElement}
   */
  rowOf(scope) {
    // Only the chosen row is a tab stop; the arrows reach the others.
    const button = make(
      "button",
      { className: "link", title: fullName(scope.name), tabIndex: -1 },
      swatch(data.names[scope.name].colour),
      shortName(scope.name),
    );
    const cells = this.columns
      .slice(1)
      .map(([key, , format]) => make("td", {}, Number.isNaN(scope[key]) ? "?" : format(scope[key])));
    const row = make("tr", {}, make("td", {}, button), ...cells);
    row.onclick = () => {
      const before = byId("summary-rows").querySelector("[aria-current]");
      before?.removeAttribute("aria-current");
      before?.querySelector("button")?.setAttribute("tabindex", "-1");
      row.ariaCurrent = "true";
      button.tabIndex = 0;
      this.chosen = scope.name;
      const byWall = this.byWall && scope.latency !== null;
      this.show(byWall ? scope : (data.scopes.find(({ name }) => name === scope.name) ?? scope), byWall);
    };
    return row;
  }
}
