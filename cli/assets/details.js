// The panel of text: the summary, a finding or an explanation.

const MOST_LINKS = 12;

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

/** @param {string} title @param {Place[]} members @param {string} home */
function placesSection(title, members, home) {
  return section(title, ...folded(members, (place) => html("p", "entry", placeLink(place, home))));
}

/** @param {Edge} edge @returns {Child[]} */
function describeRoute({ kind, label }) {
  return [ROUTE_WORDS[kind] ?? kind, ...(label ? [" ", html("code", "", label)] : [])];
}

/** @param {Finding} finding */
function findingWithMessage(finding) {
  return button("finding", () => choose(finding), badge(finding.severity), html("span", "link", finding.rule), html("p", "soft", ...rich(finding.message)));
}

/** Lists exactly what a figure of the summary counts. @param {string} tab */
function listCounted(tab, search = "") {
  filter(view.vhost, search);
  openList(tab);
}

/** @param {Part} part */
function tiles(part) {
  /** @param {number} number @param {string} noun @param {string} tab */
  const tile = (number, noun, tab, search = "") =>
    html("li", "", button("", () => listCounted(tab, search), html("b", number ? noun : "", figure(number)), number === 1 ? noun : `${noun}s`));
  /** @param {string} severity */
  const findingsTile = (severity) => tile(part.findings.filter((own) => own.severity === severity).length, severity, "Findings", `severity:${severity}`);
  /** @param {string} kind */
  const declared = (kind) => part.places.filter((place) => place.exists && place.kind === kind).length;
  return html(
    "ul",
    "tiles",
    ...["error", "warning", "note"].map(findingsTile),
    tile(declared("queue"), "queue", "Queues"),
    tile(declared("exchange"), "exchange", "Exchanges"),
    tile(part.edges.length, "route", "Routes"),
  );
}

/** @param {Finding[]} found */
function findingsByRule(found) {
  /** @type {Map<string, {first: Finding, number: number}>} */
  const rules = new Map();
  for (const finding of found) {
    const search = `rule:${finding.rule} severity:${finding.severity}`;
    const { first, number } = rules.get(search) ?? { first: finding, number: 0 };
    rules.set(search, { first, number: number + 1 });
  }
  const rows = [...rules].map(([search, { first, number }]) =>
    button("row", () => listCounted("Findings", search), badge(first.severity), html("span", "link", first.rule), figure(number)));
  return section("Findings by rule", ...(rows.length ? rows : ["There is no finding to show."]));
}

/** @param {Part} part */
function summaryDetails(part) {
  const vhost = report.onlyVhost ?? view.vhost;
  const title = html("h2", "", vhost ? `Summary of vhost ${vhost} ` : "Summary ", html("span", "soft", report.version ? `RabbitMQ ${report.version}` : ""));
  const stale = view.isStale ? html("p", "notice", "This report does not have what the link names. It may have been fixed, renamed or left out.") : "";
  const scope = report.onlyVhost === null ? [] : [`Only vhost \`${report.onlyVhost}\` was audited. Other vhosts may have faults.`];
  const caveats = [...scope, ...report.caveats].map((caveat) => html("p", "soft", ...rich(caveat)));
  return html("div", "columns", html("div", "", stale, title, ...caveats, tiles(part)), findingsByRule(part.findings));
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
  const cut = finding.isCut ? html("p", "soft", ...rich("There are more hops. `lagomorph trace` follows them.")) : "";
  return section("An example message, hop by hop", headers, own, ...aside, cut);
}

/** @param {Finding} finding */
function findingDetails(finding) {
  const where = [finding.location, finding.vhosts.length ? `vhost ${finding.vhosts.join(", ")}` : ""].filter(Boolean);
  const home = finding.vhosts.length === 1 ? `vhost ${finding.vhosts[0]}` : "";
  const concerns = folded([...finding.others, ...finding.places], (subject) =>
    html("p", "entry", ...(typeof subject === "number" ? rich(unpack(subject)) : [placeLink(subject, home)])));
  const about = html(
    "div",
    "",
    html("h2", "", badge(finding.severity), finding.rule),
    html("p", "", ...rich(finding.message)),
    html("h3", "", "What to do"),
    html("p", "", ...rich(unpack(finding.help))),
    ...(where.length ? [html("h3", "", "Where"), html("p", "soft", where.join(" · "))] : []),
  );
  if (!finding.hops.length) return html("div", "columns", about, concerns.length ? section("Concerns", ...concerns) : "");
  if (concerns.length) about.append(html("h3", "", "Concerns"), ...concerns);
  return html("div", "columns", about, witnessSection(finding));
}

/** Makes a link of each queue and exchange that a sentence names. @param {string} text @param {Place} about @returns {Child[]} */
function linked(text, about) {
  if (keepsBackticks) return [text];
  return text.split(/\b((?:queue|exchange) `[^`]*`)/).flatMap((part, at) => {
    const [kind, name] = part.split("`");
    const place = at % 2 ? placeNamed(kind.trim(), name, about.vhost) : undefined;
    return place ? [placeLink(place, whereIs(about))] : rich(part);
  });
}

/** Sets a block of the text of `lagomorph explain`: a title, then indented lines. @param {string} block @param {Place} place */
function explainedSection(block, place) {
  const [title, ...lines] = block.split("\n");
  const items = lines.map((line) => {
    const [, key, value] = (title === "Settings" && /^ {2}(\S*) {2,}(.*)$/.exec(line)) || [];
    if (!value) return html("li", "", ...linked(line.slice(2), place));
    return html("li", "setting", html("b", "", key), html("span", "", ...rich(value)));
  });
  return section(title, html("ul", "", ...items));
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
  if (place.senders.length) sections.push(placesSection("Gets dead letters from", place.senders.map((id) => places[id]), home));
  if (place.reach.length) sections.push(placesSection("Its dead letters reach", place.reach.map((id) => places[id]), home));
  if (place.findings.length) sections.push(section("Findings", ...folded(place.findings, findingWithMessage)));
  const isOutside = !place.host && !isAudited(place);
  const outside = isOutside ? html("p", "notice", `Its vhost was not audited. Only its routes to and from vhost ${report.onlyVhost} are shown.`) : "";
  return html("div", "", html("h2", "", ...rich(heading)), outside, html("div", "sections", ...sections));
}
