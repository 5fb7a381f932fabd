// The cost chart and the timeline.

import assert from "node:assert/strict";
import { countPixels, drag, painted, pictureOf, press, textOf } from "./browser.js";

export async function spikesAreSlowForTheirOwnPathAndTheWorstIsOpen(open) {
  const page = await open("busy");
  assert.deepEqual(await page.locator("#cost-spikes button").allInnerTexts(), ["stage19 12.0 ms", "stage2 900 µs"]);
  assert.match(await textOf(page, "#details"), /^stage19 12\.0 ms · 3\.0 × the median of 4\.00 ms/);
  assert.match(await textOf(page, "#timeline-about"), /^13\.0 ms in view/);
  assert.equal(await page.evaluate(() => scrollY), 0);
  assert.doesNotMatch(await textOf(page, "#cost-legend"), /main/);
  assert.match(await textOf(page, "#notices"), /leaves out main/);

  // Its calls take 10 µs for one caller and 5 ms for the other.
  await page.locator("#summary-rows button", { hasText: "job" }).click();
  await page.getByRole("button", { name: "Plot its calls" }).click();
  assert.equal(await textOf(page, "#cost-spikes"), "No call here is slow for its path");
  await painted(page);
  await press(page, "ArrowUp", "Enter");
  assert.match(await textOf(page, "#details"), /job 5\.00 ms · 1\.0 × the median of 5\.00 ms/);
}

export async function aFilteredReportSaysSo(open) {
  const page = await open("filtered");
  assert.match(await textOf(page, "#filters"), /^Filtered by --from 0\.617s --to 0\.62s --thread w4,<i> --only app\./);
  assert.match(await textOf(page, "#details"), /^stage19 12\.0 ms · its path has only 1 filtered call/);
  assert.equal(await (await open("busy")).locator("#filters").count(), 0);
}

export async function aDragOverLabelsOrEmptySpaceDoesNothing(open) {
  const page = await open("busy");
  const { width, height } = await page.locator("#cost-chart").boundingBox();
  const before = await pictureOf(page, "#cost-chart");
  for (const [fromX, toX, y] of [
    [5, 55, 100],
    [200, 600, height - 24],
    [width - 12, width - 1, 100],
    [width - 90, width - 20, 100],
  ]) {
    await drag(page, "#cost-chart", { x: fromX, y }, { x: toX, y });
    assert.equal(await pictureOf(page, "#cost-chart"), before, `from ${fromX} to ${toX}`);
  }
  await drag(page, "#cost-chart", { x: 5, y: 100 }, { x: width / 2, y: 100 });
  assert.deepEqual(await page.locator("#cost-spikes button").allInnerTexts(), ["stage2 900 µs", "Reset zoom"]);
}

export async function theArrowsReachEveryThread(open) {
  const page = await open("busy");
  await page.locator("#timeline-chart").focus();
  const walk = async (key) => {
    const threads = new Set();
    for (let step = 0; step < 10; step++) {
      await page.keyboard.press(key);
      threads.add((await textOf(page, "#details")).match(/Thread (\w+) \(/)[1]);
    }
    return [...threads];
  };
  await walk("ArrowUp");
  await press(page, "PageDown", "PageUp");
  assert.match(await textOf(page, "#details"), /^main/);
  assert.deepEqual(await walk("ArrowDown"), ["w0", "w1", "w2", "w3", "w4", "pool", "io"]);
  assert.deepEqual(await walk("ArrowUp"), ["pool", "w4", "w3", "w2", "w1", "w0", "main"]);
  await press(page, "Escape");
  assert.match(await textOf(page, "#details"), /^One call/);
}

export async function zoomingKeepsTheSelectionInView(open) {
  const page = await open("busy");
  await page.locator("#cost-spikes button", { hasText: "stage2 " }).click();
  await press(page, "0");
  for (let step = 0; step < 3; step++) await page.click("#zoom-in");
  await page.locator("#timeline-chart").focus();
  for (let step = 0; step < 17; step++) await page.keyboard.press("w");
  const [from, to] = new URLSearchParams(new URL(page.url()).hash).get("view").split("_").map(Number);
  assert.ok(211e6 < from && to < 211.92e6, `the view from ${from} to ${to} is not within the spike`);
}

export async function theDetailsOfAClickedSpikeComeIntoView(open) {
  const page = await open("awkward");
  for (const size of [600, 960, 1280].map((width) => ({ width, height: 600 }))) {
    await page.setViewportSize(size);
    await page.evaluate(() => scrollTo(0, 0));
    await page.locator("#cost-spikes button").first().click();
    const { y, height } = await page.locator(".verdict").boundingBox();
    assert.ok(y >= 0 && y + height <= size.height, `at ${size.width} px the verdict is at ${y}`);
  }
}

export async function theTimelineShowsThreadStatesWhereMeasured(open) {
  const page = await open("busy");
  assert.match(await textOf(page, "#timeline-states"), /running runnable blocked/);
  const colours = await page
    .locator("#timeline-states .swatch")
    .evaluateAll((swatches) => swatches.map((swatch) => getComputedStyle(swatch).backgroundColor));
  const [running, runnable, blocked] = await Promise.all(colours.map((it) => countPixels(page, "#timeline-chart", it)));
  assert.ok(running > 0 && Math.abs(blocked / runnable - 3) < 0.1, `${running}, ${runnable} and ${blocked} pixels`);
  await page.locator("#cost-chart").focus();
  await press(page, "ArrowUp");
  assert.match(
    await textOf(page, "#tip"),
    /running 4\.00 ms, runnable 2\.00 ms, blocked 6\.00 ms 70 page faults 3 allocations of 4\.00 KiB/,
  );

  assert.match(await textOf(page, "#timeline"), /Thread states are unknown for some calls/);

  const unmeasured = await open("awkward");
  assert.match(await textOf(unmeasured, "#timeline"), /Thread states are unknown: the log does not have them/);
  assert.equal(await unmeasured.locator("#timeline-states").isVisible(), false);
  assert.equal(await countPixels(unmeasured, "#timeline-chart", colours[0]), 0);
  assert.doesNotMatch(await textOf(unmeasured, "#summary-head"), /Running|Allocs/);
}

export async function ofOverlappingFoldsTheOneWithMostTimeIsOnTop(open) {
  const page = await open("folds");
  const timeline = page.locator("#timeline-chart");
  await timeline.press("0");
  await painted(page);
  await timeline.hover({ position: { x: 100, y: 76 } });
  assert.match(await textOf(page, "#tip"), /^heavy 1\.00 ms \(the longest of 50 folded calls\) .* 50\.0 ms in all/);
  await timeline.hover({ position: { x: (await timeline.boundingBox()).width / 2, y: 76 } });
  assert.match(await textOf(page, "#tip"), /^one 20\.0 ms/);
}
