// What the counts leave out: hidden findings, and what could not be read.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { inReport, lagomorph, open, saved, texts } from "./support.js";
import { faultyFan, queue } from "./topologies.js";

const baseline = saved("");
lagomorph(["audit", "-", "--write-baseline", baseline, "--fail-on", "never"], JSON.stringify(faultyFan(3)));
const config = saved('[[suppress]]\nrule = "dangling-route"\nname = "worker1"\nreason = "It goes <b>in May</b>."');
const gated = { args: ["--baseline", baseline, "--config", config] };

test("suppressed and baselined findings are listed apart, and are not counted as errors", () => inReport(faultyFan(4), async (page) => {
  assert.equal((await texts(page, ".tiles li"))[0], "1error");
  await page.click("#details ::-p-text(2 findings in the baseline)");
  assert.deepEqual(await texts(page, "#list .badge"), ["error, in the baseline", "error, in the baseline"]);
  await page.click("#details ::-p-text(1 finding suppressed)");
  assert.deepEqual(await texts(page, "#list .badge"), ["error, suppressed"]);
  await page.click("#list button");
  await page.reload();
  assert.match((await texts(page, ".notice"))[0], /^A suppression .*Reason given: It goes <b>in May<\/b>\.$/);
  assert.deepEqual(await texts(page, ".fatal text:nth-of-type(1)"), ["worker1.gone"]);
}, gated));

test("a queue lists its hidden findings, and they put no mark on it", () => inReport(faultyFan(4), async (page) => {
  assert.deepEqual((await texts(page, ".node.queue:has(.mark) text:nth-of-type(1)")), ["worker4"]);
  await open(page, "worker2");
  assert.deepEqual(await texts(page, ".finding .badge"), ["error, in the baseline"]);
}, gated));

test("the findings that the --against source already has are listed", () => inReport({ queues: [queue("newcomer")] }, async (page) => {
  await page.click("#details ::-p-text(2 findings in the --against source)");
  assert.equal((await texts(page, "#list button")).length, 2);
  await page.click("#list button");
  assert.match((await texts(page, ".notice"))[0], /--against/);
}, { args: ["--against", saved(JSON.stringify(faultyFan(2)))] }));

// A broker gave this capture to a user who is no administrator and has no permissions in vhost `/`.
const partial = readFileSync("../../fixtures/formats/capture-1-partial.json", "utf8");

test("a capture by a user without rights says what was not read, why, and what to do", () => inReport(partial, async (page) => {
  const lines = await texts(page, ".notice p");
  assert.match(lines[0], /^Part of the broker could not be read/);
  assert.ok(lines.includes("Not seen: shovels and federation (User not authorised to access object)."), lines.join("\n"));
  assert.ok(lines.some((line) => /^Not seen: bindings.* in vhost \/ \(the user has no permissions in this vhost\)/.test(line)));
  assert.match(lines.at(-1), /as an administrator/);
  assert.deepEqual(await texts(page, "#caption"), ["Every queue and exchange that could be read"]);
  const bottom = await page.$eval(".notice", (notice) => notice.getBoundingClientRect().bottom);
  assert.ok(bottom <= await page.$eval(".tiles", (tiles) => tiles.getBoundingClientRect().top));

  const { skipped } = JSON.parse(lagomorph(["audit", "-", "--format", "json", "--fail-on", "never"], partial));
  assert.ok(skipped.length > 0);
  await page.pdf();
  assert.deepEqual(await texts(page, ".entry.soft code:first-child"), skipped.map(({ rule }) => rule));
}));

test("a report of one vhost leaves out what was not read in another", () => inReport(partial, async (page) => {
  const [notice] = await texts(page, ".notice");
  assert.match(notice, /shovels and federation/);
  assert.doesNotMatch(notice, /no permissions in this vhost/);
}, { args: ["--vhost", "shop"] }));

const closed = JSON.parse(partial);
closed.missing = Array.from({ length: 9 }, (_, at) => ({ section: "queues", vhost: `team${at}`, reason: "no permissions" }));

test("every vhost that could not be read is named", () => inReport(closed, async (page) => {
  assert.deepEqual(await texts(page, ".notice code"), closed.missing.map(({ vhost }) => vhost));
}));

test("a source that was read whole has no such notice", () => inReport(faultyFan(1), async (page) => {
  assert.deepEqual(await texts(page, ".notice, #tab-Hidden"), []);
}));
