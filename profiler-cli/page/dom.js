// Helpers for building elements. Text only ever enters the page as text nodes, so no name can become markup.

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} colour
 * @returns {HTMLElement}
 */
export function swatch(colour) {
  const element = make("span", { className: "swatch" });
  element.style.setProperty("--colour", colour);
  return element;
}

/**
 * @param {[term: string, value: string][]} pairs
 * @returns {HTMLElement}
 */
export function factList(pairs) {
  const items = pairs.flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, value)]);
  return make("dl", { className: "facts" }, ...items);
}

/**
 * A table whose rows wrap onto several lines where it would be too wide. Its last column takes the spare room.
 * @param {string[]} titles
 * @param {(Node | string)[][]} rows
 * @returns {HTMLElement}
 */
export function wrappingTable(titles, rows) {
  const head = make("tr", {}, ...titles.map((title) => make("th", { scope: "col" }, title)));
  const cell = (/** @type {Node | string} */ content, /** @type {number} */ column) => {
    const element = make("td", {}, content);
    element.dataset.title = titles[column];
    return element;
  };
  const body = rows.map((cells) => make("tr", {}, ...cells.map(cell)));
  return make("div", { className: "wrapping" }, make("table", {}, make("thead", {}, head), make("tbody", {}, ...body)));
}

/**
 * @param {string} text
 * @returns {HTMLElement} A remark in small print.
 */
export function aside(text) {
  return make("p", { className: "quiet wraps" }, text);
}

/**
 * Shows a tooltip beside a point of the window.
 * @param {string[]} lines
 * @param {number} x
 * @param {number} y
 */
export function showTip(lines, x, y) {
  const tip = byId("tip");
  tip.replaceChildren(...lines.map((line) => make("div", {}, line)));
  tip.hidden = false;
  tip.style.left = "0";
  const { width, height } = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(0, x + width + 30 > innerWidth ? x - width - 14 : x + 14)}px`;
  tip.style.top = `${Math.max(0, y + height + 20 > innerHeight ? y - height - 10 : y + 14)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/**
 * Binds plain keys, and leaves the browser's shortcuts alone.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions By `KeyboardEvent.key`, letters in lower case.
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
