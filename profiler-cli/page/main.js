// Fills the page and connects its parts. Start reading here.
//
// `model.js` reads the data that perfinfo has put into the page, and `data.d.ts` describes it. Each section of the page
// has a module of its name. `selection.js` holds the call that several of them show, and `address.js` keeps the state
// of all in the page's address. `src/picture/report/page.rs` joins the modules into one script, and must list each.

import { Address } from "./address.js";
import { CallList } from "./calls.js";
import { CostChart } from "./cost.js";
import { byId, make } from "./dom.js";
import { showEnding } from "./ending.js";
import { Flame } from "./flame.js";
import { showFlows } from "./flows.js";
import { showLatency } from "./latency.js";
import { Histogram } from "./histogram.js";
import { data } from "./model.js";
import { Sections } from "./sections.js";
import { CallSelection } from "./selection.js";
import { Summary } from "./summary.js";
import { ThemeSwitch } from "./theme.js";
import { Timeline } from "./timeline.js";
/** @import { Stateful } from "./address.js" */

document.title = [data.title, data.filters, "perfinfo report"].filter(Boolean).join(" · ");
byId("title").textContent = data.title;
byId("facts").textContent = data.facts;
if (data.filters) {
  const meaning = ". Every figure, medians included, counts only the calls that pass.";
  byId("notices").append(make("li", { id: "filters" }, "Filtered by ", make("code", {}, data.filters), meaning));
}
if (data.caveats) byId("notices").append(make("li", { className: data.isComplete ? "" : "warning" }, data.caveats));
for (const note of data.notes) {
  // An indented last line is a setting to be copied, and can be very long.
  const [text, ...setting] = note.split("\n  ");
  byId("notices").append(make("li", {}, text, ...setting.map((line) => make("code", { className: "command" }, line))));
}

/** @type {CallSelection} */
const selection = new CallSelection(
  new CostChart(
    (segment) => selection.open(segment),
    () => selection.select(undefined),
  ),
  new Timeline((segment) => selection.select(segment)),
);
const openCall = selection.open.bind(selection);
const callList = new CallList(selection.costChart, openCall);
selection.costChart.onChange = () => {
  callList.fill();
  selection.showDetails();
};
const flame = new Flame();
const histogramPanel = new Histogram((name, byWall, section) => {
  selection.costChart.plot(name, byWall);
  callList.restore(new URLSearchParams());
  sections.goTo(section);
  if (section === "cost") selection.costChart.canvas.focus({ preventScroll: true });
});
const summary = new Summary((scope, byWall) => histogramPanel.show(scope, byWall));

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
function applySearch() {
  const query = searchBox.value.trim().toLowerCase();
  summary.search(query);
  flame.search(query);
}
searchBox.oninput = applySearch;
/** @type {Stateful} */
const searchState = {
  save(fields) {
    if (searchBox.value) fields.set("search", searchBox.value);
  },
  restore(fields) {
    searchBox.value = fields.get("search") ?? "";
    applySearch();
  },
};

showEnding(openCall);
showLatency(openCall);
const flowItems = showFlows(selection);
const sections = new Sections();

// The section comes last, because the others decide where it lies.
new Address([
  new ThemeSwitch(),
  selection.costChart,
  selection,
  callList,
  ...flowItems,
  searchState,
  summary,
  flame,
  sections,
]);
