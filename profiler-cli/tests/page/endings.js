// Runs that die, hang, or are cut off. `tests/cli/endings.rs` writes their reports.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { click, textOf, textsOn } from "./browser.js";

export async function aRunThatDiedOpensOnWhere(open) {
  const page = await open("died");
  const ending = await textOf(page, "#ending");
  assert.match(ending, /^app \(process 101\) has died .* The last second may be missing/);
  assert.match(ending, /main \(1\) .* tick for 2\.00 ms \S+ frame = 3000 merge for 1\.00 ms \S+ source = 7 row = 99 /);
  assert.match(ending, /Ended last: .*30 × probe idle \(2\) .* listen for 30\.0 s/);
  assert.match(await textOf(page, "#notices"), /the program has died\. Thinned/);
  assert.match(await textOf(page, "#details"), /^tick › merge ≥ 1\.00 ms .* row 99 /);
  assert.match(await textOf(page, "#timeline-about"), /^2\.16 ms in view/);
  await click(page, "#ending button", "tick");
  const details = await textOf(page, "#details");
  assert.match(details, /its thread is in merge .* probe 30 300 ns/);
  assert.doesNotMatch(details, /thinned/);
}

export async function aFlightRecorderGivesTheStacksOfTheCommand(open, folder) {
  const page = await open("recorded");
  assert.match(await textOf(page, "#ending"), /has died .* Its flight recorder has the last moments/);
  const { threads } = JSON.parse(readFileSync(join(folder, "recorded.json"), "utf8"));
  const scopes = threads.flatMap((thread) => thread.open.map(({ name }) => name));
  const shown = await page.locator("#ending li .link").evaluateAll((links) => links.map(({ title }) => title));
  assert.deepEqual(shown.toSorted(), scopes.toSorted());
  assert.match(await textOf(page, "#details h2"), /land$/);
}

export async function aCallThatNeverEndedIsTheWorstSpike(open) {
  const page = await open("hang");
  const spikes = await page.locator("#cost-spikes button").allInnerTexts();
  assert.deepEqual(spikes, ["tick ≥ 3.00 s, not ended", "tick 9.00 ms"]);
  assert.ok((await textsOn(page, "#cost-chart")).includes("1 s"));
  assert.match(
    await textOf(page, "#details"),
    /^tick ≥ 3\.00 s · 1,500 × the median .* is in map main \(1\) waits for the lock map .* frame 100/,
  );
  assert.match(
    await textOf(page, "#ending"),
    /has exited, with main \(1\) stuck in plan .* plan for 3\.00 s, usually 1\.00 ms/,
  );
  assert.match(await textOf(page, "#summary-rows"), /tick 100 .* 9\.00 ms/);
}

export async function aFutureThatIsNeverWokenIsFoundByItsWallTime(open) {
  const page = await open("awaiting");
  const ending = await textOf(page, "#ending");
  assert.match(
    ending,
    /a future stuck in request .* request for 3\.00 s, usually 5\.00 ms \S+ id = 30 Note: 2 futures/,
  );
  assert.match(await textOf(page, "#details"), /^request ≥ 3\.00 s .* it waits to be polled again/);
  assert.equal(await page.locator("#cost-spikes button").count(), 0);
  await page.click("#summary-wall");
  await click(page, "#histogram button", "Plot");
  assert.deepEqual(await page.locator("#cost-spikes button").allInnerTexts(), ["request ≥ 3.00 s, not ended"]);
}

export async function aLogThatIsCutInAFrameShowsTheWholeFrames(open) {
  const page = await open("cut");
  assert.equal(await textOf(page, "#cost-legend"), "tick");
  assert.match(await textOf(page, "#cost-about"), /^Duration of 49 calls$/);
  assert.match(await textOf(page, "#notices"), /the log is cut in the middle of a frame/);
  assert.doesNotMatch(await textOf(page, "#notices"), /The chart shows/);
  assert.match(await textOf(page, "#details"), /^tick 9\.00 ms/);
}
