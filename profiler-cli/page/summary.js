// The table of all scopes.

import { columns, fitColumns } from "./columns.js";
import { byId, make, onKeys, swatch } from "./dom.js";
import { counted } from "./format.js";
import { data, fullName, matchesSearch, scopeOfName, scopeShownAs, shortName } from "./model.js";
/** @import { ColumnKey } from "./columns.js" */
/** @import { Scope } from "./data.js" */

const ROWS_LISTED = 300;
const DEFAULT_SORT = "self";

/**
 * @param {Scope} scope
 * @returns {Scope} The scope with the figures of its latency, if it is a future. Those that the log lacks are NaN.
 */
function byWallTime(scope) {
  if (!scope.future) return scope;
  const unknown = { mean: scope.wall / scope.count, median: NaN, p99: NaN, max: NaN };
  return { ...scope, ...(scope.latency ?? unknown) };
}

export class Summary {
  /** @type {ColumnKey} */
  sortKey = DEFAULT_SORT;
  /** Names are sorted from A to Z and figures from the largest, unless this is set. */
  reversed = false;
  query = "";
  byWall = false;
  /** @type {number | undefined} The name of the row that the user chose. While it is not listed, the first row is shown. */
  chosen;
  /** @type {{ scope: Scope, row: HTMLElement, button: HTMLElement }[]} */
  listed = [];

  /** @param {(scope: Scope | undefined, byWall: boolean) => void} showHistogram */
  constructor(showHistogram) {
    this.showHistogram = showHistogram;
    const headings = columns.map(({ key, title }) => {
      const onclick = () => {
        this.reversed = key === this.sortKey && !this.reversed;
        this.sortKey = key;
        this.fill();
      };
      return make("th", { scope: "col" }, make("button", { className: "link", onclick }, title));
    });
    byId("summary-head").append(...headings);
    byId("summary").append(...data.usageNotes.map((note) => make("p", { className: "keys" }, note)));
    byId("summary-wall").hidden = !data.scopes.some(({ future }) => future);
    byId("summary-wall").onclick = () => {
      this.byWall = !this.byWall;
      this.fill();
    };
    byId("histogram").hidden = data.scopes.length === 0;
    onKeys(byId("summary-rows"), { ArrowUp: () => this.step(-1), ArrowDown: () => this.step(1) });
    addEventListener("resize", fitColumns);
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.sortKey !== DEFAULT_SORT) fields.set("sort", this.sortKey);
    if (this.reversed) fields.set("reversed", "1");
    if (this.byWall) fields.set("wall", "1");
    if (this.chosen !== undefined) fields.set("row", shortName(this.chosen));
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    this.sortKey = columns.find(({ key }) => key === fields.get("sort"))?.key ?? DEFAULT_SORT;
    this.reversed = fields.get("reversed") === "1";
    this.byWall = fields.get("wall") === "1" && !byId("summary-wall").hidden;
    this.chosen = scopeShownAs(fields.get("row"))?.name;
    this.fill();
  }

  /** @param {string} query In lower case. */
  search(query) {
    this.query = query;
    this.fill();
  }

  /** @param {1 | -1} direction */
  step(direction) {
    const next = this.listed[this.listed.findIndex(({ button }) => button === document.activeElement) + direction];
    if (!next) return;
    next.button.focus();
    this.choose(next.scope.name);
  }

  /** Lists the rows that match the search, in the chosen order. */
  fill() {
    const key = this.sortKey;
    const descending = (key !== "name") !== this.reversed;
    const scopes = this.byWall ? data.scopes.map(byWallTime) : data.scopes;
    const found = scopes.filter(({ name }) => matchesSearch(name, this.query));
    /** @type {(a: Scope, b: Scope) => number} */
    const compare = (a, b) =>
      key === "name" ? shortName(a.name).localeCompare(shortName(b.name)) : (a[key] || 0) - (b[key] || 0);
    found.sort((a, b) => (descending ? compare(b, a) : compare(a, b)));
    this.listed = found.slice(0, ROWS_LISTED).map((scope) => this.rowOf(scope));

    const all = counted(scopes.length, "scope");
    byId("summary-about").textContent = this.listed.length < scopes.length ? `${this.listed.length} of ${all}` : all;
    byId("summary-wall").ariaPressed = String(this.byWall);
    byId("summary-approximate").hidden = this.listed.every(({ scope }) => scope.exact);
    byId("summary-untimed").hidden = this.listed.every(({ scope }) => scope.untimed === 0);
    columns.forEach((column, index) => {
      const order = descending ? "descending" : "ascending";
      byId("summary-head").children[index].ariaSort = column.key === key ? order : null;
    });
    byId("summary-rows").replaceChildren(...this.listed.map(({ row }) => row));
    this.choose(this.chosen);
    fitColumns();
  }

  /** @param {number | undefined} name */
  choose(name) {
    this.chosen = name;
    const current = this.listed.find(({ scope }) => scope.name === name) ?? this.listed.at(0);
    for (const entry of this.listed) {
      entry.row.ariaCurrent = entry === current ? "true" : null;
      // Only the chosen row is a tab stop. The arrows reach the others.
      entry.button.tabIndex = entry === current ? 0 : -1;
    }
    if (this.byWall && current?.scope.latency) this.showHistogram(current.scope, true);
    else this.showHistogram(current && scopeOfName.get(current.scope.name), false);
  }

  /** @param {Scope} scope */
  rowOf(scope) {
    const button = make(
      "button",
      { className: "link", title: fullName(scope.name) },
      swatch(data.names[scope.name].colour),
      shortName(scope.name),
    );
    const figures = columns.slice(1).map(({ key, format }) => {
      const value = scope[key] ?? NaN;
      return make("td", {}, Number.isNaN(value) ? "?" : format(value, scope));
    });
    const row = make("tr", { onclick: () => this.choose(scope.name) }, make("td", {}, button), ...figures);
    return { scope, row, button };
  }
}
