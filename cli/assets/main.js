// Starts the page, and shows whatever the address asks for.

/** @type {View} */
let view = viewInAddress();
let shownAddress = "";

/** @param {Finding | Place} [item] @param {Finding | Place} [companion] A neighbour that the graph must keep. */
function choose(item, companion = view.item) {
  location.hash = addressOf(item, view.vhost, view.search);
  showAddress(companion);
  // On a narrow screen the answer lies under the list.
  if (isNarrow.matches) byId("details").scrollIntoView();
}

/** Shows the summary of a vhost, or of all, and narrows the list. @param {string} vhost @param {string} search */
function filter(vhost, search) {
  location.hash = addressOf(undefined, vhost, search);
  showAddress();
}

/** @param {Finding | Place} [companion] */
function showAddress(companion) {
  const [before, focused] = [view, document.activeElement];
  view = viewInAddress();
  shownAddress = location.hash;
  fillFilters();
  if (view.vhost !== before.vhost || view.search !== before.search) showList();
  showSelection(companion);
  markChosen();
  // Redrawing must not send a keyboard user back to the top of the page.
  if (focused && !focused.isConnected) (document.getElementById(focused.id) ?? byId("details")).focus({ preventScroll: true });
}

function fillFilters() {
  /** @type {HTMLSelectElement} */ (byId("vhost")).value = view.vhost;
  /** @type {HTMLInputElement} */ (byId("search")).value = view.search;
}

/** @param {Finding | Place} [companion] */
function showSelection(companion) {
  const { item } = view;
  const details = byId("details");
  if (!item) {
    const part = inVhost();
    details.replaceChildren(summaryDetails(part));
    draw(overviewScene(part));
  } else if ("rule" in item) {
    details.replaceChildren(findingDetails(item));
    draw(findingScene(item));
  } else {
    details.replaceChildren(placeDetails(item));
    draw(placeScene(item, companion && "name" in companion ? companion : undefined));
  }
  details.scrollTop = 0;
  document.body.classList.toggle("has-selection", Boolean(item));
}

function watchTheme() {
  const theme = document.documentElement.classList;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  theme.toggle("dark", prefersDark.matches);
  prefersDark.addEventListener("change", () => theme.toggle("dark", prefersDark.matches));
  byId("theme").addEventListener("click", () => theme.toggle("dark"));
}

function watchVhosts() {
  const box = /** @type {HTMLSelectElement} */ (byId("vhost"));
  box.disabled = report.onlyVhost !== null;
  box.append(new Option(box.disabled ? `Only vhost ${report.onlyVhost}` : "All vhosts", ""));
  if (!box.disabled) vhosts.forEach((vhost) => box.append(new Option(vhost, vhost)));
  box.addEventListener("change", () => filter(box.value, view.search));
}

/** @param {KeyboardEvent} event */
function followShortcut(event) {
  const isTyping = event.target === byId("search") || event.target === byId("vhost");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") choose();
  const target = { "/": "search", d: "details", g: "graph" }[event.key];
  if (!target) return;
  event.preventDefault();
  byId(target).focus();
}

/** Paper has no buttons, so it gets every list whole. */
function unfoldForPrint() {
  if (!view.item) showList(openTab, Infinity);
  byId("details").querySelectorAll(".fold").forEach((fold) => fold.dispatchEvent(new Event("unfold")));
}

function start() {
  document.title = `${report.title} · Lagomorph`;
  byId("title").textContent = report.title;
  byId("home").addEventListener("click", () => choose());
  addEventListener("hashchange", () => location.hash !== shownAddress && showAddress(view.item));
  // After Back from another page, a browser may put old values in the boxes.
  addEventListener("pageshow", fillFilters);
  addEventListener("keydown", followShortcut);
  addEventListener("beforeprint", unfoldForPrint);
  watchTheme();
  watchVhosts();
  watchCamera();
  watchList();
  showList();
  showAddress();
}

start();
