// Keeps the view in the page's address, so that it survives a reload and can be sent to someone.
// Each thing that the user does becomes one step of the browser's history.

/**
 * A part of the page that has a state.
 * @typedef {object} Stateful
 * @property {(fields: URLSearchParams) => void} save Adds the fields in which it differs from its default.
 * @property {(fields: URLSearchParams) => void} restore Takes its default for each field that is missing or
 *   makes no sense, because people edit addresses, and write a new report over an old one.
 */

/** Browsers refuse more than about ten changes of the address in a second. */
const LEAST_MS_BETWEEN_WRITES = 120;
/** Turns of the wheel belong to one step unless they are this far apart. */
const WHEEL_PAUSE_MS = 600;

/** The fields that scrolling changes. That is no step of its own. */
const SCROLLED = ["at", "scroll"];

export class Address {
  /** Whether a pointer is down on a chart. The view that the drag began in must stay in the history. */
  isDragging = false;
  /** The fields of the view as of the latest step. */
  recorded = "";
  /** @type {Event | undefined} The event that last changed the view. */
  latestEvent;
  writtenAt = -Infinity;
  /** @type {number | undefined} The timer of a write that had to wait. */
  delayedWrite;

  /** @param {Stateful[]} parts They are restored in this order. */
  constructor(parts) {
    this.parts = parts;
    this.restore();
    addEventListener("popstate", () => this.restore());
    // These listeners run after those of the parts, so no part has to report its own changes.
    addEventListener("pointerdown", ({ target, button }) => {
      this.isDragging = button === 0 && target instanceof HTMLCanvasElement;
    });
    for (const type of ["click", "dblclick", "pointerup", "pointercancel", "keydown", "wheel", "input"]) {
      addEventListener(type, (event) => this.record(event));
    }
    addEventListener("scroll", () => this.isDragging || this.amend(), { capture: true });
  }

  restore() {
    clearTimeout(this.delayedWrite);
    this.delayedWrite = this.latestEvent = undefined;
    const fields = new URLSearchParams(location.hash.slice(1));
    for (const part of this.parts) part.restore(fields);
    this.recorded = this.currentFields();
  }

  currentFields() {
    const fields = new URLSearchParams();
    for (const part of this.parts) part.save(fields);
    return fields.toString();
  }

  /** @param {Event} event */
  record(event) {
    const fields = this.currentFields();
    const endsDrag = this.isDragging && event.type === "pointerup";
    if (event.type.startsWith("pointer")) this.isDragging = false;
    if (fields === this.recorded || this.isDragging) return;
    const mayOnlyScroll = endsDrag || event.target instanceof HTMLAnchorElement;
    if (!mayOnlyScroll && withoutScrolling(fields) === withoutScrolling(this.recorded)) return this.amend();
    if (continuesGesture(this.latestEvent, event)) this.amend();
    else this.addStep();
    this.latestEvent = event;
  }

  /** Adds the current view to the history. */
  addStep() {
    if (this.delayedWrite !== undefined) this.write();
    this.recorded = this.currentFields();
    history.pushState(null, "", `#${this.recorded}`);
  }

  /** Replaces the latest step with the current view. */
  amend() {
    const fields = this.currentFields();
    if (fields === this.recorded) return;
    this.recorded = fields;
    const wait = this.writtenAt + LEAST_MS_BETWEEN_WRITES - performance.now();
    if (wait <= 0) this.write();
    else this.delayedWrite ??= setTimeout(() => this.write(), wait);
  }

  write() {
    clearTimeout(this.delayedWrite);
    this.delayedWrite = undefined;
    this.writtenAt = performance.now();
    history.replaceState(null, "", `#${this.recorded}`);
  }
}

/**
 * @param {string} fields
 * @returns {string}
 */
function withoutScrolling(fields) {
  const rest = new URLSearchParams(fields);
  for (const name of SCROLLED) rest.delete(name);
  return rest.toString();
}

/**
 * @param {Event | undefined} before
 * @param {Event} event
 * @returns {boolean} Whether both are part of typing one search, holding one key, or turning the wheel.
 */
function continuesGesture(before, event) {
  if (before?.type !== event.type || before.target !== event.target) return false;
  if (event instanceof KeyboardEvent) return event.repeat;
  return event.type === "input" || (event.type === "wheel" && event.timeStamp - before.timeStamp < WHEEL_PAUSE_MS);
}

/** @typedef {{ from: number, to: number }} Range */

/**
 * @param {Range} range
 * @returns {string} The range as the value of a field.
 */
export function rangeField({ from, to }) {
  return `${from}_${to}`;
}

/**
 * @param {string | null} field
 * @returns {Range | undefined} The inverse of `rangeField`.
 */
export function parseRange(field) {
  const [, from, to] = (field?.match(/^(-?[\d.]{1,24})_(-?[\d.]{1,24})$/) ?? []).map(Number);
  return from < to ? { from, to } : undefined;
}
