// Each kind of log, from a million scopes to a single open one.

import assert from "node:assert/strict";
import { click, painted, press, textOf, textsOn } from "./browser.js";

/** The highest coloured pixel of a chart: what an eye takes for the spike. */
function highestPoint(canvas) {
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < data.length; at += 4) {
    const colour = data.subarray(at, at + 3);
    if (data[at + 3] > 200 && Math.max(...colour) - Math.min(...colour) > 80) {
      return { x: (at / 4) % width, y: Math.floor(at / 4 / width) };
    }
  }
}

export async function aClickOnASpikeAmongAMillionScopesFindsTheChildToBlame(open) {
  const page = await open("spike");
  assert.match(await textOf(page, "#facts"), /^1,000,000 calls/);
  assert.match(await textOf(page, "#notices"), /Thinned: .* --from and --to/);
  await page.locator("#timeline-chart").press("Escape");
  await press(page, "0");
  const cost = page.locator("#cost-chart");
  await cost.click({ position: await cost.evaluate(highestPoint) });
  await painted(page);
  assert.match(await textOf(page, ".verdict"), /^\+5\.9\d ms in detect > cluster > neighbours: reason unknown/);
  const details = await textOf(page, "#details");
  assert.match(details, /^detect 9\.00 ms .* frame 31337 .* Start 313\.370000 s/i);
  assert.doesNotMatch(details, /thinned/);

  // The third row, two thirds along the frame.
  const timeline = page.locator("#timeline-chart");
  const position = { x: (await timeline.boundingBox()).width * 0.66, y: 96 };
  await timeline.hover({ position });
  assert.match(await textOf(page, "#tip"), /^neighbours 6\.50 ms/);
  await timeline.click({ position });
  assert.match(await textOf(page, "#details"), /^detect › cluster › neighbours 6\.50 ms/);

  // The slowest frame is whole, down to its 40 ns scopes.
  await press(page, "ArrowUp", "ArrowLeft");
  assert.match(await textOf(page, "#details"), /^detect › filter .* tile 16 640 ns/);

  const before = await textOf(page, "#timeline-about");
  assert.match(before, /^9\.72 ms in view .* --from 313\.36964s --to 313\.37936s/);
  await page.mouse.down();
  await page.mouse.move(100, (await timeline.boundingBox()).y + 96);
  await page.mouse.up();
  assert.match(await textOf(page, "#timeline-about"), /^9\.72 ms in view .* --from 313\.37/);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await page.getByText("6.41 ms in view").waitFor();
}

export async function flowsListTheirSlowestItems(open) {
  const page = await open("flow");
  assert.match(
    await textOf(page, ".flow"),
    /^End to end: item 20 items .* median 7\.00 ms .* stalled: usually 4\.00 ms/,
  );
  await page.getByRole("button", { name: "6: 37.0 ms" }).press("Enter");
  assert.match(await textOf(page, ".slowest-items"), /work 30\.0 ms 4\.00 ms behind item 5, which stalled in work/);
}

export async function futuresShowBusyOrWallTime(open) {
  const page = await open("latency");
  assert.match(await textOf(page, "#notices"), /Futures count their busy time/);
  assert.equal(await page.getByRole("link", { name: "End to end" }).isVisible(), false);
  await page.locator("#search").fill("handle");
  assert.match(await textOf(page, "#histogram"), /^handle: busy time .* 6\.00 µs to 6\.00 µs/);
  await page.getByRole("button", { name: "Wall time" }).press("Enter");
  assert.match(await textOf(page, "#summary-rows"), /33\.5 ms .* 50\.0 ms/);
  assert.match(await textOf(page, "#histogram"), /^handle: wall time .* 500 µs to 50\.0 ms/);
}

export async function aWallTimeIsPlottedAsOne(open) {
  const page = await open("waits");
  await click(page, "#histogram button", "Plot");
  assert.match(await textOf(page, "#cost-about"), /^Busy time of 110,000 calls/);
  await page.click("#summary-wall");
  await click(page, "#histogram button", "Plot");
  await page.reload();
  assert.match(await textOf(page, "#cost-about"), /^Wall time of 110,000 calls/);
  assert.ok((await textsOn(page, "#cost-chart")).includes("80 ms"));
  assert.ok((await textsOn(page, "#histogram canvas")).includes("Wall time (log scale)"));
  assert.match(await textOf(page, "#calls tbody"), /^request 80\.0 ms 77\.777000 s \+79\.0 ms/);
  await click(page, "#cost-spikes button", "request 80.0 ms");
  assert.match(await textOf(page, "#details"), /^request 80\.0 ms · wall time .* usually 1\.00 ms \+79\.0 ms/);

  await page.locator("#timeline-chart").press("Escape");
  await page.getByRole("link", { name: "Latency" }).click();
  await click(page, "#latency button", "request");
  assert.match(await textOf(page, "#details"), /^request .* Start 77\.777000 s/);
}

