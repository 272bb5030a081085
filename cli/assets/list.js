// The side list of findings, queues and exchanges, as the search and the vhost filter leave them.

const PAGE_SIZE = 100;
let openTab = "Findings";
// So that `q2` comes before `q10`.
const byName = new Intl.Collator("en", { numeric: true }).compare;

function inVhost() {
  const vhost = /** @type {HTMLSelectElement} */ (byId("vhost")).value;
  if (!vhost) return { places, findings };
  return {
    places: places.filter((place) => place.vhost === vhost),
    findings: findings.filter((finding) => !finding.vhosts.length || finding.vhosts.includes(vhost)),
  };
}

/** @returns {Record<string, (Finding | Place)[]>} */
function matches() {
  const query = /** @type {HTMLInputElement} */ (byId("search")).value.trim().toLowerCase();
  /** @param {string} text */
  const fits = (text) => text.toLowerCase().includes(query);
  /** @param {Place} place */
  const isExact = (place) => Number(place.name.toLowerCase() === query);
  const scope = inVhost();
  const named = scope.places.filter((place) => place.exists && fits(place.name));
  named.sort((a, b) => isExact(b) - isExact(a) || byName(a.name, b.name));
  return {
    Findings: scope.findings.filter((own) => fits(`${own.severity} ${own.rule} ${own.message}`) || own.places.some((place) => fits(place.name))),
    Queues: named.filter((place) => place.kind === "queue"),
    Exchanges: named.filter((place) => place.kind === "exchange"),
  };
}

/** @param {Finding | Place} item */
function listItem(item) {
  const content = "rule" in item
    ? [badge(item.severity), html("b", "", item.rule), html("span", "brief", ...rich(item.message))]
    : [html("code", "", item.name), html("span", "brief", `${item.type} · vhost ${item.vhost}`)];
  const element = button("", () => choose(item), ...content);
  element.dataset.address = addressOf(item);
  return element;
}

/** @param {(Finding | Place)[]} items */
function appendPage(items) {
  const page = items.slice(0, PAGE_SIZE).map(listItem);
  const rest = items.slice(PAGE_SIZE);
  const more = button("link", () => {
    more.remove();
    appendPage(rest)[0].focus();
  }, `Show more (${figure(rest.length)} left)`);
  byId("list").append(...page, rest.length ? more : "");
  markChosen();
  return page;
}

/** @param {string} [tab] The tab that the user asks for. Without one, an empty tab gives way to another. */
function showList(tab) {
  const found = matches();
  openTab = tab ?? [openTab, ...Object.keys(found)].find((name) => found[name].length) ?? openTab;
  const tabs = Object.entries(found).map(([name, items]) => {
    const element = button("", () => showList(name), `${name} `, html("b", "", figure(items.length)));
    element.setAttribute("aria-pressed", String(name === openTab));
    return element;
  });
  byId("tabs").replaceChildren(...tabs);
  if (tab) tabs[Object.keys(found).indexOf(tab)].focus();
  byId("list").replaceChildren(found[openTab].length ? "" : html("p", "soft", `No ${openTab.toLowerCase()}.`));
  byId("list").scrollTop = 0;
  appendPage(found[openTab]);
}

function markChosen() {
  for (const item of byId("list").querySelectorAll("button")) {
    item.setAttribute("aria-current", String(item.dataset.address === location.hash));
  }
}

function watchList() {
  const [search, list] = [byId("search"), byId("list")];
  search.addEventListener("input", () => showList());
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    list.querySelector("button")?.focus();
    if (event.key === "Enter") list.querySelector("button")?.click();
  });
  list.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    const item = document.activeElement;
    const next = event.key === "ArrowUp" ? item?.previousElementSibling ?? search : item?.nextElementSibling;
    if (next instanceof HTMLElement) next.focus();
  });
}
