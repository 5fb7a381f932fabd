// The page must show what `perfinfo slowest` says. `tests/cli/verdicts.rs` writes both for each case.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { painted, textOf } from "./browser.js";

const answerOf = (folder, name) => JSON.parse(readFileSync(join(folder, `cause-${name}.json`), "utf8"));

async function select(page, name, call) {
  await page.evaluate((hash) => (location.hash = hash), `call=${name}&start=${call.start_ns}`);
  await painted(page);
  assert.equal(await page.locator("#stale-address").isVisible(), false);
}

/** Opens each call of the command's answer, the slowest last, and compares. Returns the sentences of each. */
async function compare(page, { name, calls }) {
  for (const call of calls.toReversed()) {
    await select(page, name, call);
    assert.deepEqual(await page.locator("#details .sentence").allInnerTexts(), call.cause?.sentences ?? []);
    const details = await textOf(page, "#details");
    for (const { name, first, in_caller } of call.values) {
      assert.match(details, new RegExp(`${name} ${in_caller ? "\\(in a caller\\) " : "(\\(in .*\\) )?"}${first[0]} `));
    }
  }
  return calls.map((call) => call.cause?.sentences);
}

export async function theTenSlowestLidarFramesHaveTheCausesOfTheCommand(open, folder) {
  const sentences = await compare(await open("cause-lidar"), answerOf(folder, "lidar"));
  assert.equal(sentences.filter(Boolean).length, 10);
}

export async function plantedDelaysHaveTheCausesOfTheCommand(open, folder) {
  const page = await open("cause-cold");
  const causesOf = (name) => compare(page, answerOf(folder, name));
  const running = (text) => `${text}: running on the CPU`;

  assert.deepEqual((await causesOf("cold"))[1], [running("+30.0 ms in cold > load")]);
  assert.deepEqual((await causesOf("detached"))[0], [running("+30.0 ms in detached > pack")]);
  assert.match(await textOf(page, ".parts"), /upload \[workers\] 1 601 ms 1\.00 ms/);
  const shared = ["a", "b", "c"].map((child) => running(`+30.0 ms in shared > ${child}`));
  assert.deepEqual((await causesOf("shared"))[0].toSorted(), shared);
  await causesOf("looped");
  assert.match(await textOf(page, "#details"), /round \(in a caller\) 6 Inside/);

  const held = "+30.0 ms in locked > map: waited for the lock map, held by thread mapper in rebuild";
  assert.deepEqual((await causesOf("locked"))[0], [held]);
  assert.match(await textOf(page, ".usage"), /Blocked 30\.0 ms 0 ns .* Allocated 4\.00 KiB 4\.00 KiB$/);
  await page.locator(".verdict").getByRole("button", { name: "map" }).click();
  assert.match(await textOf(page, "#details"), /^locked › map 30\.0 ms/);
}

export async function aCallWithoutAVerdictGivesTheCommandThatHasOne(open, folder) {
  const page = await open("cause-crowded");
  const [call] = answerOf(folder, "crowded").calls;
  await select(page, "tick", call);
  assert.match(await textOf(page, "#details"), /^tick 1\.00 ms .* This page has no cause for this call/);
  assert.equal(await textOf(page, ".command"), "perfinfo slowest tick --near 0.01s");
}
