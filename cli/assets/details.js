// The panel under the graph: the summary, a finding or an explanation.

const MOST_LINKS = 12;

/** @param {string} title @param {Child[]} children */
function section(title, ...children) {
  return html("div", "", html("h3", "", title), ...children);
}

/** @template T @param {T[]} items @param {(item: T) => Child} show */
function firstFew(items, show) {
  const rest = items.length - MOST_LINKS;
  return [...items.slice(0, MOST_LINKS).map(show), rest > 0 ? html("p", "soft", `and ${figure(rest)} more`) : ""];
}

/** @param {Finding} finding @param {string} remark */
function findingRow(finding, remark) {
  return button("row", () => choose(finding), badge(finding.severity), html("span", "link", finding.rule), remark);
}

/** @param {Finding} finding */
function findingWithMessage(finding) {
  return button("finding", () => choose(finding), badge(finding.severity), html("span", "link", finding.rule), html("p", "soft", ...rich(finding.message)));
}

/** @param {Place[]} all @param {Finding[]} found */
function summaryDetails(all, found) {
  /** @param {number} number @param {string} noun */
  const tile = (number, noun) => html("li", "", html("b", number ? noun : "", figure(number)), number === 1 ? noun : `${noun}s`);
  const tiles = html(
    "ul",
    "tiles",
    ...["error", "warning", "note"].map((severity) => tile(found.filter((own) => own.severity === severity).length, severity)),
    ...["queue", "exchange"].map((kind) => tile(all.filter((place) => place.exists && place.kind === kind).length, kind)),
    tile(all.reduce((sum, place) => sum + place.edges.filter((edge) => edge.from === place).length, 0), "route"),
  );
  /** @type {Map<string, {first: Finding, number: number}>} */
  const rules = new Map();
  for (const finding of found) {
    const key = `${finding.severity} ${finding.rule}`;
    const { first, number } = rules.get(key) ?? { first: finding, number: 0 };
    rules.set(key, { first, number: number + 1 });
  }
  const rows = [...rules.values()].map(({ first, number }) => findingRow(first, figure(number)));
  const title = html("h2", "", "Summary ", html("span", "soft", report.version ? `RabbitMQ ${report.version}` : ""));
  const caveats = report.caveats.map((caveat) => html("p", "soft", ...rich(caveat)));
  const byRule = section("Findings by rule", ...(rows.length ? rows : ["There is no finding to show."]));
  return html("div", "columns", html("div", "", title, tiles, ...caveats), byRule);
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
    end ? html("p", "", badge(end[1], end[0]), ...rich(hop.detail)) : "",
  );
  for (const [event, isOn] of Object.entries({ mouseenter: true, focusin: true, mouseleave: false, focusout: false })) {
    item.addEventListener(event, () => document.getElementById(`place-${place?.id}`)?.classList.toggle("pointed", isOn));
  }
  return item;
}

/** @param {Finding} finding */
function findingDetails(finding) {
  const where = [finding.location, finding.vhosts.length ? `vhost ${finding.vhosts.join(", ")}` : ""].filter(Boolean);
  const about = html(
    "div",
    "",
    html("h2", "", badge(finding.severity), finding.rule),
    html("p", "", ...rich(finding.message)),
    html("h3", "", "What to do"),
    html("p", "", ...rich(unpack(finding.help))),
    ...(where.length ? [html("h3", "", "Where"), html("p", "soft", where.join(" · "))] : []),
  );
  if (!finding.hops.length) {
    const links = firstFew(finding.places, (place) => button("row link", () => choose(place), `${place.kind} ${place.name}`));
    return html("div", "columns", about, finding.places.length ? section("Concerns", ...links) : "");
  }
  const hops = html("ol", "", ...hopsOf(finding).map(hopItem));
  hops.id = "hops";
  const headers = finding.headers && html("p", "soft", "with headers ", html("code", "", finding.headers));
  const cut = finding.isCut ? html("p", "soft", ...rich("There are more hops. `lagomorph trace` follows them.")) : "";
  return html("div", "columns", about, section("The witness, hop by hop", headers, hops, cut));
}

/** Sets the text of `lagomorph explain`: a heading, then titled blocks of indented lines. @param {Place} place */
function placeDetails(place) {
  const [heading, ...blocks] = place.explanation.map(unpack).join("\n").split("\n\n");
  const sections = blocks.map((block) => {
    const [title, ...lines] = block.split("\n");
    const items = lines.map((line) => {
      const [, key, value] = (title === "Settings" && /^ {2}(\S*) {2,}(.*)$/.exec(line)) || [];
      if (!value) return html("li", "", ...rich(line.slice(2)));
      return html("li", "setting", html("b", "", key), html("span", "", ...rich(value)));
    });
    return section(title, html("ul", "", ...items));
  });
  if (place.findings.length) sections.push(section("Findings", ...firstFew(place.findings, findingWithMessage)));
  return html("div", "", html("h2", "", ...rich(heading)), html("div", "sections", ...sections));
}
