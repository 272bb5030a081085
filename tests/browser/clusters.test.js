// Joined clusters, in the report and in the graphs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { inTab, lagomorph, run, saved, texts } from "./support.js";
import { queue, shovel } from "./topologies.js";

const towards = (host) => shovel("haul", { "src-uri": "amqp://", "src-queue": "orders", "dest-uri": `amqp://${host}`, "dest-queue": "orders" });
const clusters = {
  eu: { rabbit_version: "3.13.7", queues: [queue("orders"), queue("mail")], parameters: [towards("us")] },
  us: { rabbit_version: "4.2.5", queues: [queue("orders")], parameters: [towards("mq.elsewhere.example")] },
};
const flags = Object.entries(clusters).flatMap(([name, definitions]) => ["--cluster", `${name}=${saved(JSON.stringify(definitions))}`]);

function inJoinedReport(steps) {
  const file = `${saved("")}.html`;
  lagomorph(["report", ...flags, "--output", file]);
  return inTab(async (page) => {
    await page.goto(pathToFileURL(file).href);
    await steps(page);
  });
}

/** The titles of the boxes inside each frame, by the frame's label. */
function framed(page) {
  return page.$$eval(".group", (groups) => Object.fromEntries(groups.map((group) => {
    const frame = group.querySelector("rect").getBoundingClientRect();
    const isInside = (box) => box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
    const nodes = [...document.querySelectorAll(".node")].filter((node) => isInside(node.querySelector("rect").getBoundingClientRect()));
    return [group.textContent, nodes.map((node) => node.querySelector("title").textContent).sort()];
  })));
}

test("each cluster is a frame around its own boxes, and the summary lists the links between them", () => inJoinedReport(async (page) => {
  assert.deepEqual(await framed(page), {
    "cluster eu": ["queue mail in vhost / in cluster eu", "queue orders in vhost / in cluster eu"],
    "cluster us": ["queue orders in vhost / in cluster us"],
  });
  assert.deepEqual(await texts(page, ".entry.cluster"), ["eu RabbitMQ 3.13.7 · 2 queues · 1 link to us", "us RabbitMQ 4.2.5 · 1 queue"]);
  await page.click("::-p-text(1 link to us)");
  assert.deepEqual(await texts(page, "#list .brief"), ["shovel haul · vhost / in cluster eu to vhost / in cluster us"]);
}));

test("an address tells namesakes in two clusters apart", () => inJoinedReport(async (page) => {
  await page.click("::-p-aria(queue orders in vhost / in cluster us)");
  await page.reload();
  assert.match((await texts(page, "#details h2"))[0], /in cluster us/);
}));

test("Graphviz and Mermaid draw each cluster around its vhosts", () => inTab(async (page) => {
  const { objects, edges } = JSON.parse(run("dot", ["-Tjson"], lagomorph(["graph", ...flags])));
  const [eu, us] = ["eu", "us"].map((name) => objects.find((object) => object.label === `cluster ${name}`));
  assert.ok(eu.nodes.includes(edges[0].tail) && us.nodes.includes(edges[0].head));
  await page.addScriptTag({ path: "node_modules/mermaid/dist/mermaid.min.js" });
  await page.evaluate(async (chart) => {
    document.body.innerHTML = (await window.mermaid.render("chart", chart)).svg;
  }, lagomorph(["graph", ...flags, "--format", "mermaid"]));
  assert.deepEqual((await texts(page, ".cluster-label")).sort(), ["cluster eu", "cluster us", "vhost /", "vhost /"]);
}));
