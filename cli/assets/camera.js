// Pans and zooms the graph.

const camera = { x: 0, y: 0, scale: 1, width: 1, height: 1 };

/** @param {number} x @param {number} y */
function pan(x, y) {
  camera.x += x;
  camera.y += y;
  byId("world").setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
}

/** Keeps the point at x and y still. @param {number} factor */
function zoom(factor, x = byId("graph").clientWidth / 2, y = byId("graph").clientHeight / 2) {
  const change = Math.min(4, Math.max(0.1, camera.scale * factor)) / camera.scale;
  camera.scale *= change;
  pan((x - camera.x) * (1 - change), (y - camera.y) * (1 - change));
}

function fit() {
  const { clientWidth, clientHeight } = byId("graph");
  // The margins clear the caption and the legend.
  camera.scale = Math.max(0.1, Math.min(1.15, (clientWidth - 48) / camera.width, (clientHeight - 96) / camera.height));
  camera.x = (clientWidth - camera.width * camera.scale) / 2;
  camera.y = (clientHeight - camera.height * camera.scale) / 2;
  pan(0, 0);
}

function watchCamera() {
  const graph = byId("graph");
  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowLeft: () => pan(60, 0),
    ArrowRight: () => pan(-60, 0),
    ArrowUp: () => pan(0, 60),
    ArrowDown: () => pan(0, -60),
    "+": () => zoom(1.25),
    "=": () => zoom(1.25),
    "-": () => zoom(0.8),
    0: fit,
  };
  byId("zoom-in").addEventListener("click", keys["+"]);
  byId("zoom-out").addEventListener("click", keys["-"]);
  byId("zoom-fit").addEventListener("click", fit);
  new ResizeObserver(fit).observe(byId("stage"));
  graph.addEventListener("keydown", (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  graph.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { left, top } = graph.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
  }, { passive: false });
  let last = { clientX: 0, clientY: 0 };
  graph.addEventListener("pointerdown", (event) => {
    last = event;
    if (event.target instanceof Element && !event.target.closest(".node")) graph.setPointerCapture(event.pointerId);
  });
  graph.addEventListener("pointermove", (event) => {
    if (!graph.hasPointerCapture(event.pointerId)) return;
    pan(event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  });
}
