// Starts the page. The selection lives in the address, so links and the back button work.

/** @param {Finding | Place} [item] */
function addressOf(item) {
  return item ? `#${"rule" in item ? "finding" : "object"}-${item.id}` : "#summary";
}

let shownAddress = "";

/** @param {Finding | Place} [item] */
function choose(item) {
  location.hash = addressOf(item);
  showSelection();
}

function showSelection() {
  shownAddress = location.hash;
  const [kind, id] = shownAddress.split("-");
  const finding = kind === "#finding" && findings[Number(id)];
  const place = kind === "#object" && places[Number(id)];
  const [details, focused] = [byId("details"), document.activeElement];
  if (finding) {
    draw(findingScene(finding));
    details.replaceChildren(findingDetails(finding));
  } else if (place) {
    draw(placeScene(place));
    details.replaceChildren(placeDetails(place));
  } else {
    const scope = inVhost();
    draw(overviewScene(scope.places, scope.findings));
    details.replaceChildren(summaryDetails(scope.places, scope.findings));
  }
  details.scrollTop = 0;
  markChosen();
  // Redrawing must not send a keyboard user back to the top of the page.
  if (focused && !focused.isConnected) (document.getElementById(focused.id) ?? details).focus({ preventScroll: true });
}

function start() {
  document.title = `${report.title} · Lagomorph`;
  byId("title").textContent = report.title;
  const theme = document.documentElement.classList;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  theme.toggle("dark", prefersDark.matches);
  prefersDark.addEventListener("change", () => theme.toggle("dark", prefersDark.matches));
  byId("theme").addEventListener("click", () => theme.toggle("dark"));
  for (const vhost of vhosts) byId("vhost").append(new Option(vhost, vhost));
  byId("vhost").addEventListener("change", () => {
    showList();
    choose();
  });
  byId("home").addEventListener("click", () => choose());
  addEventListener("hashchange", () => location.hash !== shownAddress && showSelection());
  addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape") choose();
    if (event.key === "/") {
      event.preventDefault();
      byId("search").focus();
    }
  });
  watchCamera();
  watchList();
  showList();
  showSelection();
}

start();
