// Pans and zooms the graph.

/** Below this scale, names are too small to read. */
const READABLE_SCALE = 0.7;
/** In pixels, what both A4 and Letter leave for the graph. */
const PAPER = { width: 660, height: 820 };
const isNarrow = matchMedia("(max-width: 800px)");

/** The size is the drawing's. `interest` holds the boxes that the first view should show, the most telling one first. */
const camera = { x: 0, y: 0, scale: 1, width: 1, height: 1, interest: /** @type {Box[]} */ ([]) };

/** @param {number} x @param {number} y */
function pan(x, y) {
  camera.x += x;
  camera.y += y;
  byId("world").setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  const { clientWidth, clientHeight } = byId("graph");
  const [right, bottom] = [camera.x + camera.width * camera.scale, camera.y + camera.height * camera.scale];
  byId("hint").hidden = camera.x >= 0 && camera.y >= 0 && right <= clientWidth && bottom <= clientHeight;
}

/** Keeps the point at x and y still. @param {number} factor */
function zoom(factor, x = byId("graph").clientWidth / 2, y = byId("graph").clientHeight / 2) {
  const change = Math.min(4, Math.max(0.1, camera.scale * factor)) / camera.scale;
  camera.scale *= change;
  pan((x - camera.x) * (1 - change), (y - camera.y) * (1 - change));
}

/** The room for the drawing. The margins clear the caption and the legend. */
function room() {
  return { width: byId("graph").clientWidth - 48, height: byId("graph").clientHeight - 96 };
}

function fit() {
  camera.scale = Math.max(0.1, Math.min(1.15, room().width / camera.width, room().height / camera.height));
  centreOn(camera.width / 2, camera.height / 2);
}

/** @param {number} x @param {number} y */
function centreOn(x, y) {
  camera.x = byId("graph").clientWidth / 2 - x * camera.scale;
  camera.y = byId("graph").clientHeight / 2 - y * camera.scale;
  pan(0, 0);
}

/** The first view: everything if that can be read, and else the part that matters. */
function frame() {
  fit();
  if (camera.scale >= READABLE_SCALE || !camera.interest.length) return;
  camera.scale = READABLE_SCALE;
  /** The middle of the boxes of interest, or of the first if they do not fit, but with no room wasted past an edge. */
  const middle = (/** @type {"x" | "y"} */ axis, /** @type {"width" | "height"} */ size) => {
    const half = room()[size] / camera.scale / 2;
    if (camera[size] <= 2 * half) return camera[size] / 2;
    const sides = camera.interest.flatMap((box) => [box[axis] - box[size] / 2, box[axis] + box[size] / 2]);
    const [low, high] = [Math.min(...sides), Math.max(...sides)];
    const wanted = high - low <= 2 * half ? (low + high) / 2 : camera.interest[0][axis];
    return Math.max(half, Math.min(camera[size] - half, wanted));
  };
  centreOn(middle("x", "width"), middle("y", "height"));
}

/** Points the camera at a new drawing. @param {number} width @param {number} height @param {Box[]} interest */
function aim(width, height, interest) {
  Object.assign(camera, { width, height, interest });
  const paperScale = Math.min(1, PAPER.width / width, PAPER.height / height);
  byId("graph").style.setProperty("--paper-scale", String(paperScale));
  // The extra height is for the word under the lowest box.
  byId("graph").style.setProperty("--paper-height", `${height * paperScale + 16}px`);
  frame();
}

/** Pans just far enough to show an element. @param {Element} element */
function reveal(element) {
  const [inner, outer] = [element.getBoundingClientRect(), byId("graph").getBoundingClientRect()];
  /** @param {number} before @param {number} after @param {number} margin */
  const shift = (before, after, margin) => (before < margin ? margin - before : Math.min(0, after - margin));
  pan(shift(inner.left - outer.left, outer.right - inner.right, 16), shift(inner.top - outer.top, outer.bottom - inner.bottom, 48));
}

/** @param {number} factor @param {number} clientX @param {number} clientY */
function zoomAtPointer(factor, clientX, clientY) {
  const { left, top } = byId("graph").getBoundingClientRect();
  zoom(factor, clientX - left, clientY - top);
}

function watchKeys() {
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
  byId("graph").addEventListener("keydown", (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  // A listener for focus on an SVG element would make that element a stop of the Tab key.
  byId("stage").addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.matches(".node:focus-visible")) reveal(target);
  });
}

/** A mouse or one finger drags, and two fingers pinch. */
function watchPointers() {
  const graph = byId("graph");
  /** The last event of each pointer that is down. @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  graph.addEventListener("pointerdown", (event) => {
    const isOnLink = event.target instanceof Element && event.target.closest(".node, .edge text");
    if (!isOnLink) graph.setPointerCapture(event.pointerId);
    if (!isOnLink || event.pointerType === "touch") pointers.set(event.pointerId, event);
  });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) {
    addEventListener(name, (event) => pointers.delete(event.pointerId));
  }
  graph.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!other) return pan(x, event.pointerType === "touch" && isNarrow.matches ? 0 : y);
    /** @param {PointerEvent} finger */
    const gap = (finger) => Math.max(1, Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY));
    pan(x / 2, y / 2);
    zoomAtPointer(gap(event) / gap(last), (event.clientX + other.clientX) / 2, (event.clientY + other.clientY) / 2);
  });
  // The browser would take two fingers for a scroll, and cancel them.
  graph.addEventListener("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(), { passive: false });
  graph.addEventListener("wheel", (event) => {
    if (isNarrow.matches && !event.ctrlKey) return;
    event.preventDefault();
    zoomAtPointer(Math.exp(-event.deltaY / 500), event.clientX, event.clientY);
  }, { passive: false });
}

function watchCamera() {
  new ResizeObserver(frame).observe(byId("stage"));
  watchKeys();
  watchPointers();
}
