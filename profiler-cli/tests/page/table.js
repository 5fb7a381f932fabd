// The summary, with its search and its histogram.

import assert from "node:assert/strict";
import { painted, textOf, textsOn } from "./browser.js";

/** The texts of the tables' cells that are cut off, by their cell or by a frame around them. */
function cutCells() {
  const isCut = (cell) => {
    const frame = cell.closest(".scroll, .wrapping, section");
    const edge = frame.getBoundingClientRect().left + frame.clientWidth;
    const text = document.createRange();
    text.selectNodeContents(cell.querySelector("button") ?? cell);
    const [inner, outer] = [text.getBoundingClientRect(), cell.getBoundingClientRect()];
    return inner.width > 0 && (inner.left < outer.left - 1 || inner.right > Math.min(outer.right, edge) + 1);
  };
  return [...document.querySelectorAll("th, td")].filter(isCut).map((cell) => cell.textContent);
}

/** The texts on the charts that reach beyond their canvas, or into a neighbour. */
function cutLabels() {
  return [...document.querySelectorAll("canvas")].flatMap(({ texts, clientWidth }) => {
    const touch = (a, b) => a !== b && Math.abs(a.y - b.y) < 9 && a.left < b.right && b.left < a.right;
    const isCut = (it) => it.left < -0.5 || it.right > clientWidth + 0.5 || texts.some((other) => touch(it, other));
    return texts.filter(isCut).map(({ text }) => text);
  });
}

export async function noFigureNameOrLabelIsCutAtAnyWidth(open) {
  for (const report of ["busy", "latency", "flow", "million", "twins", "hang"]) {
    const page = await open(report);
    for (const width of [1280, 600, 1000, 390, 1800]) {
      await page.setViewportSize({ width, height: 800 });
      await page.waitForFunction((width) => innerWidth === width, width);
      await painted(page);
      await painted(page);
      const cut = [...(await page.evaluate(cutCells)), ...(await page.evaluate(cutLabels))];
      assert.deepEqual(cut, [], `${report} at ${width} px`);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
    await page.close();
  }
}

export async function aHistogramOfAMillionCallsHasWholeLabels(open) {
  const page = await open("million", { width: 390 });
  assert.ok((await textsOn(page, "#histogram canvas")).includes("1,000,000"));
  assert.deepEqual(await page.evaluate(cutLabels), []);
}

export async function theTableHasUsageAndMarksApproximatePercentiles(open) {
  const page = await open("busy");
  assert.match(await textOf(page, "#summary-head"), /Wall .* Panics Running Runnable Blocked Faults Allocs Bytes/);
  await page.getByRole("button", { name: "Blocked" }).click();
  assert.match(await textOf(page, "#summary-rows tr"), /^stage19 [^~]* 120 ms 2\.00 ms 6\.00 ms 70 3 4\.00 KiB/);

  await page.locator("#search").fill("InternalProc");
  assert.match(
    await textOf(page, "#summary-rows"),
    / 5\.33 µs ~5\.\d\d µs ~[56]\.\d\d µs 6\.00 µs 0 \? \? \? \? \? \?/,
  );
  assert.match(await textOf(page, "#histogram"), /p50, p90, p99 ~.*, ~.*, ~/);
  assert.equal(await page.locator("#summary-approximate").isVisible(), true);
  assert.match(await textOf(page, "#summary"), /\? for some calls, thread states and page faults were not measured/);

  // Its percentiles are exact, but its calls are too short for exact thread states.
  await page.locator("#search").fill("stage9");
  assert.match(await textOf(page, "#summary-rows"), /^stage9 [^~]* 0 ~30\.0 ms ~0 ns ~0 ns ~0 0 0 B/);
  assert.match(await textOf(page, "#summary"), /~ rough: in calls under 2 ms/);
  assert.equal(await page.locator("#summary-approximate").isVisible(), false);
}

export async function theSearchFindsANameAsShownOrInFull(open) {
  const page = await open("busy");
  for (const query of ["Grid::apply", "as app::filter"]) {
    await page.locator("#search").fill(query);
    const bright = await page
      .locator("#flame-boxes button:not(.faded)")
      .evaluateAll((all) => all.map((it) => it.ariaLabel));
    assert.deepEqual(
      bright.map((label) => label.split(". ")[0]),
      ["All threads", "Grid::apply"],
    );
    assert.match(await textOf(page, "#histogram"), /^Grid::apply/);
  }
  await page.locator("#search").fill("no such scope");
  assert.equal(await textOf(page, "#histogram"), "Histogram No scope matches the search.");
  await page.locator("#search").fill("");
  assert.match(await textOf(page, "#histogram"), /^main Calls 1 /);
}
