// What the charts share: a canvas that follows the screen's resolution and the page's theme, and the axes' labels.

import { hideTip } from "./dom.js";
import { unitOf } from "./format.js";

/** @typedef {[value: number, label: string]} Tick */
/** @typedef {Record<"text" | "quiet" | "line" | "card" | "page" | "accent" | "alarm", string>} Theme */
/** @typedef {{ pen: CanvasRenderingContext2D, width: number, height: number, theme: Theme }} Surface */

/**
 * Paints a canvas now, and whenever its size or the theme changes.
 * @param {HTMLElement} canvas
 * @param {(surface: Surface) => void} paint
 * @returns {() => void} Paints it again, once per displayed frame however often it is called.
 */
export function keepPainted(canvas, paint) {
  const pen = canvas instanceof HTMLCanvasElement && canvas.getContext("2d");
  if (!pen) throw new Error("The browser cannot draw on a canvas");
  let waiting = false;
  const repaint = () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      const { clientWidth: width, clientHeight: height } = canvas;
      pen.canvas.width = Math.round(width * devicePixelRatio);
      pen.canvas.height = Math.round(height * devicePixelRatio);
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = "11px system-ui, sans-serif";
      pen.textBaseline = "middle";
      paint({ pen, width, height, theme: currentTheme() });
    });
  };
  new ResizeObserver(repaint).observe(canvas);
  new MutationObserver(repaint).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("blur", hideTip);
  return repaint;
}

/** @returns {Theme} */
function currentTheme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["text", "quiet", "line", "card", "page", "accent", "alarm"];
  return /** @type {Theme} */ (Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)])));
}

/**
 * Evenly spaced, round values to label an axis with.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 * @param {boolean} [areCounts] Whether the values are counts rather than times.
 * @returns {Tick[]}
 */
export function linearTicks(from, to, most, areCounts = false) {
  const rough = Math.max(1, (to - from) / Math.max(1, most));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [size, unit] = areCounts ? [1, ""] : unitOf(to);
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const first = Math.ceil(Math.max(0, from) / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => {
    const value = (first + index) * step;
    return [value, `${(value / size).toLocaleString("en-US", digits)} ${unit}`.trim()];
  });
}

/**
 * Round times to label a logarithmic axis with.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 * @returns {Tick[]}
 */
export function logTicks(from, to, most) {
  if (to / from < 6) return linearTicks(from, to, most);
  const decades = Math.log10(to / from);
  const factors = decades * 3 <= most ? [1, 2, 5] : decades * 2 <= most + 1 ? [1, 3] : [1];
  /** @type {Tick[]} */
  const ticks = [];
  for (let power = 1; power <= to; power *= 10 ** Math.ceil(decades / (most + 1))) {
    for (const value of factors.map((factor) => factor * power)) {
      const [size, unit] = unitOf(value);
      if (value >= from && value <= to) ticks.push([value, `${value / size} ${unit}`]);
    }
  }
  return ticks;
}

/**
 * Writes text. Centred text is moved inwards if it would leave the canvas.
 * @param {Surface} surface
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {CanvasTextAlign} align
 * @param {string} [colour]
 */
export function write({ pen, theme, width }, text, x, y, align, colour = theme.quiet) {
  const half = align === "center" ? pen.measureText(text).width / 2 : 0;
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, Math.max(half, Math.min(x, width - half)), y);
}

/**
 * Labels a horizontal axis. It leaves out the labels that would touch the one before.
 * @param {Surface} surface
 * @param {Tick[]} ticks
 * @param {(value: number) => number} xOf
 * @param {number} labelY
 * @param {number} markY The top of the little marks.
 */
export function writeTicks(surface, ticks, xOf, labelY, markY) {
  const { pen, width } = surface;
  let free = 0;
  for (const [value, label] of ticks) {
    const room = pen.measureText(label).width;
    const left = Math.max(0, Math.min(xOf(value) - room / 2, width - room));
    if (left < free) continue;
    free = left + room + 8;
    write(surface, label, left, labelY, "left");
    pen.fillRect(Math.round(xOf(value)), markY, 1, 4);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Tick[]} ticks
 * @returns {number} The room that a vertical axis needs for these labels.
 */
export function roomFor(pen, ticks) {
  return Math.ceil(Math.max(40, ...ticks.map(([, label]) => pen.measureText(label).width))) + 10;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} room
 * @returns {number} About how many of the text's letters fit.
 */
export function lettersIn(pen, text, room) {
  return Math.floor(([...text].length * room) / pen.measureText(text).width);
}
