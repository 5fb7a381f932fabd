// The summary, with its search and its histogram.

import assert from "node:assert/strict";
import { painted, textOf } from "./browser.js";

/** The texts of the table's cells that are cut off, by their cell or by the table's frame. */
function cutCells(scroller) {
  const edge = scroller.getBoundingClientRect().left + scroller.clientWidth;
  const isCut = (cell) => {
    const text = document.createRange();
    text.selectNodeContents(cell.querySelector("button") ?? cell);
    const [inner, outer] = [text.getBoundingClientRect(), cell.getBoundingClientRect()];
    return inner.left < outer.left - 1 || inner.right > Math.min(outer.right, edge) + 1;
  };
  return [...scroller.querySelectorAll("th, td")].filter(isCut).map((cell) => cell.textContent);
}

export async function noFigureOrNameIsCutAtAnyWidth(open) {
  for (const report of ["busy", "latency"]) {
    const page = await open(report);
    for (const width of [1280, 600, 960, 360, 1800]) {
      await page.setViewportSize({ width, height: 800 });
      await painted(page);
      assert.deepEqual(await page.locator("#summary-scroll").evaluate(cutCells), [], `${report} at ${width} px`);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
  }
}

export async function theTableHasUsageAndMarksApproximatePercentiles(open) {
  const page = await open("busy");
  assert.match(await textOf(page, "#summary-head"), /Wall .* Panics Running Runnable Blocked Faults Allocs Bytes/);
  await page.getByRole("button", { name: "Blocked" }).click();
  assert.match(await textOf(page, "#summary-rows tr"), /^stage19 [^~]* 120 ms 2\.00 ms 6\.00 ms 70 3 4\.00 KiB/);

  await page.getByRole("searchbox").fill("InternalProc");
  assert.match(
    await textOf(page, "#summary-rows"),
    / 5\.33 µs ~5\.\d\d µs ~[56]\.\d\d µs 6\.00 µs 0 \? \? \? \? \? \?/,
  );
  assert.match(await textOf(page, "#histogram"), /p50, p90, p99 ~.*, ~.*, ~/);
  assert.equal(await page.locator("#summary-approximate").isVisible(), true);
  assert.match(await textOf(page, "#summary"), /\? for some calls, thread states and page faults were not measured/);

  // Its percentiles are exact, but its calls are too short for exact thread states.
  await page.getByRole("searchbox").fill("stage9");
  assert.match(await textOf(page, "#summary-rows"), /^stage9 [^~]* 0 ~30\.0 ms ~0 ns ~0 ns ~0 0 0 B/);
  assert.match(await textOf(page, "#summary"), /~ rough: in calls under 2 ms/);
  assert.equal(await page.locator("#summary-approximate").isVisible(), false);
}

export async function theSearchFindsANameAsShownOrInFull(open) {
  const page = await open("busy");
  for (const query of ["Grid::apply", "as app::filter"]) {
    await page.getByRole("searchbox").fill(query);
    const bright = await page
      .locator("#flame-boxes button:not(.faded)")
      .evaluateAll((all) => all.map((it) => it.ariaLabel));
    assert.deepEqual(
      bright.map((label) => label.split(". ")[0]),
      ["All threads", "Grid::apply"],
    );
    assert.match(await textOf(page, "#histogram"), /^Grid::apply/);
  }
  await page.getByRole("searchbox").fill("no such scope");
  assert.equal(await textOf(page, "#histogram"), "Histogram No scope matches the search.");
  await page.getByRole("searchbox").fill("");
  assert.match(await textOf(page, "#histogram"), /^main Calls 1 /);
}
