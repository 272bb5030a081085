// Everything that the page counts can be listed and found.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { inReport, open, search, texts } from "./support.js";
import { binding, exchange, fan, faultyFan, queue, shovel } from "./topologies.js";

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

const numbers = [...Array(14).keys()];
const counted = {
  "structural-cycle": {
    exchanges: [exchange("hub", "direct"), ...numbers.map((at) => exchange(`spoke${at}`, "direct"))],
    bindings: numbers.flatMap((at) => [binding("hub", `spoke${at}`, "out"), binding(`spoke${at}`, "hub", "back")])
      .map((own) => ({ ...own, destination_type: "exchange" })),
  },
  "dead-letter-unroutable": {
    exchanges: [exchange("dlx", "direct")],
    queues: [queue("dead"), ...numbers.map((at) => queue(`q${at}`, { "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": `key${at}` }))],
    bindings: [binding("dlx", "dead", "dead")],
  },
  "ignored-setting": { queues: numbers.map((at) => ({ name: `q${at}`, durable: true, argumnets: {} })) },
};

for (const [rule, topology] of Object.entries(counted)) {
  test(`${rule} lists what its message only counts`, () => inReport(topology, async (page) => {
    await open(page, rule);
    assert.equal(new Set(await unfolded(page, "All that it counts")).size, numbers.length);
  }));
}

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

const range = (size) => Array.from({ length: size }, (_, at) => at);
const KEY_LINES = '::-p-xpath(//h3[.="Keys that can reach it"]/following-sibling::ul/li)';

const funnel = {
  exchanges: range(45).map((at) => exchange(`source${at}`, "direct")),
  queues: [queue("sink")],
  bindings: range(45).map((at) => binding(`source${at}`, "sink", "k")),
};

test("a queue lists every line of keys", () => inReport(funnel, async (page) => {
  await open(page, "sink");
  await page.click("#details ul .fold");
  assert.equal((await texts(page, KEY_LINES)).filter((line) => line.includes("exchange source")).length, 45);
  assert.doesNotMatch((await texts(page, "#details"))[0], /\d+ more|--format/);
}));

const manyKeys = {
  exchanges: [{ ...exchange("hub", "direct"), arguments: { "alternate-exchange": "spare" } }, exchange("spare", "fanout")],
  queues: [queue("sink"), queue("leftovers")],
  bindings: [...range(25).map((at) => binding("hub", "sink", `key${at}`)), binding("spare", "leftovers", "")],
};

test("a line names every key that it takes or leaves out", () => inReport(manyKeys, async (page) => {
  for (const name of ["sink", "leftovers"]) {
    await open(page, name);
    const lines = (await texts(page, KEY_LINES)).join("\n");
    assert.equal(new Set(lines.match(/key\d+/g)).size, 25);
    assert.doesNotMatch(lines, /\d+ more/);
  }
}));

test("an arrow that stands for many bindings leads to all of them", () => inReport(manyKeys, async (page) => {
  await page.click("#zoom-fit");
  await page.click(".edge text::-p-text(+24 more)");
  assert.equal((await unfolded(page, "Routes in")).length, 25);
}));

/** Exchanges that each feed the next, and a queue of their own. */
function chain(size) {
  const link = (at) => ({ ...binding(`link${at}`, `link${at + 1}`, ""), destination_type: "exchange" });
  return {
    exchanges: range(size).map((at) => exchange(`link${at}`, "fanout")),
    queues: range(size).map((at) => queue(`tap${at}`)),
    bindings: [...range(size - 1).map(link), ...range(size).map((at) => binding(`link${at}`, `tap${at}`, ""))],
  };
}

test("a queue lists the keys from exchanges far upstream", () => inReport(chain(20), async (page) => {
  await open(page, "tap19");
  await page.click("#details ul .fold");
  assert.equal((await texts(page, KEY_LINES)).filter((line) => line.includes("exchange link")).length, 20);
  assert.deepEqual(await texts(page, ".notice"), []);
}));

test("a page with no room for every list stays small, and says where it cuts", () => inReport(chain(600), async (page) => {
  assert.ok(statSync(new URL(page.url())).size < 2_000_000);
  await open(page, await page.evaluate("places.find((place) => place.isCut).name"));
  assert.match((await texts(page, ".notice"))[0], /cut short.*lagomorph explain --format json/);
}));

const crowded = fan(130, { "x-dead-letter-exchange": "morgue", "x-dead-letter-routing-key": "dead" });
crowded.exchanges.push(exchange("morgue", "fanout"));
crowded.queues.push(queue("grave"));
crowded.bindings.push(binding("morgue", "grave", ""));

test("a queue counts and lists all of over a hundred senders", () => inReport(crowded, async (page) => {
  await open(page, "grave");
  assert.match((await texts(page, KEY_LINES)).join("\n"), /and 127 more/);
  assert.equal((await unfolded(page, "Gets dead letters from")).length, 130);
}));

const shovelled = fan(14);
shovelled.queues.push(queue("sink"));
shovelled.parameters = range(14).map((at) => shovel(`mover${at}`, { "src-queue": `worker${at + 1}`, "dest-queue": "sink" }));

test("a queue lists the shovels that its sentences only count", () => inReport(shovelled, async (page) => {
  await open(page, "sink");
  assert.equal((await unfolded(page, "Gets messages from")).filter((entry) => entry.startsWith("shovel mover")).length, 14);
}));

const waitsFor = (next) => ({ "x-message-ttl": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": next });
const longRing = { queues: range(150).map((at) => queue(`wait${at}`, waitsFor(`wait${(at + 1) % 150}`))) };

test("an example that is cut says how to follow it, and its finding lists every queue", () => inReport(longRing, async (page) => {
  await page.click("#list button");
  assert.match((await texts(page, "#details"))[0], /goes on further than this page shows.*lagomorph trace/);
  assert.equal((await unfolded(page, "Concerns")).filter((entry) => entry.startsWith("queue wait")).length, 150);
}));

const misspelt = fan(15, { "x-dead-letter-exchange": "morgeu" });
misspelt.exchanges.push(exchange("morgue", "fanout"));
misspelt.queues.push(queue("grave"));
misspelt.bindings.push(binding("morgue", "grave", ""));

test("a fix lists every change that its sentence only counts", () => inReport(misspelt, async (page) => {
  await open(page, "severity:error");
  assert.match((await texts(page, "#details"))[0], /do the same for 12 more/);
  assert.equal((await unfolded(page, "Every change of this fix")).length, 15);
}));
