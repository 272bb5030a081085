// What a finding lights, and what the graph draws.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { NAMES, inReport, open, texts } from "./support.js";
import { binding, exchange, fan, queue, shovel } from "./topologies.js";

// This stands for another broker, so that the shovels name nobody else's address.
const otherBroker = createServer().listen(0, "127.0.0.1").unref();
await once(otherBroker, "listening");
const host = `127.0.0.1:${otherBroker.address().port}`;

const lit = async (page) => (await texts(page, ".node.lit text:nth-of-type(1)")).sort();
const fates = (page) => texts(page, ".node:has(.fate) text:nth-of-type(1), .fate");

/** Adds queues that get a copy of everything, and let it expire. */
function tapped(definitions, size) {
  for (let at = 0; at < size; at++) {
    definitions.queues.push(queue(`copy${at}`, { "x-message-ttl": 5000 }));
    definitions.bindings.push(binding("bus", `copy${at}`, "#"));
  }
  return definitions;
}

for (const size of [3, 120]) {
  const looping = tapped({
    exchanges: [exchange("bus", "topic")],
    queues: [queue("resend")],
    bindings: [binding("bus", "resend", "job.again")],
    parameters: [shovel("back", { "src-queue": "resend", "dest-exchange": "bus" })],
  }, size);
  test(`a loop is lit, and not ${size} queues in which other copies expire`, () => inReport(looping, async (page) => {
    await open(page, "rule:message-loop");
    assert.deepEqual(await lit(page), ["bus", "resend"]);
    assert.deepEqual(await texts(page, ".fate"), ["loops"]);
    assert.deepEqual((await texts(page, ".edge.lit title")).sort(), ["binding job.again", "shovel back"]);
    assert.deepEqual(await texts(page, ".hops .badge.error"), ["loops"]);
  }));
}

const losing = tapped({
  exchanges: [exchange("bus", "topic"), exchange("morgue", "direct")],
  queues: [queue("work", { "x-dead-letter-exchange": "morgue" }), queue("kept")],
  bindings: [binding("bus", "work", "job.new"), binding("morgue", "kept", "other")],
}, 3);

test("a loss is lit where the finding says, and not where other copies expire", () => inReport(losing, async (page) => {
  await open(page, "rule:dead-letter-unroutable");
  assert.deepEqual(await lit(page), ["bus", "morgue", "work"]);
  assert.deepEqual(await fates(page), ["morgue", "lost"]);
  assert.match((await texts(page, "#details"))[0], /This message is made up/);
}));

const bridged = {
  queues: [queue("outbox"), queue("inbox")],
  parameters: [
    shovel("push", { "src-queue": "outbox", "dest-uri": `amqp://app:open/sesame@${host}/east`, "dest-exchange": "intake" }),
    shovel("pull", { "src-uri": `amqp://${host}`, "src-queue": "inbox", "dest-queue": "inbox" }),
  ],
};

test("the remote ends of shovels are drawn with their hosts, and are not counted", () => inReport(bridged, async (page) => {
  assert.deepEqual((await texts(page, ".remote title")).sort(), [`exchange intake in vhost east on ${host}`, `queue inbox in vhost / on ${host}`]);
  assert.deepEqual((await texts(page, "#tabs b")).slice(1), ["2", "0", "2"]);
  await open(page, "outbox");
  await page.click("#details ::-p-text(intake)");
  await page.reload();
  assert.deepEqual(await texts(page, "h2"), [`exchange intake in vhost east on ${host}`]);
  assert.doesNotMatch(await page.content(), /sesame/);
}));

test("an exchange with many targets keeps the queue that the user came from", () => inReport(fan(30), async (page) => {
  await open(page, "worker9");
  await page.click(".node.exchange");
  assert.ok((await texts(page, NAMES)).includes("worker9"));
  assert.deepEqual(await texts(page, "#caption"), ["Around exchange hub, with 9 of its 30 neighbours"]);
}));

test("a tall graph opens at a size that can be read, and Fit shows all of it", () => inReport(fan(22), async (page) => {
  assert.ok(await page.$eval(NAMES, (name) => name.getBoundingClientRect().height) >= 9);
  assert.ok(await (await page.$("#hint")).isVisible());
  await page.click("#zoom-fit");
  assert.ok(await (await page.$("#hint")).isHidden());
}));
