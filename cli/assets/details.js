// The panel of text for a finding, a queue or an exchange.

const MOST_LINKS = 12;
/** The sentence of a fix names this many of its changes, and counts the rest. */
const EDITS_IN_HELP = 3;

/** @param {string} title @param {Child[]} children */
function section(title, ...children) {
  return html("div", "", html("h3", "", title), ...children);
}

/** The first items, and a button that brings the rest. @template T @param {T[]} items @param {(item: T) => HTMLElement} show */
function folded(items, show, most = MOST_LINKS) {
  const first = items.slice(0, most).map(show);
  if (items.length <= most) return first;
  const unfold = () => {
    const rest = items.slice(most).map(show);
    rest.forEach((row) => fold.before(row));
    fold.remove();
    return rest[0];
  };
  const fold = button("link fold", () => {
    const next = unfold();
    (next.querySelector("button") ?? next).focus();
  }, `Show all ${figure(items.length)}`);
  fold.addEventListener("unfold", unfold);
  return [...first, fold];
}

/** It says where the place is, unless that is `home`. @param {Place} place @param {string} home */
function placeLink(place, home) {
  const where = whereIs(place) === home ? "" : ` in ${whereIs(place)}`;
  return button("link", () => choose(place), `${place.kind} `, html("code", "", place.name), where);
}

/** Lists places as links, and other objects by their names. @param {(Place | Prose)[]} members @param {string} home */
function entries(members, home) {
  return folded(members, (member) => html("p", "entry", ...(typeof member === "number" ? rich(unpack(member)) : [placeLink(member, home)])));
}

/** @param {string} title @param {Members} members @param {string} home */
function membersSection(title, { nodes, others }, home) {
  return section(title, ...entries([...others, ...nodes.map((id) => places[id])], home));
}

/** @param {Edge} edge @returns {Child[]} */
function describeRoute({ kind, label }) {
  return [ROUTE_WORDS[kind] ?? kind, ...(label ? [" ", html("code", "", label)] : [])];
}

/** @param {Finding} finding */
function findingWithMessage(finding) {
  return button("finding", () => choose(finding), findingBadge(finding), html("span", "link", finding.rule), html("p", "soft", ...rich(finding.message)));
}

/** @param {Hop} hop */
function hopItem(hop) {
  const { place, parent } = hop;
  const end = ENDS[hop.end];
  const fork = parent && parent.step !== hop.step - 1 ? `from step ${parent.step}, ` : "";
  const item = html(
    "li",
    hop.matters ? "" : "aside",
    html("span", "step", String(hop.step)),
    hop.branch === "one_of" ? "perhaps " : "",
    place ? button("link", () => choose(place), ...rich(hop.to)) : html("span", "", ...rich(hop.to)),
    html("span", "soft", hop.to && " · ", fork, ...rich(hop.because)),
    end ? html("p", "", badge(hop.matters ? end[1] : "note", end[0]), ...rich(hop.detail)) : "",
  );
  for (const [event, isOn] of Object.entries({ mouseenter: true, focusin: true, mouseleave: false, focusout: false })) {
    item.addEventListener(event, () => document.getElementById(`place-${place?.id}`)?.classList.toggle("pointed", isOn));
  }
  return item;
}

/** @param {Finding} finding */
function witnessSection(finding) {
  const hops = hopsOf(finding);
  const own = html("ol", "hops", ...hops.filter((hop) => hop.matters).map(hopItem));
  own.id = "hops";
  const others = hops.filter((hop) => !hop.matters);
  const aside = others.length ? [html("h3", "", "Where else this message goes"), html("ol", "hops", ...others.map(hopItem))] : [];
  const headers = finding.headers && html("p", "soft", "with headers ", html("code", "", finding.headers));
  const rest = "The message goes on further than this page shows. To follow it, give `lagomorph trace` the exchange and the key of step 1.";
  const cut = finding.isCut ? html("p", "soft", ...rich(rest)) : "";
  const invented = html("p", "entry soft", "This message is made up to show the finding. Nothing was published.");
  return section("An example message, hop by hop", invented, headers, own, ...aside, cut);
}

/** @param {Finding} finding */
function hiddenNotice({ hiddenBy, reasons }) {
  return html("div", "notice part", html("p", "", ...rich(HIDERS[hiddenBy].meaning)), ...reasons.map((reason) => html("p", "", `Reason given: ${reason}`)));
}

