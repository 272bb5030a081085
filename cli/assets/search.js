// Decides what the vhost filter and the search leave.

// So that `q2` comes before `q10`.
const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @typedef {{places: Place[], edges: Edge[], findings: Finding[], hidden: Finding[]}} Part */

/** What the page counts and lists. The far end of a shovel is only drawn. @returns {Part} */
function inVhost() {
  /** @param {Place} place */
  const isInside = (place) => isAudited(place) && (!view.vhost || place.vhost === view.vhost);
  /** @param {Finding} finding */
  const concernsIt = (finding) => !view.vhost || !finding.vhosts.length || finding.vhosts.includes(view.vhost);
  return {
    places: places.filter(isInside),
    edges: edges.filter((edge) => (!view.vhost && !report.onlyCluster) || isInside(edge.from) || isInside(edge.to)),
    findings: findings.filter(concernsIt),
    hidden: hiddenFindings.filter(concernsIt),
  };
}

/** Whether the search is the whole name of this place. @param {Place} place */
function isSought(place) {
  return place.name.toLowerCase() === view.search.trim().toLowerCase();
}

/** @param {string} cluster */
function clusterTag(cluster) {
  return `cluster:${cluster.toLowerCase()}`;
}

/** Every word must occur, in any order. `rule:ID`, `severity:WORD`, `cluster:NAME`, `link:FROM>TO` and `hidden:CAUSE` must match exactly. */
function matches() {
  const words = view.search.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {() => string} describe It is called only if there is a search, since an estate has many objects. */
  const fits = (describe, tags = [""]) => {
    const text = words.length ? describe().toLowerCase() : "";
    return words.every((word) => tags.includes(word) || text.includes(word));
  };
  /** @param {Finding} finding */
  const findingFits = ({ severity, rule, message, places, hiddenBy, clusters }) =>
    fits(() => [severity, rule, message, ...places.map((place) => place.name)].join(" "), [...clusters.map(clusterTag), `rule:${rule}`, `severity:${severity}`, `hidden:${hiddenBy}`]);
  /** @param {Edge} edge */
  const edgeFits = ({ kind, label, from, to }) => fits(() => [ROUTE_WORDS[kind], label, from.name, from.host, to.name, to.host].join(" "), [clusterTag(from.cluster), clusterTag(to.cluster), `link:${from.cluster}>${to.cluster}`.toLowerCase()]);

  const part = inVhost();
  const named = part.places.filter((place) => place.exists && fits(() => place.name, [clusterTag(place.cluster)]));
  named.sort((a, b) => Number(isSought(b)) - Number(isSought(a)) || byName(a.name, b.name));
  return {
    Findings: part.findings.filter(findingFits),
    Queues: named.filter((place) => place.kind === "queue"),
    Exchanges: named.filter((place) => place.kind === "exchange"),
    Routes: part.edges.filter(edgeFits),
    ...(hiddenFindings.length ? { Hidden: part.hidden.filter(findingFits) } : {}),
  };
}
