// Unpacks what src/render/html/packer.rs embeds. The files in this folder are joined into one script.
"use strict";

/**
 * @typedef {number} Prose The number of a sentence: a pattern, then the names between its backticks.
 * @typedef {[number | null, number | null, Prose, number, Prose, number, number, Prose]} PackedHop
 * @typedef {[number, number, Prose, Prose, number[], number[], [number, number] | null, number, PackedHop[], boolean,
 *   string, Prose[]]} PackedFinding
 * @typedef {{host?: string, senders?: number | null, reach?: number | null}} Extras
 * @typedef {{title: string, version: string | null, onlyVhost: string | null, vhosts: string[], caveats: string[],
 *   strings: string[], sentences: number[][], lists: number[][], findings: PackedFinding[],
 *   nodes: [number, number, number, number, Prose[], number, Extras?][], edges: [number, number, number, number][]}} Packed
 * @typedef {{id: number, kind: string, vhost: string, name: string, type: string, explanation: Prose[], exists: boolean,
 *   host: string, senders: number[], reach: number[], edges: Edge[], findings: Finding[]}} Place
 *   A queue or an exchange. Only the remote end of a shovel has a host.
 * @typedef {{from: Place, to: Place, kind: string, label: string}} Edge
 * @typedef {{fingerprint: string, rule: string, severity: string, message: string, help: Prose, places: Place[],
 *   others: Prose[], vhosts: string[], location: string, headers: string, hops: PackedHop[], isCut: boolean}} Finding
 *   `others` are its subjects that are not drawn, such as policies.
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
const places = report.nodes.map(([kind, vhost, name, type, explanation, exists, extras], id) => ({
  id,
  kind: strings[kind],
  vhost: strings[vhost],
  name: strings[name],
  type: strings[type],
  explanation,
  exists: exists === 1,
  host: extras?.host ?? "",
  senders: report.lists[extras?.senders ?? -1] ?? [],
  reach: report.lists[extras?.reach ?? -1] ?? [],
  edges: [],
  findings: [],
}));

/** @type {Edge[]} */
const edges = report.edges.map(([from, to, kind, label]) => (
  { from: places[from], to: places[to], kind: strings[kind], label: strings[label] }
));

/** @type {Finding[]} */
const findings = report.findings.map(([rule, severity, message, help, nodes, vhosts, location, headers, hops, isCut, fingerprint, others]) => ({
  fingerprint,
  rule: strings[rule],
  severity: strings[severity],
  message: unpack(message),
  help,
  places: [...new Set(nodes)].map((node) => places[node]),
  others,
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

/** Whether it is on this cluster, in a vhost that the report covers. @param {Place} place */
function isAudited(place) {
  return !place.host && (report.onlyVhost === null || place.vhost === report.onlyVhost);
}

const vhosts = [...new Set([...report.vhosts, ...places.filter(isAudited).map((place) => place.vhost)])].sort();

/** @param {string} kind @param {string | null} name @param {string | null} vhost */
function placeNamed(kind, name, vhost, host = "") {
  return places.find((place) => place.name === name && place.kind === kind && place.vhost === vhost && place.host === host);
}

/** @param {Place} place */
function whereIs({ vhost, host }) {
  return host ? `vhost ${vhost} on ${host}` : `vhost ${vhost}`;
}

/** @type {Record<string, string | undefined>} */
const ROUTE_WORDS = { binding: "binding", dead_letter: "dead letters", alternate: "alternate", shovel: "shovel" };
