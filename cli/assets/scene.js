// Chooses the few places and routes to draw for a selection.

const MOST_PLACES = 40;
const MOST_IN_OVERVIEW = 24;
const MOST_WITH_CONTEXT = 13;
const MOST_NEIGHBOURS = 8;
const MOST_BYSTANDERS = 4;
const MOST_ARROWS = 80;

/**
 * @typedef {Edge & {labels: string[], isLit: boolean}} Arrow Every route of one kind between two places.
 * @typedef {{caption: string, shown: Set<Place>, lit: Set<Place>, arrows: Arrow[], hops: Hop[], fades: boolean, isNote?: boolean}} Scene
 */

/** Adds rings of neighbours while there is room. @param {Place[]} core @param {number} rings */
function surround(core, rings) {
  const shown = new Set(core.slice(0, MOST_PLACES));
  let ring = [...shown];
  for (let depth = 0; depth < rings; depth++) {
    const next = [];
    for (const place of ring) {
      const before = place.edges.map((edge) => edge.from);
      const after = place.edges.map((edge) => edge.to);
      for (const side of [before, after]) {
        const fresh = [...new Set(side)].filter((other) => !shown.has(other));
        // A few arbitrary neighbours of a hub say nothing, unless the hub is the selection.
        const isSelection = depth === 0 && core.length === 1;
        if (!isSelection && (fresh.length > MOST_BYSTANDERS || shown.size + fresh.length > MOST_WITH_CONTEXT)) continue;
        const taken = fresh.slice(0, MOST_NEIGHBOURS);
        taken.forEach((other) => shown.add(other));
        next.push(...taken);
      }
    }
    ring = next;
  }
  return shown;
}

/** @param {Set<Place>} shown @param {(edge: Edge) => boolean} isLit */
function arrowsAmong(shown, isLit) {
  /** @type {Map<string, Arrow>} */
  const arrows = new Map();
  for (const edge of [...shown].flatMap((place) => place.edges.filter((own) => own.from === place && shown.has(own.to)))) {
    const key = `${edge.from.id} ${edge.to.id} ${edge.kind}`;
    const known = arrows.get(key);
    const arrow = { ...edge, labels: known?.labels ?? [], isLit: isLit(edge) };
    arrow.labels.push(edge.label);
    if (!known || (arrow.isLit && !known.isLit)) arrows.set(key, arrow);
  }
  return [...arrows.values()].sort((a, b) => Number(b.isLit) - Number(a.isLit)).slice(0, MOST_ARROWS);
}

/** The routes that a hop took. @param {Hop} hop */
function routesOf(hop) {
  // The graph draws one arrow where a trace stops at a shovel or the default exchange.
  for (let [last, from] = [hop, hop.parent]; from; [last, from] = [from, from.parent]) {
    const kind = ["expiry", "overflow", "rejection", "delivery_limit"].includes(last.cause) ? "dead_letter" : last.cause;
    const start = from.place;
    const between = hop.place?.edges.filter((edge) => edge.from === start && edge.to === hop.place) ?? [];
    const ofKind = between.filter((edge) => edge.kind === kind);
    const named = ofKind.filter((edge) => hop.because.includes(`\`${edge.label}\``));
    const taken = [named, ofKind, between].find((routes) => routes.length > 0);
    if (taken || (start && from.to.includes("`"))) return taken ?? [];
  }
  return [];
}

/** @param {Finding} finding @returns {Scene} */
function findingScene(finding) {
  const allHops = hopsOf(finding);
  const hops = allHops.filter((hop) => hop.matters);
  const unvisited = finding.places.slice(0, MOST_SUBJECTS).filter((place) => !allHops.some((hop) => hop.place === place));
  const lit = new Set([...hops.flatMap((hop) => hop.place ?? []), ...unvisited]);
  const path = new Set(hops.flatMap(routesOf));
  const shown = surround([...lit], 1);
  const arrows = arrowsAmong(shown, (edge) => (hops.length ? path.has(edge) : lit.has(edge.from) && lit.has(edge.to)));
  const what = hops.length ? "The path of an example message" : "What the finding concerns";
  const drawn = finding.places.filter((place) => shown.has(place)).length;
  const part = drawn < finding.places.length ? `, with ${drawn} of ${figure(finding.places.length)} queues and exchanges. The details list them all` : "";
  const caption = lit.size ? what + part : "This finding concerns no queue or exchange";
  return { caption, shown, lit, arrows, hops, fades: true, isNote: finding.severity === "note" };
}

/** @param {Place} place @param {Place} [companion] It is kept if it is a neighbour. @returns {Scene} */
function placeScene(place, companion) {
  const shown = surround([place], 2);
  const neighbours = new Set(place.edges.flatMap((edge) => [edge.from, edge.to]).filter((other) => other !== place));
  if (companion && neighbours.has(companion)) shown.add(companion);
  const arrows = arrowsAmong(shown, (edge) => edge.from === place || edge.to === place);
  const drawn = [...neighbours].filter((other) => shown.has(other)).length;
  const part = drawn < neighbours.size ? `, with ${drawn} of its ${figure(neighbours.size)} neighbours` : "";
  const lit = new Set(companion && neighbours.has(companion) ? [place, companion] : [place]);
  return { caption: `Around ${place.kind} \`${place.name}\`${part}`, shown, lit, arrows, hops: [], fades: false };
}

/** All of a small topology, or a telling part of a large one. @param {Part} part @returns {Scene} */
function overviewScene(part) {
  const shown = new Set([...part.places, ...part.edges.flatMap((edge) => [edge.from, edge.to])]);
  if (shown.size > MOST_IN_OVERVIEW) {
    const centre = part.findings.find((finding) => finding.places.length)?.places[0] ?? busiest([...shown]);
    const scene = placeScene(centre);
    return { ...scene, caption: `${scene.caption}. Choose or search for another queue or exchange.` };
  }
  const vhost = report.onlyVhost ?? view.vhost;
  const asRead = report.caveats.unseen.length ? " that could be read" : "";
  const caption = (shown.size ? "Every queue and exchange" : "There is no queue or exchange") + (vhost ? ` in vhost \`${vhost}\`` : "") + asRead;
  return { caption, shown, lit: new Set(), arrows: arrowsAmong(shown, () => false), hops: [], fades: false };
}

/** The place with the most routes. @param {Place[]} some */
function busiest(some) {
  return some.reduce((best, place) => (place.edges.length > best.edges.length ? place : best));
}

/** What the first view should show. Where a message ends badly comes first. @param {Scene} scene */
function placesOfInterest({ shown, lit, hops }) {
  if (!lit.size) return shown.size ? [busiest([...shown])] : [];
  const badEnds = hops.filter((hop) => ENDS[hop.end]?.[1] === "error");
  return [...badEnds.flatMap((hop) => hop.place ?? hop.parent?.place ?? []), ...lit];
}
