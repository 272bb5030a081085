// Everything that the page counts can be listed and found.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inReport, open, search, texts } from "./support.js";
import { binding, exchange, fan, faultyFan, queue } from "./topologies.js";

/** Unfolds the list under a title, and gives its entries. */
async function unfolded(page, title) {
  const under = `::-p-xpath(//h3[.="${title}"]/following-sibling::`;
  await page.click(`${under}button)`);
  return texts(page, `${under}p)`);
}

test("an exchange lists every route, each as a link", () => inReport(fan(45), async (page) => {
  await open(page, "hub");
  assert.equal((await unfolded(page, "Routes out")).length, 45);
  assert.doesNotMatch((await texts(page, "#details"))[0], /and \d+ more/);
  await page.click("#details ::-p-text(worker45)");
  assert.match((await texts(page, "h2"))[0], /^queue worker45 /);
}));

test("a finding lists everything that it concerns", () => inReport(fan(20, { "x-dead-letter-exchange": "gone" }), async (page) => {
  await open(page, "severity:error");
  assert.equal((await unfolded(page, "Concerns")).filter((entry) => entry.startsWith("queue worker")).length, 20);
}));

const shared = fan(15, { "x-dead-letter-exchange": "morgue", "x-dead-letter-routing-key": "dead" });
shared.exchanges.push(exchange("morgue", "fanout"));
for (let at = 0; at < 14; at++) {
  shared.queues.push(queue(`grave${at}`));
  shared.bindings.push(binding("morgue", `grave${at}`, ""));
}

test("a queue lists all that its sentences only count", () => inReport(shared, async (page) => {
  await open(page, "grave0");
  assert.equal((await unfolded(page, "Gets dead letters from")).length, 15);
  await open(page, "worker1");
  assert.equal((await unfolded(page, "Its dead letters reach")).length, 14);
  await page.click("#details li .link");
  assert.match((await texts(page, "h2"))[0], /^exchange /);
}));

const mixed = faultyFan(3);
mixed.queues.push(queue("stars"));
mixed.bindings.push(binding("hub", "stars", "a.*"));

test("each figure of the summary lists what it counts", () => inReport(mixed, async (page) => {
  const rules = await texts(page, ".row .link");
  assert.ok(rules.length > 1);
  for (const [at, number] of (await texts(page, ".tiles b")).entries()) {
    await (await page.$$(".tiles button"))[at].click();
    assert.equal((await page.$$("#list button")).length, Number(number));
  }
  for (const [at, rule] of rules.entries()) {
    const number = Number(/\d+$/.exec((await texts(page, ".row"))[at]));
    await (await page.$$(".row"))[at].click();
    assert.deepEqual(await texts(page, "#list b"), Array(number).fill(rule));
  }
}));

test("a search takes several words in any order, and an exact name opens its object", () => inReport(mixed, async (page) => {
  await search(page, "worker2 ERROR");
  assert.equal((await texts(page, "#list button")).length, 1);
  await open(page, "worker2");
  assert.match((await texts(page, "h2"))[0], /^queue worker2 /);
}));
