// The view lives in the address: reloading, sending it, Back and Forward.

import assert from "node:assert/strict";
import { click, drag, fieldOf, painted, pictureOf, press, textOf, textsOn } from "./browser.js";

/** All that a user sees. */
async function viewOf(page) {
  const charts = { cost: await pictureOf(page, "#cost-chart"), timeline: await pictureOf(page, "#timeline-chart") };
  const rest = await page.evaluate(() => ({
    text: document.querySelector("main").innerText,
    search: document.getElementById("search").value,
    theme: document.documentElement.dataset.theme,
    marked: [...document.querySelectorAll("[aria-pressed=true], [aria-current=true], [aria-sort], .faded")].map(
      (element) => `${element.textContent} ${element.ariaSort}`,
    ),
  }));
  return { ...charts, ...rest };
}

export async function eachActionIsOneStepThatSurvivesReloading(open) {
  const page = await open("busy");
  const actions = [
    () => click(page, "#cost-spikes button", "stage2 "),
    () => press(page, "s"),
    () => drag(page, "#timeline-chart", { x: 300, y: 200 }, { x: 340, y: 200 }),
    () => drag(page, "#cost-chart", { x: 200, y: 100 }, { x: 900, y: 100 }),
    () => click(page, "#cost-legend button", "stage19"),
    () => page.click("#cost-log"),
    () => page.locator("#search").pressSequentially("sta"),
    () => click(page, "#summary-head button", "Max"),
    () => click(page, "#summary-head button", "Max"),
    () => click(page, "#summary-rows button", "stage7"),
    () => page.click("#summary-wall"),
    () => click(page, "#flame-boxes button", "stage18"),
    () => page.click("#theme"),
    () => click(page, "#histogram button", "Plot"),
    () => page.locator("#timeline-chart").press("Escape"),
  ];
  const views = [await viewOf(page)];
  for (const action of actions) {
    await action();
    views.push(await viewOf(page));
    assert.notDeepEqual(views.at(-1), views.at(-2), `${action} changed nothing`);
  }
  assert.deepEqual(await viewOf(await open("busy", { hash: new URL(page.url()).hash })), views.at(-1));

  await page.bringToFront();
  await page.reload();
  for (const [index, view] of [...views.entries()].reverse()) {
    assert.deepEqual(await viewOf(page), view, `after ${actions[index - 1]}`);
    if (index > 0) await page.goBack();
  }
  await page.goForward();
  assert.deepEqual(await viewOf(page), views[1]);
}

export async function linksToSectionsKeepTheView(open) {
  const page = await open("flow", { height: 500 });
  await page.getByRole("button", { name: "6: 37.0 ms" }).click();
  await page.getByRole("link", { name: "Flame graph" }).click();
  assert.ok((await page.locator("#flame").boundingBox()).y < 500);
  await page.reload();
  assert.match(await textOf(page, ".slowest-items"), /item 6 began/);
}

export async function aSlantedDragIsOneStep(open) {
  const page = await open("busy");
  await page.click("#zoom-all");
  await page.click("#zoom-in");
  const [before, steps] = [await viewOf(page), await page.evaluate(() => history.length)];
  const scroll = () => page.locator("#timeline-scroll").evaluate((it) => it.scrollTop);
  const scrolled = await scroll();
  await drag(page, "#timeline-chart", { x: 300, y: 200 }, { x: 400, y: scrolled > 0 ? 212 : 188 });
  assert.notEqual(await scroll(), scrolled);
  assert.equal(await page.evaluate(() => history.length), steps + 1);
  await page.goBack();
  assert.deepEqual(await viewOf(page), before);
}

export async function theAddressLeadsToTheSectionInView(open) {
  const page = await open("busy");
  const steps = await page.evaluate(() => history.length);
  for (const id of ["flame", "summary"]) {
    await page.locator(`#${id}`).evaluate((section) => section.scrollIntoView({ block: "center" }));
    await page.waitForFunction((id) => location.hash.endsWith(`at=${id}`), id);
    const sent = await open("busy", { hash: await page.evaluate(() => location.hash), width: 390, height: 600 });
    const { y } = await sent.locator(`#${id}`).boundingBox();
    assert.ok(y > -1 && y < 500, `${id} is at ${y}`);
    await page.bringToFront();
  }
  assert.equal(await page.evaluate(() => history.length), steps);
  await page.getByRole("link", { name: "Calls" }).click();
  assert.equal(await fieldOf(page, "at"), "calls");
}

export async function longNamesThatDifferInTheMiddleStayApart(open) {
  const page = await open("twins");
  const sideOf = (text) => text.match(/left|right/)?.[0];
  for (const part of ["#cost-legend button", "#summary-rows button", ".flow td:first-child", "#flame-boxes button"]) {
    const sides = (await page.locator(part).allInnerTexts()).map(sideOf).filter(Boolean);
    assert.deepEqual([...new Set(sides)].sort(), ["left", "right"], part);
  }
  for (const side of ["left", "right"]) {
    await click(page, "#summary-rows button", side);
    await click(page, "#histogram button", "List");
    await page.locator("#calls .link").first().click();
    await page.reload();
    for (const part of ["#histogram h2", "#cost-legend", "#details h2"]) {
      assert.equal(sideOf(await textOf(page, part)), side, part);
    }
    assert.ok((await textsOn(page, "#timeline-chart")).map(sideOf).includes(side));
  }
}

export async function aBadAddressFallsBackToTheStartView(open) {
  const page = await open("busy");
  const start = await viewOf(page);
  const goTo = async (hash) => {
    await page.goto(page.url().replace(/#.*|$/, hash));
    await painted(page);
  };
  for (const hash of [
    "#view=9_1&zoom=NaN_x&scroll=-4&sort=__proto__&row=gone&plot=gone&hide=gone&flame=gone&theme=pink&scale=3",
    "#zoom=90000000000_99000000000&%E0%A4%A=%&=&wall=maybe",
    "#summary",
  ]) {
    await goTo(hash);
    assert.deepEqual(await viewOf(page), start, hash);
  }
  await goTo("#call=stage2&start=5&view=0_100&search=%3Cimg%20src%3Dx%3E");
  assert.match(await textOf(page, "#notices"), /^The address names a call that this report does not have/);
  assert.equal(await pictureOf(page, "#timeline-chart"), start.timeline);
  assert.equal(await page.locator("#search").inputValue(), "<img src=x>");
}

export async function awkwardNamesSurviveTheAddress(open) {
  const page = await open("awkward");
  await click(page, "#flame-boxes button[aria-label*=script]", "");
  await click(page, "#summary-rows button", "script");
  await click(page, "#histogram button", "Plot");
  await painted(page);
  await press(page, "ArrowUp", "Enter");
  const before = await viewOf(page);
  await page.reload();
  assert.deepEqual(await viewOf(page), before);
  assert.match(await textOf(page, "#details"), /^<\/script><!-- <img /);
  assert.equal(await page.locator("img").count(), 0);
}
