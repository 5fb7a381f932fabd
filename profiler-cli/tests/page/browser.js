// Opens reports in Chromium or Firefox, and does to them what a person would.

import { basename } from "node:path";
import { chromium, firefox } from "playwright-core";

/** Playwright's fresh profile already has no updates, safe browsing or data reports. These turn off the rest. */
const FIREFOX_STAYS_OFFLINE = {
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.topsites.contile.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "network.captive-portal-service.enabled": false,
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.enabled": false,
  "toolkit.telemetry.server": "",
  "toolkit.telemetry.unified": false,
};

// Playwright is held at 1.64, because later releases begin with a command that Firefox 153 does not know.
export function launch(executablePath) {
  if (basename(executablePath).startsWith("firefox")) {
    // This channel drives an ordinary Firefox through WebDriver BiDi. Without the variable, a release build ignores the
    // server that is given for its remote settings.
    const env = { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" };
    return firefox.launch({ executablePath, channel: "moz-firefox", env, firefoxUserPrefs: FIREFOX_STAYS_OFFLINE });
  }
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args });
}

export const textOf = async (page, selector) => (await page.innerText(selector)).replace(/\s+/g, " ");

export const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

export async function press(page, ...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await painted(page);
  }
}

/** Drags between two points, which are measured from the corner of an element. */
export async function drag(page, selector, from, to) {
  await page.locator(selector).scrollIntoViewIfNeeded();
  const { x, y } = await page.locator(selector).boundingBox();
  await page.mouse.move(x + from.x, y + from.y);
  await page.mouse.down();
  await page.mouse.move(x + to.x, y + to.y, { steps: 3 });
  // A person is slower than this, so the page hears of any scrolling before the button is up.
  await painted(page);
  await page.mouse.up();
  await painted(page);
}

/** What a canvas shows, as a short text that changes with any of its pixels. */
export async function pictureOf(page, selector) {
  await painted(page);
  return page.locator(selector).evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return `pixels ${new Uint32Array(data.buffer).reduce((hash, pixel) => (Math.imul(hash, 31) + pixel) | 0, 0)}`;
  });
}

/** How many pixels of a canvas have exactly the colour of a CSS `rgb(…)`. */
export async function countPixels(page, selector, colour) {
  await painted(page);
  const wanted = [...colour.match(/\d+/g).map(Number), 255];
  return page.locator(selector).evaluate((canvas, wanted) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const [packed] = new Uint32Array(Uint8Array.from(wanted).buffer);
    return new Uint32Array(data.buffer).filter((pixel) => pixel === packed).length;
  }, wanted);
}

/** Runs in the page before its script. It gives each canvas a list of the texts that were last written on it. */
export function noteCanvasTexts() {
  const pen = CanvasRenderingContext2D.prototype;
  const { scale, fillText } = pen;
  pen.scale = function (...factors) {
    this.canvas.texts = [];
    scale.apply(this, factors);
  };
  pen.fillText = function (text, x, y) {
    const { width } = this.measureText(text);
    const left = x - width * { left: 0, center: 0.5, right: 1 }[this.textAlign];
    this.canvas.texts.push({ text, left, right: left + width, y });
    fillText.call(this, text, x, y);
  };
}

export async function textsOn(page, selector) {
  await painted(page);
  return page.locator(selector).evaluate((canvas) => canvas.texts.map(({ text }) => text));
}

export const click = (page, selector, text) => page.locator(selector, { hasText: text }).first().click();

export const fieldOf = (page, name) =>
  page.evaluate((name) => new URLSearchParams(location.hash.slice(1)).get(name), name);
