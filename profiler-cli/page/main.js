// Fills the page and connects its parts. Start reading here.
//
// `model.js` reads the data that perfinfo has put into the page, and `data.d.ts` describes it. Each section of the page
// has a module of its name. `selection.js` holds the call that several of them show, and `address.js` keeps the state
// of all in the page's address. `src/picture/report/page.rs` joins the modules into one script, and must list each.

import { Address } from "./address.js";
import { CostChart } from "./cost.js";
import { byId, make } from "./dom.js";
import { Flame } from "./flame.js";
import { showFlows } from "./flows.js";
import { showLatency } from "./latency.js";
import { Histogram } from "./histogram.js";
import { data } from "./model.js";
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
if (data.warnings.length > 0) {
  byId("notices").append(make("li", { className: "warning" }, `Incomplete: ${data.warnings.join("; ")}.`));
}
byId("notices").append(...data.notes.map((text) => make("li", {}, text)));

/** @type {CallSelection} */
const selection = new CallSelection(
  new CostChart(
    (segment) => selection.open(segment),
    () => selection.select(undefined),
  ),
  new Timeline((segment) => selection.select(segment)),
);
const flame = new Flame();
const histogramPanel = new Histogram((name) => {
  selection.costChart.plot(name);
  byId("cost").scrollIntoView();
  selection.costChart.canvas.focus({ preventScroll: true });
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

showLatency();

const address = new Address([
  new ThemeSwitch(),
  selection.costChart,
  selection,
  ...showFlows(),
  searchState,
  summary,
  flame,
]);

// Following such a link would replace the view in the address with the section's id.
for (const link of document.querySelectorAll("a")) {
  link.onclick = (event) => {
    event.preventDefault();
    address.addStep();
    const section = byId(link.hash.slice(1));
    section.scrollIntoView();
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
  };
}
