// Unpacks what src/render/html/packer.rs embeds. The files in this folder are joined into one script.
"use strict";

/**
 * @typedef {number} Prose The number of a sentence: a pattern, then the names between its backticks.
 * @typedef {[number | null, number | null, Prose, number, Prose, number, number, Prose]} PackedHop
 * @typedef {[number, number, Prose, Prose, number[], number[], [number, number] | null, number, PackedHop[], boolean,
 *   string, Prose[], Prose[], number[], Prose[]]} PackedFinding
 * @typedef {{host?: string, senders?: number | null, reach?: number | null, isCut?: boolean}} Extras
 * @typedef {{nodes: number[], others: Prose[]}} Members `others` are those that are not drawn as boxes, such as shovels.
 * @typedef {{unseen: string[], skipped: {rule: string, reason: string}[], isTruncated: boolean}} Caveats
 * @typedef {{title: string, version: string | null, onlyVhost: string | null, vhosts: string[], caveats: Caveats,
 *   clusters?: {name: string, version: string | null}[], onlyCluster?: string | null, homes?: number[],
 *   strings: string[], sentences: number[][], lists: Members[], findings: PackedFinding[], hidden: [PackedFinding, number, number[]][],
 *   nodes: [number, number, number, number, Prose[], number, Extras?][], edges: [number, number, number, number][]}} Packed
 * @typedef {{id: number, kind: string, cluster: string, vhost: string, name: string, type: string, explanation: Prose[], exists: boolean,
 *   host: string, senders?: Members, reach?: Members, isCut: boolean, edges: Edge[], findings: Finding[], hidden: Finding[]}} Place
 *   A queue or an exchange. Only the remote end of a shovel has a host, and only joined clusters have names.
 * @typedef {{from: Place, to: Place, kind: string, label: string}} Edge
 * @typedef {{fingerprint: string, rule: string, severity: string, message: string, help: Prose, places: Place[],
 *   others: Prose[], clusters: string[], vhosts: string[], location: string, headers: string, hops: PackedHop[], isCut: boolean, edits: Prose[],
 *   items: Prose[], hiddenBy: string, reasons: string[]}} Finding
 *   `others` are its subjects that are not drawn, such as policies. `items` are whatever else its message only counts.
 *   `reasons` are those of the suppressions that hide it.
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
  cluster: report.homes ? strings[report.homes[id]] : "",
  vhost: strings[vhost],
  name: strings[name],
  type: strings[type],
  explanation,
  exists: exists === 1,
  host: extras?.host ?? "",
  senders: report.lists[extras?.senders ?? -1],
  reach: report.lists[extras?.reach ?? -1],
  isCut: extras?.isCut ?? false,
  edges: [],
  findings: [],
  hidden: [],
}));

/** @type {Edge[]} */
const edges = report.edges.map(([from, to, kind, label]) => (
  { from: places[from], to: places[to], kind: strings[kind], label: strings[label] }
));

/** @param {PackedFinding} packed @returns {Finding} */
function unpackFinding([rule, severity, message, help, nodes, vhosts, location, headers, hops, isCut, fingerprint, others, edits, clusters, items]) {
  return {
    fingerprint,
    rule: strings[rule],
    severity: strings[severity],
    message: unpack(message),
    help,
    places: [...new Set(nodes)].map((node) => places[node]),
    others,
    clusters: clusters.map((cluster) => strings[cluster]),
    vhosts: vhosts.map((vhost) => strings[vhost]),
    location: location ? `${strings[location[0]]}:${location[1]}` : "",
    headers: strings[headers],
    hops,
    isCut,
    edits,
    items,
    hiddenBy: "",
    reasons: [],
  };
}

const findings = report.findings.map(unpackFinding);

/** @type {Finding[]} */
const hiddenFindings = report.hidden.map(([packed, by, reasons]) => (
  { ...unpackFinding(packed), hiddenBy: strings[by], reasons: reasons.map((reason) => strings[reason]) }
));

for (const edge of edges) {
  edge.from.edges.push(edge);
  if (edge.to !== edge.from) edge.to.edges.push(edge);
}
for (const finding of findings) finding.places.forEach((place) => place.findings.push(finding));
for (const finding of hiddenFindings) finding.places.forEach((place) => place.hidden.push(finding));

/** Whether it is in a cluster and a vhost that the report covers. @param {Place} place */
function isAudited(place) {
  if (report.onlyCluster && place.cluster !== report.onlyCluster) return false;
  return !place.host && (report.onlyVhost === null || place.vhost === report.onlyVhost);
}

const vhosts = [...new Set([...report.vhosts, ...places.filter(isAudited).map((place) => place.vhost)])].sort();

/** @param {string} kind @param {string | null} name @param {string | null} vhost */
function placeNamed(kind, name, vhost, cluster = "", host = "") {
  return places.find((place) => place.name === name && place.kind === kind && place.vhost === vhost && place.cluster === cluster && place.host === host);
}

/** @param {Place} place */
function whereIs({ cluster, vhost, host }) {
  if (cluster) return `vhost ${vhost} in cluster ${cluster}`;
  return host ? `vhost ${vhost} on ${host}` : `vhost ${vhost}`;
}

/** @type {Record<string, string | undefined>} */
const ROUTE_WORDS = {
  binding: "binding", dead_letter: "dead letters", alternate: "alternate", shovel: "shovel", federation: "federation",
};

/** For each thing that can hide a finding: a label, and what it means. @type {Record<string, {label: string, meaning: string}>} */
const HIDERS = {
  suppression: { label: "suppressed", meaning: "A suppression in `lagomorph.toml` hides this finding. Remove it to have the finding count again." },
  baseline: { label: "in the baseline", meaning: "The baseline accepts this finding. Once it is fixed, write the baseline again with `lagomorph audit --write-baseline`." },
  against: { label: "in the --against source", meaning: "The source given with `--against` has this finding even without your file. Audit that source to have it count." },
};
