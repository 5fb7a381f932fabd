// Takes the manual's picture of a report. Arguments: BROWSER PAGE PICTURE.

import { pathToFileURL } from "node:url";
import { launch, painted } from "./browser.js";

const [executable, file, path] = process.argv.slice(2);
const browser = await launch(executable);
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1300 }, offline: true });
  await page.goto(`${pathToFileURL(file)}#scale=linear`);
  await painted(page);
  const { y, height } = await page.locator("#details").boundingBox();
  await page.screenshot({ path, clip: { x: 0, y: 0, width: 1280, height: y + height + 10 } });
} finally {
  await browser.close();
}
