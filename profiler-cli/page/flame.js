// The flame graph: total time per call path, roots on top.

import { byId, hideTip, make, onKeys, showTip } from "./dom.js";
import { counted, duration, percentile } from "./format.js";
import { allPaths, cutName, data, matchesSearch, shortName } from "./model.js";
/** @import { Path } from "./model.js" */

const BOX_HEIGHT = 22;
/** A generous mean, in pixels. */
const LETTER_WIDTH = 6.8;
/** Narrower boxes appear on zooming in. */
const NARROWEST_SHARE = 0.001;

export class Flame {
  holder = byId("flame-boxes");
  /** @type {Map<Path, HTMLElement>} */
  boxes = new Map();
  /** The path that fills the width. */
  zoomed = allPaths;
  /** The path that the arrow keys move from. */
  focused = allPaths;
  query = "";
  /** The width that the boxes' labels were cut for. */
  width = 0;

  constructor() {
    byId("flame-about").textContent = `Time per call path. ${data.flame.note}`;
    const sibling = (/** @type {number} */ by) => {
      const row = this.focused.parent?.children ?? [];
      this.focus(row[row.indexOf(this.focused) + by]);
    };
    onKeys(this.holder, {
      ArrowUp: () => this.focus(this.focused.parent),
      ArrowDown: () => this.focus(this.focused.children.find((child) => this.boxes.has(child))),
      ArrowLeft: () => sibling(-1),
      ArrowRight: () => sibling(1),
      0: () => {
        this.zoomTo(allPaths);
        this.focus(allPaths);
      },
    });
    this.holder.onpointerleave = hideTip;
    addEventListener("resize", () => this.width !== this.holder.clientWidth && this.zoomTo(this.zoomed));
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    for (const { name } of [...pathsAbove(this.zoomed), this.zoomed].slice(1)) fields.append("flame", shortName(name));
  }

  /**
   * Follows the path in the fields as far as it exists.
   * @param {URLSearchParams} fields
   */
  restore(fields) {
    let path = allPaths;
    for (const step of fields.getAll("flame")) {
      const child = path.children.find(({ name }) => shortName(name) === step);
      if (!child) break;
      path = child;
    }
    this.zoomTo(path);
  }

  /** @param {string} query In lower case; boxes that do not match fade. */
  search(query) {
    this.query = query;
    for (const [{ name }, box] of this.boxes) {
      box.classList.toggle("faded", name >= 0 && !matchesSearch(name, query));
    }
  }

  /** @param {Path | undefined} path */
  focus(path) {
    if (path) this.boxes.get(path)?.focus();
  }

  /** @param {Path} top */
  zoomTo(top) {
    this.zoomed = top;
    this.width = this.holder.clientWidth;
    this.boxes.clear();
    const above = pathsAbove(top);
    above.forEach((path, row) => this.place(path, row, 0, 1));
    let rows = 0;
    const waiting = [{ path: top, row: above.length, left: 0 }];
    for (const { path, row, left } of waiting) {
      const share = path === top ? 1 : path.width / top.width;
      if (!(share >= NARROWEST_SHARE)) continue;
      this.place(path, row, left, share);
      rows = row + 1;
      let next = left;
      for (const child of path.children) {
        waiting.push({ path: child, row: row + 1, left: next });
        next += child.width / top.width;
      }
    }
    this.holder.replaceChildren(...this.boxes.values());
    this.holder.style.height = `${rows * BOX_HEIGHT}px`;
    this.search(this.query);
  }

  /**
   * Makes the box of a path.
   * @param {Path} path
   * @param {number} row
   * @param {number} left As a share of the graph's width.
   * @param {number} share The box's share of that width.
   */
  place(path, row, left, share) {
    const lines = describePath(path);
    const elsewhere = hasWorkElsewhere(path) ? ` + ${duration(path.width - path.total)} elsewhere` : "";
    const letters = Math.floor((share * this.width) / LETTER_WIDTH);
    const name = path.name < 0 ? lines[0] : cutName(path.name, letters);
    // A time that does not fit is left out, because a cut one would mislead.
    const whole = `${name} · ${percentile(path.total, !isUntimed(path))}${elsewhere}`;
    const text = path.count > 0 && whole.length <= letters ? whole : name;
    const box = make("button", { tabIndex: path === allPaths ? 0 : -1, ariaLabel: lines.join(". ") }, text);
    Object.assign(box.style, { top: `${row * BOX_HEIGHT}px`, left: `${left * 100}%`, width: `${share * 100}%` });
    box.style.setProperty("--colour", data.names[path.name]?.colour ?? "var(--line)");
    box.onpointermove = ({ clientX, clientY }) => showTip(lines, clientX, clientY);
    box.onblur = hideTip;
    box.onfocus = () => {
      this.focused = path;
      const { x, y } = box.getBoundingClientRect();
      if (box.matches(":focus-visible")) showTip(lines, x, y + BOX_HEIGHT / 2);
    };
    box.onclick = () => {
      this.zoomTo(path);
      this.focus(path);
    };
    this.boxes.set(path, box);
  }
}

/**
 * @param {Path} path
 * @returns {Path[]} Its ancestors, from the top of the graph down.
 */
function pathsAbove(path) {
  const above = [];
  for (let ancestor = path.parent; ancestor; ancestor = ancestor.parent) above.unshift(ancestor);
  return above;
}

/**
 * @param {Path} path
 * @returns {string[]} The lines of its tooltip. The first is its name.
 */
function describePath(path) {
  const { name, count, total, self, width } = path;
  if (name < 0) return ["All threads", duration(width)];
  const share = `${((100 * width) / (allPaths.width || 1)).toFixed(1)}% of all`;
  if (count === 0) return [shortName(name), `No call ended; ${duration(width)} in its children`, share];
  if (isUntimed(path)) return [shortName(name), `~${duration(total)} in ${counted(count, "untimed call")}`, share];
  const wider = hasWorkElsewhere(path) ? [`${duration(width)} with the work done for it elsewhere`] : [];
  return [shortName(name), `${duration(total)} in ${counted(count, "call")} (self ${duration(self)})`, share, ...wider];
}

/**
 * @param {Path} path
 * @returns {boolean} Whether its calls were only counted, so that their time is an estimate.
 */
function isUntimed({ parent }) {
  return data.names[parent?.name ?? -1]?.short === "(untimed)";
}

/**
 * @param {Path} path
 * @returns {boolean} Whether scopes outside its calls, such as workers, noticeably widen it.
 */
function hasWorkElsewhere({ width, total }) {
  return width > total * 1.01;
}
