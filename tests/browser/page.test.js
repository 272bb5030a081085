import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { NAMES, inReport, inTab, lagomorph, run, search, texts } from "./support.js";

const shop = readFileSync("../../fixtures/shop.json", "utf8");

/** Chooses everything in every tab. */
async function clickThrough(page) {
  for (const tab of [1, 2, 3]) {
    await page.click(`#tabs button:nth-child(${tab})`);
    for (const item of await page.$$("#list button")) {
      await item.click();
      assert.equal(await item.evaluate((element) => element.ariaCurrent), "true");
    }
  }
}

test("it opens on a summary and the audit's findings", () => inReport(shop, async (page) => {
  const { findings } = JSON.parse(lagomorph(["audit", "-", "--format", "json", "--fail-on", "never"], shop));
  assert.deepEqual(await texts(page, "#list b"), findings.map((finding) => finding.rule));
  assert.deepEqual((await texts(page, ".tiles li")).slice(3, 5), ["9queues", "3exchanges"]);
  assert.equal((await texts(page, NAMES)).length, 12);
  assert.equal(await page.evaluate("clearestLayout(overviewScene(inVhost())).crossings"), 0);
  await clickThrough(page);
}));

test("a finding lights its path and lists its hops", () => inReport(shop, async (page) => {
  await search(page, "dead-letter-unroutable");
  await page.keyboard.press("Enter");
  assert.deepEqual(await texts(page, "#hops .link"), ["exchange events", "queue orders", "exchange dead"]);
  assert.deepEqual((await texts(page, ".edge.lit title")).sort(), ["binding order.*.created", "dead letter "]);
  assert.deepEqual(await texts(page, ".fatal text:nth-of-type(1), .fate"), ["dead", "lost"]);
}));

const misspelt = readFileSync("../../fixtures/cases/dlx-misspelt.json", "utf8");

test("a missing exchange is drawn where the message is lost, and is not counted", () => inReport(misspelt, async (page) => {
  assert.deepEqual((await texts(page, "#tabs b")).slice(1, 3), ["2", "2"]);
  await page.click("#list button");
  assert.deepEqual(await texts(page, ".absent.fatal text:not(.step)"), ["order.dlx", "missing", "lost"]);
  await page.click(".absent");
  assert.match((await texts(page, "h2"))[0], /is missing$/);
}));

