// What a report covers, and what its addresses mean.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inReport, inTab, open, reportOf, search, texts } from "./support.js";
import { faultyFan, queue, shovel } from "./topologies.js";

const regions = {
  vhosts: [{ name: "north" }, { name: "south" }, { name: "spare" }],
  queues: [queue("parcels", {}, "north"), queue("depot", { "x-dead-letter-exchange": "gone" }, "south"), queue("vans", {}, "south")],
  parameters: [shovel("haul", { "src-uri": "amqp:///north", "src-queue": "parcels", "dest-uri": "amqp:///south", "dest-queue": "depot" }, "north")],
};

test("a report of one vhost says so, and neither offers nor counts another", () => inReport(regions, async (page) => {
  assert.deepEqual(await texts(page, "#vhost option"), ["Only vhost north"]);
  assert.match((await texts(page, "#details"))[0], /Only vhost north was audited/);
  assert.equal((await texts(page, ".tiles li"))[3], "1queue");
  await page.click("::-p-aria(queue depot in vhost south)");
  assert.match((await texts(page, ".notice"))[0], /^Its vhost was not audited/);
}, { args: ["--vhost", "north"] }));

test("the boxes and the list agree after Back and after a reload", () => inReport(regions, async (page) => {
  const state = async () => [await page.$eval("#vhost", (box) => box.value), await page.$eval("#search", (box) => box.value), (await texts(page, "#tabs b"))[1]];
  assert.deepEqual(await texts(page, "#vhost option"), ["All vhosts", "north", "south", "spare"]);
  await page.select("#vhost", "south");
  await search(page, "s");
  await page.goto("about:blank");
  await page.goBack();
  assert.deepEqual(await state(), ["south", "s", "1"]);
  await page.reload();
  assert.deepEqual(await state(), ["south", "s", "1"]);
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("#vhost").value === "");
  assert.deepEqual(await state(), ["", "", "3"]);
}));

test("a link names the same thing in the next report, or says that it is gone", () => inTab(async (page) => {
  const next = faultyFan(3);
  next.queues[0].arguments = {};
  const [before, after] = [reportOf(faultyFan(3)), reportOf(next)];
  const follow = async (query) => {
    await page.goto(before);
    await open(page, query);
    const shown = await texts(page, "h2, h2 + p");
    await page.goto(after + new URL(page.url()).hash.replace(/&search=.*/, ""));
    return [shown, await texts(page, "h2, h2 + p")];
  };
  assert.deepEqual(...await follow("severity:error worker2.gone"));
  assert.deepEqual(...await follow("worker3"));
  await follow("severity:error worker1.gone");
  assert.match((await texts(page, ".notice"))[0], /^This report does not have what the link names/);
}));
