// The side list of findings, queues, exchanges and routes.

const PAGE_SIZE = 100;
let openTab = "Findings";
/** What each button of the list stands for. @type {WeakMap<Element, Finding | Place | Edge>} */
const listed = new WeakMap();

/** @param {Finding | Place | Edge} item @returns {Child[]} */
function listContent(item) {
  if ("rule" in item) return [findingBadge(item), html("b", "", item.rule), html("span", "brief", ...rich(item.message))];
  if ("name" in item) return [html("code", "", item.name), html("span", "brief", `${item.type} · ${whereIs(item)}`)];
  const { from, to } = item;
  const where = whereIs(to) === whereIs(from) ? whereIs(from) : `${whereIs(from)} to ${whereIs(to)}`;
  return [html("code", "", `${from.name} → ${to.name}`), html("span", "brief", ...describeRoute(item), ` · ${where}`)];
}

/** @param {Finding | Place | Edge} item */
function listItem(item) {
  const element = button("", () => ("from" in item ? choose(item.from, item.to) : choose(item)), ...listContent(item));
  element.tabIndex = -1;
  listed.set(element, item);
  return element;
}

/** @param {(Finding | Place | Edge)[]} items */
function appendPage(items, size = PAGE_SIZE) {
  const page = items.slice(0, size).map(listItem);
  const rest = items.slice(size);
  const more = button("link", () => {
    more.remove();
    appendPage(rest)[0].focus();
  }, `Show more (${figure(rest.length)} left)`);
  more.tabIndex = -1;
  page.forEach((item) => byId("list").append(item));
  if (rest.length) byId("list").append(more);
  markChosen();
  return page;
}

/** The whole list is one stop of the Tab key, so that the details are the next. @param {HTMLElement | undefined} stop */
function setTabStop(stop) {
  for (const item of byId("list").querySelectorAll("button")) item.tabIndex = item === stop ? 0 : -1;
}

/** @param {string} [tab] The tab that the user asks for. Without one, an empty tab gives way to another. */
function showList(tab, size = PAGE_SIZE) {
  /** @type {Record<string, (Finding | Place | Edge)[]>} */
  const found = matches();
  openTab = tab ?? [openTab, ...Object.keys(found)].find((name) => found[name].length) ?? openTab;
  const tabs = Object.entries(found).map(([name, items]) => {
    const element = button("", () => openList(name), `${name} `, html("b", "", figure(items.length)));
    element.id = `tab-${name}`;
    element.setAttribute("aria-pressed", String(name === openTab));
    return element;
  });
  byId("tabs").replaceChildren(...tabs);
  byId("searched").textContent = view.search.trim() && `Only what matches the search: ${view.search}`;
  const noun = openTab === "Hidden" ? "hidden findings" : openTab.toLowerCase();
  const nothing = `No ${noun}${view.search.trim() ? " match the search. Try fewer words" : ""}.`;
  byId("list").replaceChildren(found[openTab].length ? "" : html("p", "soft", nothing));
  byId("list").scrollTop = 0;
  setTabStop(appendPage(found[openTab], size)[0]);
}

/** @param {string} tab */
function openList(tab) {
  showList(tab);
  byId(`tab-${tab}`).focus();
}

function markChosen() {
  for (const item of byId("list").querySelectorAll("button")) {
    item.setAttribute("aria-current", String(Boolean(view.item) && listed.get(item) === view.item));
  }
}

/** An exact name goes before the findings that mention it. */
function chooseBestMatch() {
  const { Queues, Exchanges } = matches();
  const exact = [...Queues, ...Exchanges].find(isSought);
  if (exact) showList(exact.kind === "queue" ? "Queues" : "Exchanges");
  byId("list").querySelector("button")?.focus();
  byId("list").querySelector("button")?.click();
}

function watchList() {
  const [search, list] = [/** @type {HTMLInputElement} */ (byId("search")), byId("list")];
  search.addEventListener("input", () => {
    // Each letter must not become a step of the back button.
    history.replaceState(null, "", addressOf(view.item, view.vhost, search.value));
    view.search = search.value;
    shownAddress = location.hash;
    showList();
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    if (event.key === "Enter") chooseBestMatch();
    else list.querySelector("button")?.focus();
  });
  list.addEventListener("focusin", ({ target }) => target instanceof HTMLButtonElement && setTabStop(target));
  list.addEventListener("keydown", (event) => {
    const item = document.activeElement;
    /** @type {Record<string, Element | null | undefined>} */
    const targets = {
      ArrowUp: item?.previousElementSibling ?? search,
      ArrowDown: item?.nextElementSibling,
      Home: list.firstElementChild,
      End: list.lastElementChild,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    const next = targets[event.key];
    if (next instanceof HTMLElement) next.focus();
  });
}
