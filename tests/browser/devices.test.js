// The page by keyboard, by touch and on paper.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inReport, open, texts } from "./support.js";
import { fan, faultyFan } from "./topologies.js";

const phone = { viewport: { width: 390, height: 844, isMobile: true, hasTouch: true } };
const focused = (page) => page.evaluate(() => document.activeElement.id);

/** Whether each element that the selector finds lies within the frame of the graph. */
function areInFrame(page, selector) {
  return page.$$eval(selector, (elements) => {
    const frame = document.querySelector("#graph").getBoundingClientRect();
    const boxes = elements.map((element) => element.getBoundingClientRect());
    return boxes.length > 0 && boxes.every((box) => box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom);
  });
}

test("one press of Tab leads from a finding to its details, and back", () => inReport(faultyFan(30), async (page) => {
  await open(page, "severity:error");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  assert.equal(await focused(page), "details");
  await page.keyboard.down("Shift");
  await page.keyboard.press("Tab");
  await page.keyboard.up("Shift");
  assert.equal(await page.evaluate(() => document.activeElement.ariaCurrent), "true");
  for (const [key, id] of [["g", "graph"], ["d", "details"], ["/", "search"]]) {
    await page.keyboard.press(key);
    assert.equal(await focused(page), id);
  }
}));

test("the zoomed graph follows the focus", () => inReport(fan(8), async (page) => {
  for (const key of "g+++++") await page.keyboard.press(key);
  assert.ok(!await areInFrame(page, ".node"));
  for (let presses = 0; presses < 9; presses++) {
    await page.keyboard.press("Tab");
    assert.ok(await areInFrame(page, ".node:focus"));
  }
}));

test("on a phone, a tap brings the answer onto the screen", () => inReport(faultyFan(30), async (page) => {
  await page.tap("#list button");
  const { top, bottom } = await page.$eval("h2 + p", (message) => message.getBoundingClientRect().toJSON());
  assert.ok(top >= 0 && bottom < 300, `${top} to ${bottom}`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  assert.ok(await areInFrame(page, ".node.fatal"));
}, phone));

test("on a phone, two fingers zoom the graph and one scrolls the page", () => inReport(fan(22), async (page) => {
  const input = await page.createCDPSession();
  /** Moves fingers in ten steps. `fingers` gives their points at each step. */
  const gesture = async (fingers) => {
    for (let step = 0; step <= 10; step++) {
      await input.send("Input.dispatchTouchEvent", { type: step ? "touchMove" : "touchStart", touchPoints: fingers(step) });
    }
    await input.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  };
  const state = () => page.evaluate("({ ...camera, scrolled: scrollY })");
  await page.$eval("#stage", (stage) => stage.scrollIntoView());
  const first = await state();
  await gesture((step) => [{ id: 0, x: 200, y: 480 - step * 6 }, { id: 1, x: 200, y: 560 + step * 6 }]);
  const pinched = await state();
  assert.ok(pinched.scale > first.scale * 1.5);
  assert.equal(pinched.scrolled, first.scrolled);
  await gesture((step) => [{ x: 300 - step * 15, y: 500 }]);
  assert.ok((await state()).x < pinched.x - 50);
  await gesture((step) => [{ x: 200, y: 450 + step * 20 }]);
  await page.waitForFunction((before) => scrollY < before - 50, {}, first.scrolled);
  assert.equal((await state()).y, pinched.y);
}, phone));

test("paper gets the whole graph in light colours, wherever the camera is", () => inReport(fan(22), async (page) => {
  await page.click("#theme");
  for (const key of "g+++") await page.keyboard.press(key);
  await page.setViewport({ width: 700, height: 1000 });
  await page.emulateMediaType("print");
  assert.ok(await areInFrame(page, ".node"));
  assert.ok(await page.$eval("#stage", (stage) => stage.offsetHeight) < 960);
  assert.equal(await page.$eval("body", (body) => getComputedStyle(body).backgroundColor), "rgb(255, 255, 255)");
}));

test("paper gets every list whole", () => inReport(fan(105), async (page) => {
  await page.click("#tab-Queues");
  await page.pdf();
  assert.equal((await texts(page, "#list code")).length, 105);
  await open(page, "hub");
  assert.deepEqual(await texts(page, "#searched"), ["Only what matches the search: hub"]);
  await page.pdf();
  assert.equal((await texts(page, ".entry")).length, 105);
}));