export async function aBudgetShowsItsCostItsEstimatesAndChangesOfSettings(open) {
  const page = await open("budget");
  assert.match(await textOf(page, "#notices"), /^Note: 900 calls counted but not timed.* spent about 40% /);
  assert.equal(await textOf(page, "#notices .command"), "PROFILER_ONLY='-leaf'");
  assert.ok((await textsOn(page, "#cost-chart")).includes("depth=3"));
  assert.equal(await textOf(page, "#cost-legend"), "tick");
  assert.match(await textOf(page, "#flame-boxes"), /leaf · ~4\.50 µs/);
  await click(page, "#summary-rows button", "leaf");
  assert.match(await textOf(page, "#histogram"), /900 not timed/);
}

export async function aLogWithoutStartTimesOpens(open) {
  const page = await open("untimed");
  assert.match(await textOf(page, "#notices"), /no start times/);
  await page.locator("#cost-spikes button").first().click();
  assert.match(await textOf(page, "#details"), /^Proc 8\.00 ms .* Plotted as Plan/);
}

export async function aLogWithoutAnEndedCallOpens(open) {
  const page = await open("hung");
  await page.locator("#timeline-chart").focus();
  await press(page, "Escape", "ArrowDown");
  assert.match(await textOf(page, "#details"), /^main ≥ 5\.00 ms Unfinished/);
}

export async function anAwkwardRunIsToldTrulyAndWorksFromTheKeyboard(open) {
  const page = await open("awkward");
  assert.match(await textOf(page, "#notices"), /^Incomplete: 12 scopes dropped .* 1 scope unfinished/);
  assert.equal(await page.locator("img").count(), 0);

  while (!(await page.evaluate(() => document.activeElement.id === "cost-chart"))) await press(page, "Tab");
  await press(page, "ArrowUp", "Enter");
  assert.match(
    await textOf(page, "#details"),
    /^main › job 8\.00 ms .* in job > work \[workers\]: .* bytes \(in load\) 512 .* load 1 1\.00 ms/,
  );
  await press(page, "PageUp");
  assert.match(await textOf(page, "#details"), /^main › job › work 7\.00 ms .* Works for job.* pool \(2\)/);
  await press(page, "ArrowRight", "ArrowRight");
  assert.match(await textOf(page, "#details"), /^<\/script><!-- <img .* 18446744073709551615/);
  await press(page, "ArrowRight", "ArrowRight");
  assert.match(await textOf(page, "#details"), /^fetch 2\.00 ms .* busy in 2 polls over 8\.00 ms/);

  await page.getByRole("button", { name: "Calls", exact: true }).press("Enter");
  assert.match(await textOf(page, "#summary-rows"), /^(job|work) 6 .* tick 3 /);
  await page.locator("#search").fill("TICK");
  assert.equal(await page.locator("#summary-rows tr").count(), 1);
  assert.match(await textOf(page, "#histogram"), /^tick Calls 3 on 1 thread, 3 folded .* 1\.00 µs to 9\.00 µs/);
  await page.getByRole("button", { name: "Plot its calls" }).press("Enter");
  await painted(page);
  await press(page, "ArrowUp", "Enter");
  assert.match(await textOf(page, "#details"), /3 folded calls of 1\.00 µs to 9\.00 µs/);
  await press(page, "ArrowUp");
  assert.match(await textOf(page, "#details"), /^main ≥ 80\.0 ms Unfinished/);

  await page.locator("#flame-boxes button").first().focus();
  await press(page, "ArrowDown", "ArrowDown", "Enter");
  assert.deepEqual(await page.locator("#flame-boxes button").allInnerTexts(), [
    "All threads",
    "main",
    "job · 18.0 ms + 12.0 ms elsewhere",
    "work · 12.0 ms",
    "load",
  ]);

  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await ground();
  // Firefox cannot be told to change the system's scheme.
  if (page.context().browser().browserType().name() === "firefox") await page.click("#theme");
  else await page.emulateMedia({ colorScheme: "dark" });
  await page.locator("html[data-theme=dark]").waitFor();
  assert.notEqual(await ground(), light);
  await page.getByRole("button", { name: "Dark" }).press("Space");
  assert.equal(await ground(), light);
}