test("a queue shows what explain shows", () => inReport(shop, async (page) => {
  await page.click("::-p-aria(queue mail.send in vhost shop)");
  const letters = (text) => text.replace(/[\s`]/g, "");
  const explained = letters(lagomorph(["explain", "-", "--queue", "mail.send"], shop));
  assert.equal(letters((await texts(page, "#details"))[0]).slice(0, explained.length), explained);
  await page.goBack();
  await page.waitForSelector(".tiles");
}));

test("a time among the settings has its unit", () => inReport(shop, async (page) => {
  await search(page, "billing.wait");
  await page.keyboard.press("Enter");
  assert.ok((await texts(page, ".setting span")).includes("30000 ms, from argument x-message-ttl"));
}));

test("the keyboard and the mouse move the graph, and the theme switches", () => inReport(shop, async (page) => {
  const view = () => page.$eval("#world", (world) => world.getAttribute("transform"));
  await page.click("#zoom-fit");
  const fitted = await view();
  const drag = async () => {
    await page.mouse.move(400, 120);
    await page.mouse.down();
    await page.mouse.move(500, 200);
    await page.mouse.up();
  };
  const focusGraph = () => page.$eval("#graph", (graph) => graph.focus());
  await focusGraph();
  for (const move of [() => page.keyboard.press("ArrowLeft"), () => page.keyboard.press("+"), drag, () => page.click("#zoom-out")]) {
    await move();
    assert.notEqual(await view(), fitted);
    await page.click("#zoom-fit");
    assert.equal(await view(), fitted);
    await focusGraph();
  }
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.match((await texts(page, "h2"))[0], /^exchange /);
  await page.keyboard.press("Escape");
  assert.match((await texts(page, "h2"))[0], /^Summary/);
  const colour = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
  const first = await colour();
  await page.click("#theme");
  assert.notEqual(await colour(), first);
}));

test("an empty topology has a page", () => inReport('{"queues": []}', async (page) => {
  assert.deepEqual(await texts(page, "#caption"), ["There is no queue or exchange"]);
}));

test("a large estate is drawn a neighbourhood at a time", () => inReport(run(process.env.ESTATE, []), async (page) => {
  assert.ok((await texts(page, NAMES)).length <= 40);
  await page.click("#list button");
  assert.ok((await texts(page, ".edge.lit")).length > 0);
  await page.select("#vhost", "team-1");
  assert.equal((await texts(page, "#tabs b"))[1], "5,000");
  await page.select("#vhost", "");
  await search(page, "svc999.parked");
  await page.click("#tabs button:nth-child(2)");
  await page.click("#list button");
  const drawn = await texts(page, NAMES);
  assert.ok(drawn.includes("svc999.parked") && drawn.length <= 40);
}));

const { names, secret } = JSON.parse(readFileSync("hostile.json", "utf8"));
const shown = names.map((name) => name.replace("\n", "\\n").replace("\r", "\\r").replace("\u001b", "\\u{1b}").replace("\u202e", "\\u{202e}"));
const hostile = JSON.stringify({
  vhosts: [{ name: names[1] }],
  users: [{ name: "admin", password: secret, tags: [] }],
  exchanges: [{ vhost: names[1], name: "in", type: "direct" }],
  queues: names.map((name) => ({ vhost: names[1], name, arguments: { "x-dead-letter-exchange": name } })),
  bindings: names.map((name) => ({ vhost: names[1], source: "in", destination: name, destination_type: "queue", routing_key: name })),
  parameters: [{
    vhost: names[1], component: "shovel", name: names[0],
    value: { "src-uri": `amqp://admin:${secret}@`, "src-queue": names[0], "dest-uri": `amqp://admin:${secret}@`, "dest-queue": names[2] },
  }],
});

function assertEachIn(labels) {
  assert.deepEqual(shown.filter((name) => !labels.includes(name)), []);
}

test("hostile names stay text in the page, and no secret is in it", () => inReport(hostile, async (page) => {
  assertEachIn(await texts(page, NAMES));
  await clickThrough(page);
  assert.equal((await page.$$("img")).length, 0);
  assert.equal((await page.$$("script")).length, 3);
  assert.ok(!(await page.content()).includes(secret));
}));

test("Graphviz draws hostile names as they are", () => {
  const drawn = JSON.parse(run("dot", ["-Tjson"], lagomorph(["graph", "-"], hostile)));
  const firstLine = (object) => object._ldraw_.find((step) => step.op === "T").text;
  assertEachIn(drawn.objects.map(firstLine));
  assertEachIn(drawn.edges.map(firstLine));
  assert.match(run("dot", ["-Tsvg"], lagomorph(["graph", "-"], shop)), /stock\.replay/);
});

test("Graphviz takes a binding with very long arguments", () => {
  const binding = { source: "amq.headers", destination: "q", destination_type: "queue", arguments: { h: "é".repeat(20000) } };
  const definitions = JSON.stringify({ queues: [{ name: "q" }], bindings: [binding] });
  assert.match(run("dot", ["-Tsvg"], lagomorph(["graph", "-"], definitions)), /é…/);
});

test("Mermaid draws hostile names as they are", () => inTab(async (page) => {
  await page.addScriptTag({ path: "node_modules/mermaid/dist/mermaid.min.js" });
  await page.evaluate(async (chart) => {
    document.body.innerHTML = (await window.mermaid.render("chart", chart)).svg;
  }, lagomorph(["graph", "-", "--format", "mermaid"], hostile));
  assertEachIn(await texts(page, ".nodeLabel"));
  assertEachIn(await texts(page, ".edgeLabel"));
}));
