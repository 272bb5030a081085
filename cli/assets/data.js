// Unpacks what src/render/html.rs embeds. The files in this folder are joined into one script.
"use strict";

/**
 * @typedef {number} Prose The number of a sentence: a pattern, then the names between its backticks.
 * @typedef {[number | null, number | null, Prose, number, Prose, number, number, Prose]} PackedHop
 * @typedef {[number, number, Prose, Prose, number[], number[], [number, number] | null, number, PackedHop[], boolean]} PackedFinding
 * @typedef {{title: string, version: string | null, caveats: string[], strings: string[], sentences: number[][],
 *   findings: PackedFinding[], nodes: [number, number, number, number, Prose[], number][],
 *   edges: [number, number, number, number][]}} Packed
 * @typedef {{id: number, kind: string, vhost: string, name: string, type: string, explanation: Prose[],
 *   exists: boolean, edges: Edge[], findings: Finding[]}} Place A queue or an exchange.
 * @typedef {{from: Place, to: Place, kind: string, label: string}} Edge
 * @typedef {{id: number, rule: string, severity: string, message: string, help: Prose, places: Place[],
 *   vhosts: string[], location: string, headers: string, hops: PackedHop[], isCut: boolean}} Finding
 * @typedef {{step: number, parent?: Hop, place?: Place, to: string, cause: string, because: string, branch: string,
 *   end: string, detail: string, matters: boolean}} Hop
 */

/** @type {Packed} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const strings = report.strings;

/** @param {Prose} prose */
function unpack(prose) {
  const [pattern, ...names] = report.sentences[prose];
  return strings[pattern].split("`").map((part, at) => (at % 2 ? strings[names[at >> 1]] : part)).join("`");
}

/** @type {Place[]} */
const places = report.nodes.map(([kind, vhost, name, type, explanation, exists], id) => ({
  id,
  kind: strings[kind],
  vhost: strings[vhost],
  name: strings[name],
  type: strings[type],
  explanation,
  exists: exists === 1,
  edges: [],
  findings: [],
}));

/** @type {Edge[]} */
const edges = report.edges.map(([from, to, kind, label]) => (
  { from: places[from], to: places[to], kind: strings[kind], label: strings[label] }
));

/** @type {Finding[]} */
const findings = report.findings.map(([rule, severity, message, help, nodes, vhosts, location, headers, hops, isCut], id) => ({
  id,
  rule: strings[rule],
  severity: strings[severity],
  message: unpack(message),
  help,
  places: nodes.map((node) => places[node]),
  vhosts: vhosts.map((vhost) => strings[vhost]),
  location: location ? `${strings[location[0]]}:${location[1]}` : "",
  headers: strings[headers],
  hops,
  isCut,
}));

for (const edge of edges) {
  edge.from.edges.push(edge);
  if (edge.to !== edge.from) edge.to.edges.push(edge);
}
for (const finding of findings) finding.places.forEach((place) => place.findings.push(finding));

const vhosts = [...new Set([...places.map((place) => place.vhost), ...findings.flatMap((finding) => finding.vhosts)])].sort();

/** Each end of a hop, as a word and a tone. @type {Record<string, [string, string] | undefined>} */
const ENDS = {
  rests: ["rests here", "good"],
  dropped: ["lost", "error"],
  loops: ["loops", "error"],
  stuck: ["stuck", "error"],
  dead_end: ["dead end", "note"],
  repeats: ["as elsewhere", "note"],
  leaves: ["away", "warning"],
  truncated: ["truncated", "warning"],
  unknown: ["unknown", "warning"],
};

const MOST_SUBJECTS = 8;

/** A finding's witness. The hops that lead to a subject or a bad end matter, and come first. @param {Finding} finding */
function hopsOf(finding) {
  /** @type {Hop[]} */
  const hops = [];
  for (const [parent, node, to, cause, because, branch, end, detail] of finding.hops) {
    hops.push({
      step: 0,
      parent: parent === null ? undefined : hops[parent],
      place: node === null ? undefined : places[node],
      to: unpack(to),
      cause: strings[cause],
      because: unpack(because),
      branch: strings[branch],
      end: strings[end],
      detail: unpack(detail),
      matters: false,
    });
  }
  // Where many objects share a fault, one way to it says more than a tangle of them.
  const isWide = finding.places.length > MOST_SUBJECTS;
  const badEnds = hops.filter((hop) => ENDS[hop.end]?.[1] === "error").slice(0, isWide ? 1 : 2);
  const atSubjects = finding.places.slice(0, isWide ? 1 : MOST_SUBJECTS).flatMap((place) => hops.find((hop) => hop.place === place) ?? []);
  for (const hop of [...hops.slice(0, 1), ...badEnds, ...atSubjects]) hop.matters = true;
  for (const hop of [...hops].reverse()) {
    if (hop.matters && hop.parent) hop.parent.matters = true;
  }
  // Depth first, so that one copy's hops stay together.
  /** @type {(hop: Hop) => Hop[]} */
  const walk = (hop) => [hop, ...hops.filter((child) => child.parent === hop).flatMap(walk)];
  const ordered = hops.slice(0, 1).flatMap(walk).sort((a, b) => Number(b.matters) - Number(a.matters));
  ordered.forEach((hop, at) => (hop.step = at + 1));
  return ordered;
}