/** @param {Finding} finding */
function findingDetails(finding) {
  const where = [finding.location, finding.clusters.length ? `cluster ${finding.clusters.join(", ")}` : "", finding.vhosts.length ? `vhost ${finding.vhosts.join(", ")}` : ""].filter(Boolean);
  const inCluster = finding.clusters.length === 1 ? ` in cluster ${finding.clusters[0]}` : "";
  const home = finding.vhosts.length === 1 ? `vhost ${finding.vhosts[0]}${inCluster}` : "";
  const concerns = entries([...finding.others, ...finding.places], home);
  const edits = folded(finding.edits, (edit) => html("p", "entry", ...rich(unpack(edit))));
  const about = html(
    "div",
    "",
    html("h2", "", findingBadge(finding), finding.rule),
    html("p", "", ...rich(finding.message)),
    finding.hiddenBy && hiddenNotice(finding),
    ...(finding.items.length ? [html("div", "part", html("h3", "", "All that it counts"), ...entries(finding.items, home))] : []),
    html("h3", "", "What to do"),
    html("p", "", ...rich(unpack(finding.help))),
    ...(finding.edits.length > EDITS_IN_HELP ? [html("div", "part", html("h3", "", "Every change of this fix"), ...edits)] : []),
    ...(where.length ? [html("h3", "", "Where"), html("p", "soft", where.join(" · "))] : []),
  );
  if (!finding.hops.length) return html("div", "columns", about, concerns.length ? section("Concerns", ...concerns) : "");
  if (concerns.length) about.append(html("h3", "", "Concerns"), ...concerns);
  return html("div", "columns", about, witnessSection(finding));
}

/** Makes a link of each queue and exchange that a sentence names. @param {string} text @param {Place} about @returns {Child[]} */
function linked(text, about) {
  if (keepsBackticks) return [text];
  return text.split(/\b((?:queue|exchange) `[^`]*`(?: in vhost `[^`]*`)?(?: in cluster `[^`]*`)?)/).flatMap((part, at) => {
    const [kind, name] = part.split("`");
    const [vhost, cluster] = [/ in vhost `([^`]*)`/, / in cluster `([^`]*)`/].map((pattern) => pattern.exec(part)?.[1]);
    const place = at % 2 ? placeNamed(kind.trim(), name, vhost ?? about.vhost, cluster ?? about.cluster) : undefined;
    return place ? [placeLink(place, whereIs(about))] : rich(part);
  });
}

/** Sets a block of the text of `lagomorph explain`: a title, then indented lines. @param {string} block @param {Place} place */
function explainedSection(block, place) {
  const [title, ...lines] = block.split("\n");
  /** @param {string} line */
  const item = (line) => {
    const [, key, value] = (title === "Settings" && /^ {2}(\S*) {2,}(.*)$/.exec(line)) || [];
    if (!value) return html("li", "", ...linked(line.slice(2), place));
    return html("li", "setting", html("b", "", key), html("span", "", ...rich(value)));
  };
  // Only the keys grow with the topology.
  return section(title, html("ul", "", ...folded(lines, item, title.startsWith("Keys ") ? MOST_LINKS : Infinity)));
}

/** @param {string} title @param {Place} place @param {"from" | "to"} farEnd */
function routesSection(title, place, farEnd) {
  const routes = place.edges.filter((edge) => edge[farEnd === "to" ? "from" : "to"] === place);
  routes.sort((a, b) => byName(a[farEnd].name, b[farEnd].name));
  const rows = folded(routes, (edge) => html("p", "entry", `${farEnd} `, placeLink(edge[farEnd], whereIs(place)), ": ", ...describeRoute(edge)));
  return section(title, ...(rows.length ? rows : ["none"]));
}

/** @param {Place} place */
function placeDetails(place) {
  const [heading, ...blocks] = place.explanation.map(unpack).join("\n").split("\n\n");
  const home = whereIs(place);
  const sections = [
    // The text has no routes, since they are listed from the edges.
    ...blocks.filter((block) => !block.startsWith("Routes ")).map((block) => explainedSection(block, place)),
    routesSection("Routes in", place, "from"),
    routesSection("Routes out", place, "to"),
  ];
  if (place.senders) sections.push(membersSection(place.senders.others.length ? "Gets messages from" : "Gets dead letters from", place.senders, home));
  if (place.reach) sections.push(membersSection("Its dead letters reach", place.reach, home));
  if (place.findings.length) sections.push(section("Findings", ...folded(place.findings, findingWithMessage)));
  if (place.hidden.length) sections.push(section("Hidden findings", ...folded(place.hidden, findingWithMessage)));
  const isOutside = !place.host && !isAudited(place);
  const [kind, audited] = report.onlyCluster && place.cluster !== report.onlyCluster ? ["cluster", report.onlyCluster] : ["vhost", report.onlyVhost];
  const outside = isOutside ? html("p", "notice", `Its ${kind} was not audited. Only its routes to and from ${kind} ${audited} are shown.`) : "";
  const noRoom = `The lists below are cut short, because this topology is too large for one page. For the rest, run \`lagomorph explain --format json\` on this ${place.kind}.`;
  const cut = place.isCut ? html("p", "notice", ...rich(noRoom)) : "";
  return html("div", "", html("h2", "", ...rich(heading)), outside, cut, html("div", "sections", ...sections));
}
