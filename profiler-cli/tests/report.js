// Runs the scenarios in `tests/page` in one browser. Arguments: BROWSER FOLDER [SCENARIO...].
//
// `tests/cli/report.rs` writes the reports into FOLDER and starts this. A scenario is given a function that opens one
// of them by name, and fails if it throws or if the page logs an error or asks for any other file.

import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import * as address from "./page/address.js";
import { launch, noteCanvasTexts, painted } from "./page/browser.js";
import * as charts from "./page/charts.js";
import * as endings from "./page/endings.js";
import * as finding from "./page/finding.js";
import * as folds from "./page/folds.js";
import * as logs from "./page/logs.js";
import * as table from "./page/table.js";
import * as verdicts from "./page/verdicts.js";

const [executable, folder, ...chosen] = process.argv.slice(2);
const scenarios = Object.entries({
  ...address,
  ...charts,
  ...endings,
  ...finding,
  ...folds,
  ...logs,
  ...table,
  ...verdicts,
});

async function run(browser, scenario) {
  const context = await browser.newContext({ offline: true });
  context.setDefaultTimeout(120_000);
  await context.addInitScript(noteCanvasTexts);
  const complaints = [];
  const open = async (report, { hash = "", width = 1400, height = 900 } = {}) => {
    const page = await context.newPage();
    const url = pathToFileURL(join(folder, `${report}.html`)).href;
    page.on("console", (message) => ["error", "warning"].includes(message.type()) && complain(message.text()));
    page.on("pageerror", (error) => complain(error.stack));
    page.on("request", (request) => request.url() !== url && complain(`request for ${request.url()}`));
    await page.setViewportSize({ width, height });
    await page.goto(url + hash);
    await painted(page);
    assert.deepEqual(complaints, []);
    return page;
  };
  // Chromium advises against reading pixels back, which only these tests do.
  const complain = (text) => text.includes("willReadFrequently") || complaints.push(text);
  try {
    await scenario(open, folder);
    assert.deepEqual(complaints, []);
  } finally {
    await context.close();
  }
}

const browser = await launch(executable);
try {
  for (const [name, scenario] of scenarios.filter(([name]) => chosen.length === 0 || chosen.includes(name))) {
    try {
      await run(browser, scenario);
    } catch (error) {
      console.error(`${name}: ${error.stack}\n`);
      process.exitCode = 1;
    }
  }
} finally {
  await browser.close();
}
