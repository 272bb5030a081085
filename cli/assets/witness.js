// Reads a finding's witness, and tells the hops that show the finding from those of the message's other copies.

/**
 * @typedef {{step: number, parent?: Hop, place?: Place, to: string, cause: string, because: string, branch: string,
 *   end: string, detail: string, matters: boolean}} Hop
 */

/** Each end of a hop, as a word and a tone. @type {Record<string, [string, string] | undefined>} */
const ENDS = {
  rests: ["rests here", "good"],
  dropped: ["lost", "error"],
  loops: ["loops", "error"],
  stuck: ["stuck", "error"],
  dead_end: ["dead end", "note"],
  repeats: ["goes on like another copy", "note"],
  leaves: ["leaves the cluster", "warning"],
  truncated: ["not followed further", "warning"],
  unknown: ["unknown", "warning"],
};

const MOST_SUBJECTS = 8;
const RULES_OF_LOOPS = ["message-loop", "retry-ring"];

/** The hop and those before it, back to the publish. @param {Hop | undefined} hop @returns {Hop[]} */
function wayTo(hop) {
  return hop ? [hop, ...wayTo(hop.parent)] : [];
}

/** Whether a copy ends badly for the reason that the finding gives. @param {Hop} hop @param {Finding} finding */
function isOwnEnd(hop, finding) {
  if (ENDS[hop.end]?.[1] !== "error") return false;
  if (RULES_OF_LOOPS.includes(finding.rule) && hop.end !== "loops") return false;
  // A copy that entered an unrelated queue ends as that queue decides.
  const lastQueue = wayTo(hop.parent).find((before) => before.place?.kind === "queue")?.place;
  if (lastQueue) return finding.places.includes(lastQueue);
  return wayTo(hop).some(({ place }) => place && finding.places.includes(place));
}

/** Sets `matters` on the ways to the finding's own bad end and to the objects that it concerns. @param {Hop[]} hops @param {Finding} finding */
function markOwnPath(hops, finding) {
  const subjects = new Set(finding.places);
  /** @param {Hop} hop */
  const strangers = (hop) => wayTo(hop).filter(({ place }) => place && !subjects.has(place)).length;
  /** @param {Hop[]} candidates */
  const mostDirect = (candidates) => candidates.sort((a, b) => strangers(a) - strangers(b));
  /** @param {Hop | undefined} last */
  const mark = (last) => wayTo(last).forEach((hop) => (hop.matters = true));

  // Where many objects share a fault, one way to it says more than a tangle of them.
  const isWide = subjects.size > MOST_SUBJECTS;
  mark(hops[0]);
  mostDirect(hops.filter((hop) => isOwnEnd(hop, finding))).slice(0, isWide ? 1 : 2).forEach(mark);
  for (const place of finding.places.slice(0, isWide ? 1 : MOST_SUBJECTS)) {
    const visits = hops.filter((hop) => hop.place === place);
    if (!visits.some((hop) => hop.matters)) mark(mostDirect(visits)[0]);
  }
}

/** A finding's witness. The hops that matter come first. @param {Finding} finding */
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
  markOwnPath(hops, finding);
  // Depth first, so that one copy's hops stay together.
  /** @type {(hop: Hop) => Hop[]} */
  const walk = (hop) => [hop, ...hops.filter((child) => child.parent === hop).flatMap(walk)];
  const ordered = hops.slice(0, 1).flatMap(walk).sort((a, b) => Number(b.matters) - Number(a.matters));
  ordered.forEach((hop, at) => (hop.step = at + 1));
  return ordered;
}
