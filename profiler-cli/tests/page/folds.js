// Runs in which most calls are folded, as with `PROFILER_KEEP=slow`.

import assert from "node:assert/strict";
import { click, painted, textOf } from "./browser.js";

/** For each column of a chart that has any coloured pixel, the heights of those above its lowest. */
function colouredHeights(canvas) {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isColoured = (x, y) => {
    const [red, , blue, alpha] = data.subarray(4 * (y * width + x));
    return alpha > 20 && blue - red > 80;
  };
  const columns = Array.from({ length: width }, (_, x) => [...Array(height).keys()].filter((y) => isColoured(x, y)));
  const lowest = Math.max(...columns.flat());
  return columns.filter((rows) => rows.length > 0).map((rows) => rows.map((y) => lowest - y));
}

export async function foldsAreAFlatBandBelowTheStalls(open) {
  const page = await open("kept");
  const columns = await page.locator("#cost-chart").evaluate(colouredHeights);
  assert.ok(columns.length > 1200, `the band is ${columns.length} pixels wide`);
  assert.deepEqual(
    columns.flat().filter((height) => height > 5 && height < 170),
    [],
  );
  assert.ok(columns.some((heights) => heights[0] >= 170));
  assert.match(await textOf(page, "#cost-about"), /^Duration of 10,002 calls; bands are 10,000 folded ones/);
  const spikes = await page.locator("#cost-spikes button").allInnerTexts();
  assert.deepEqual(spikes, ["tick 5.00 ms", "tick 5.00 ms", "tick 36.0 µs, folded"]);
}

export async function aFoldIsHeadedByItsLongestCall(open) {
  const page = await open("folded");
  const heading = /^tick 36\.0 µs · the longest of 1,000 folded calls .* 20\.0 ms in all/;
  assert.match(await textOf(page, "#details"), heading);

  // A click anywhere in a band opens its fold.
  const chart = page.locator("#cost-chart");
  await chart.click({ position: { x: (await chart.boundingBox()).width * 0.91, y: 100 } });
  await painted(page);
  assert.match(await textOf(page, "#details"), /^tick 22\.0 µs .* Start 9\.000000 s/);
  await click(page, "#cost-spikes button", "36.0 µs");
  assert.match(await textOf(page, "#details"), heading);
}
