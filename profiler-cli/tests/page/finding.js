// The list of the slowest calls, the search by value, and the items of a flow.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { click, textOf } from "./browser.js";

export async function theTenSlowestCallsAreThoseOfTheCommand(open, folder) {
  const page = await open("cause-lidar");
  const { calls } = JSON.parse(readFileSync(join(folder, "cause-lidar.json"), "utf8"));
  await page.locator("#summary-rows button", { hasText: /^detect$/ }).click();
  await click(page, "#histogram button", "List the slowest");
  const starts = calls.map((call) => `${(call.start_ns / 1e9).toFixed(6)} s`);
  assert.deepEqual(await page.locator("#calls td:nth-child(3)").allInnerTexts(), starts);
  assert.ok((await textOf(page, "#calls tbody tr")).endsWith(calls[0].cause.sentences[0]));
  await page.locator("#calls .link").last().click();
  assert.ok((await textOf(page, "#details")).includes(`Start ${starts[9]}`));
}

export async function aValueFindsItsCalls(open) {
  const page = await open("flow");
  for (const query of ["item=15", "Item 15", "15"]) {
    await page.fill("#find", query);
    assert.deepEqual(await page.locator("#calls .link").allInnerTexts(), ["read", "work", "write"], query);
  }
  await page.fill("#find", "other=15");
  assert.equal(await textOf(page, "#calls-about"), "0 calls on this page recorded it");
  await page.fill("#find", "item = 1");
  await click(page, "#calls .link", "work");
  await page.reload();
  assert.equal(await textOf(page, "#calls-about"), "3 calls on this page recorded it");
  assert.match(await textOf(page, "#details"), /^work 4\.00 ms .* item 1 /);
}

export async function anyItemOfAFlowLeadsToTheTimeline(open) {
  const page = await open("flow");
  await click(page, ".slowest-items .link", "work");
  assert.match(await textOf(page, "#details"), /^work 40\.0 ms .* item 5 /);

  await page.getByRole("searchbox", { name: "Find an item" }).fill("18");
  assert.match(
    await textOf(page, ".slowest-items"),
    /read 0 ns 1\.00 ms work 1\.00 ms 4\.00 ms write 6\.00 ms 1\.00 ms/,
  );
  await click(page, ".slowest-items .link", "write");
  assert.match(await textOf(page, "#details"), /^write 1\.00 ms .* item 18 /);
  await click(page, ".slowest-items .link", "timeline");
  assert.match(await textOf(page, "#timeline-about"), /^7\.56 ms in view/);

  await page.getByRole("searchbox", { name: "Find an item" }).fill("99");
  assert.match(await textOf(page, ".slowest-items"), /No call here recorded item = 99/);
}
