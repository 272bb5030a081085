import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const folder = mkdtempSync(join(tmpdir(), "lagomorph-browser-"));
const browser = await puppeteer.launch({
  executablePath: process.env.CHROMIUM,
  // Chromium's sandbox does not start for root.
  args: process.getuid() === 0 ? ["--no-sandbox"] : [],
  defaultViewport: { width: 1440, height: 900 },
  pipe: true,
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export function run(program, args, input) {
  return execFileSync(program, args, { input, encoding: "utf8", maxBuffer: 1 << 28 });
}

export function lagomorph(args, definitions) {
  return run(process.env.LAGOMORPH, args, definitions);
}

/** Runs the steps in a new tab, and fails on any console message, exception, dialog or request. */
export async function inTab(steps) {
  const page = await browser.newPage();
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()));
  try {
    await steps(page);
  } finally {
    await page.close();
    assert.deepEqual(problems, []);
  }
}

let reports = 0;
let files = 0;

/** Saves a text for a flag that takes a file, and gives its path. */
export function saved(text) {
  const file = join(folder, `input-${files++}`);
  writeFileSync(file, text);
  return file;
}

/** Writes the report of some definitions, which are a text or an object, and gives its URL. */
export function reportOf(definitions, args = []) {
  const file = join(folder, `report-${reports++}.html`);
  lagomorph(["report", "-", "--output", file, ...args], typeof definitions === "string" ? definitions : JSON.stringify(definitions));
  return pathToFileURL(file).href;
}

export function inReport(definitions, steps, { args, viewport } = {}) {
  const url = reportOf(definitions, args);
  return inTab(async (page) => {
    if (viewport) await page.setViewport(viewport);
    await page.goto(url);
    await steps(page);
  });
}

/** The names of the objects in the graph. */
export const NAMES = ".node text:nth-of-type(1)";

export async function search(page, query) {
  await page.click("#search", { count: 3 });
  await page.keyboard.type(query);
}

/** Searches, and presses Enter. */
export async function open(page, query) {
  await search(page, query);
  await page.keyboard.press("Enter");
}

export function texts(page, selector) {
  return page.$$eval(selector, (elements) => elements.map((element) => element.textContent));
}
