// Fills the page and connects its parts.

import { CostChart } from "./cost.js";
import { showDetails } from "./details.js";
import { byId, hideTip, make } from "./dom.js";
import { Flame } from "./flame.js";
import { showFlows } from "./flows.js";
import { Histogram } from "./histogram.js";
import { data } from "./model.js";
import { Summary } from "./summary.js";
import { Timeline } from "./timeline.js";
/** @import { Span } from "./model.js" */

/** @param {boolean} dark */
function setDark(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").ariaPressed = String(dark);
}

/** @param {Span} span */
function selectSpan(span) {
  costChart.mark(span);
  timeline.mark(span);
  showDetails(span, openSpan);
}

/** @param {Span} span */
function openSpan(span) {
  hideTip();
  timeline.fit(span);
  selectSpan(span);
  byId("timeline").scrollIntoView({ block: "nearest" });
  timeline.canvas.focus({ preventScroll: true });
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setDark(prefersDark.matches);
prefersDark.onchange = () => setDark(prefersDark.matches);
byId("theme").onclick = () => setDark(document.documentElement.dataset.theme !== "dark");

document.title = `${data.title} · perfinfo report`;
byId("title").textContent = data.title;
byId("facts").textContent = data.facts;
byId("notices").append(
  make("li", { className: "warning", hidden: data.warnings.length === 0 }, `Incomplete: ${data.warnings.join("; ")}.`),
  ...data.notes.map((text) => make("li", {}, text)),
);
byId("notices").hidden = data.warnings.length + data.notes.length === 0;

const costChart = new CostChart(openSpan);
const timeline = new Timeline(selectSpan);
const flame = new Flame();
const histogramPanel = new Histogram((name) => {
  costChart.showScope(name);
  byId("cost").scrollIntoView();
  costChart.canvas.focus({ preventScroll: true });
});
const summary = new Summary((scope, byWall) => histogramPanel.show(scope, byWall));
showDetails(undefined, openSpan);
showFlows();

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
searchBox.oninput = () => {
  const query = searchBox.value.trim().toLowerCase();
  summary.search(query);
  flame.search(query);
};
