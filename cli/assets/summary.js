// The summary: what the report covers, what it counts, and what it may lack.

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
  return section("Findings by rule", ...(rows.length ? rows : ["The audit has no finding to report."]));
}

/** @param {Finding[]} hidden */
function hiddenByCause(hidden) {
  const rows = Object.entries(HIDERS).flatMap(([cause, { label }]) => {
    const number = hidden.filter((finding) => finding.hiddenBy === cause).length;
    const words = `${counted(number, "finding")} ${label}`;
    return number ? [html("p", "entry", button("link", () => listCounted("Hidden", `hidden:${cause}`), words))] : [];
  });
  return rows.length ? section("Hidden, and not in the counts", ...rows) : "";
}

/** The reasons why the counts may be too low. They stand above the counts, so that a zero is not taken for health. */
function warnings() {
  const { unseen, isTruncated } = report.caveats;
  /** @param {string} text */
  const line = (text) => html("p", "", ...rich(text));
  const notices = [];
  if (view.isStale) notices.push([line("This report does not have what the link names. It may have been fixed, renamed or left out. Try searching for its name.")]);
  if (unseen.length) {
    notices.push([
      line("Part of the broker could not be read, so objects and findings may be missing."),
      ...unseen.map((gap) => line(`Not seen: ${gap}.`)),
      line("To see it all, read the broker as an administrator who has permissions in every vhost."),
    ]);
  }
  if (isTruncated) notices.push([line("The audit stopped a search early, so there may be more findings. Raise `--effort`, or `--max-cycles` for more cycles.")]);
  return notices.map((lines) => html("div", "notice", ...lines));
}

/** Each joined cluster, and the links that leave it. @param {Part} part */
function clustersAndLinks(part) {
  const rows = (report.clusters ?? []).map(({ name, version }) => {
    const queues = part.places.filter((place) => place.exists && place.kind === "queue" && place.cluster === name).length;
    const leaving = part.edges.filter(({ from, to }) => from.cluster === name && to.cluster && to.cluster !== name);
    const links = [...new Set(leaving.map(({ to }) => to.cluster))].sort().flatMap((other) => {
      const words = `${counted(leaving.filter(({ to }) => to.cluster === other).length, "link")} to ${other}`;
      return [" · ", button("link", () => listCounted("Routes", `link:${name}>${other}`), words)];
    });
    const isCounted = !report.onlyCluster || report.onlyCluster === name;
    const size = isCounted ? button("link", () => listCounted("Queues", clusterTag(name)), counted(queues, "queue")) : "not audited";
    return html("p", "entry cluster", html("code", "", name), html("span", "soft", version ? ` RabbitMQ ${version}` : ""), " · ", size, ...links);
  });
  return rows.length ? section("Clusters", ...rows) : "";
}

function skippedRules() {
  const rows = folded(report.caveats.skipped, ({ rule, reason }) => html("p", "entry soft", html("code", "", rule), ": ", ...rich(reason)));
  return rows.length ? section("Rules that could not check everything", ...rows) : "";
}

/** @param {Part} part */
function summaryDetails(part) {
  const vhost = report.onlyVhost ?? view.vhost;
  const title = html("h2", "", vhost ? `Summary of vhost ${vhost} ` : "Summary ", html("span", "soft", report.version ? `RabbitMQ ${report.version}` : ""));
  const onlyOne = `Only vhost \`${report.onlyVhost}\` was audited. Other vhosts may have faults, and need a report of their own.`;
  const scope = report.onlyVhost === null ? "" : html("p", "soft", ...rich(onlyOne));
  const counts = html("div", "", title, scope, ...warnings(), tiles(part));
  return html("div", "columns", counts, html("div", "stack", clustersAndLinks(part), findingsByRule(part.findings), hiddenByCause(part.hidden), skippedRules()));
}
