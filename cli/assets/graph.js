// Lays a scene out with dagre, and draws it.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {width: number, height: number}} Box
 */

const PLACE_HEIGHT = 42;
const MOST_LABELS = 20;

/** Long names mostly differ at their ends, so the middle goes. @param {string} text @param {number} most */
function shorten(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most / 2).join("")}…${letters.slice(1 - most / 2).join("")}` : text;
}

/** A wide letter counts twice. @param {string} text */
function columns(text) {
  return [...text].reduce((sum, letter) => sum + (letter >= "\u2e80" ? 2 : 1), 0);
}

/** @param {Place[]} shown @param {{arrow: Arrow, ends: Place[]}[]} arrows @param {boolean} keepsOrder */
function layOut(shown, arrows, keepsOrder) {
  const clusters = [...new Set(shown.map((place) => place.cluster))].filter(Boolean);
  const layout = new dagre.graphlib.Graph({ multigraph: true, compound: clusters.length > 0 });
  layout.setGraph({ rankdir: "LR", nodesep: clusters.length ? 40 : 22, ranksep: clusters.length ? 60 : 90, edgesep: 12, marginx: 8, marginy: 10 });
  const groups = clusters.map((name) => ({ name, x: 0, y: 0, width: 0, height: 0 }));
  groups.forEach((group) => layout.setNode(`c${group.name}`, group));
  const spansVhosts = new Set(shown.filter((place) => !place.host).map((place) => place.vhost)).size > 1;
  const boxes = shown.map((place) => {
    const unseen = new Set(place.edges.flatMap((edge) => [edge.from, edge.to]).filter((other) => !shown.includes(other))).size;
    const facts = [place.host ? `on ${shorten(place.host, 32)}` : shorten(place.type, 20), (spansVhosts || place.host) && shorten(place.vhost, 16), unseen && `${figure(unseen)} more linked`];
    const [name, note] = [shorten(place.name, 32), facts.filter(Boolean).join(" · ")];
    const box = { name, note, x: 0, y: 0, width: Math.max(columns(name) * 7.9, columns(note) * 5.8, 44) + 30, height: PLACE_HEIGHT };
    layout.setNode(`n${place.id}`, box);
    if (place.cluster) layout.setParent(`n${place.id}`, `c${place.cluster}`);
    return { place, box };
  });
  const lines = arrows.map(({ arrow, ends }, number) => {
    const text = shorten(arrow.label, 26) + (arrow.labels.length > 1 ? ` +${arrow.labels.length - 1} more` : "");
    const line = { text, x: 0, y: 0, points: [], width: columns(text) * 7.2, height: text ? 16 : 0, labelpos: "c" };
    layout.setEdge(`n${ends[0].id}`, `n${ends[1].id}`, line, `e${number}`);
    return { arrow, line };
  });
  if (boxes.length) dagre.layout(layout, { disableOptimalOrderHeuristic: keepsOrder });
  return { layout, groups, boxes, lines, crossings: crossings(lines.map(({ line }) => line.points)) };
}

/** @param {Point[][]} lines */
function crossings(lines) {
  const pieces = lines.flatMap((points) => points.slice(1).map((end, at) => [points[at], end]));
  /** @param {Point[]} piece @param {Point} point */
  const side = ([a, b], { x, y }) => (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x);
  /** @param {Point[]} piece @param {Point[]} other */
  const parts = (piece, other) => side(piece, other[0]) * side(piece, other[1]) < 0;
  return pieces.reduce((sum, piece, at) => sum + pieces.slice(0, at).filter((other) => parts(piece, other) && parts(other, piece)).length, 0);
}

/** dagre places boxes well, but leaves lines crossed. A second run that starts from its boxes often clears them. @param {Scene} scene */
function clearestLayout(scene) {
  /** @param {Arrow} arrow */
  const sources = ({ to }) => scene.arrows.filter((other) => other.to === to).length;
  // dagre starts from the order that it is given. Shared targets go last, next to their other sources.
  const arrows = [...scene.arrows].sort((a, b) => sources(a) - sources(b));
  const first = layOut([...scene.shown], arrows.map((arrow) => ({ arrow, ends: [arrow.from, arrow.to] })), false);
  // An order that is forced on dagre could split a cluster.
  if (!first.crossings || first.groups.length) return first;
  /** @param {Place} place */
  const at = (place) => /** @type {Box} */ (first.layout.node(`n${place.id}`));
  const downwards = [...scene.shown].sort((a, b) => at(a).y - at(b).y);
  const rightwards = arrows.map((arrow) => ({ arrow, ends: [arrow.from, arrow.to].sort((a, b) => at(a).x - at(b).x) }));
  rightwards.sort((a, b) => at(a.ends[1]).y - at(b.ends[1]).y);
  const others = [false, true].map((keepsOrder) => layOut(downwards, rightwards, keepsOrder));
  return others.reduce((best, next) => (next.crossings < best.crossings ? next : best), first);
}

/** @param {Scene} scene */
function draw(scene) {
  const { layout, groups, boxes, lines } = clearestLayout(scene);
  /** The widest label of a column sets where all lines through it run level. @param {Point} point @returns {Box} */
  const lane = ({ x, y }) => ({ x, y, height: 0, width: Math.max(0, ...lines.map(({ line }) => (line.x === x ? line.width : 0))) });
  /** @param {Arrow} arrow @param {Point[]} points */
  const course = ({ from, to }, points) => {
    const [start, end] = [from, to].map((place) => /** @type {Box} */ (layout.node(`n${place.id}`)));
    const lanes = points.slice(1, -1).map(lane).sort((a, b) => Math.abs(a.x - start.x) - Math.abs(b.x - start.x));
    return from === to ? loop(start) : curve(start, lanes, end);
  };
  byId("world").replaceChildren(
    ...groups.map(drawGroup),
    ...lines.sort((a, b) => Number(a.arrow.isLit) - Number(b.arrow.isLit)).map(({ arrow, line }) => drawArrow(arrow, line, course(arrow, line.points), scene)),
    // The Tab key follows this order.
    ...boxes.sort((a, b) => a.box.x - b.box.x || a.box.y - b.box.y).map(({ place, box }) => drawPlace(place, box, scene)),
  );
  const cut = scene.arrows.length === MOST_ARROWS ? ` (Only ${MOST_ARROWS} arrows are drawn. Choose a box to list its routes.)` : "";
  byId("caption").replaceChildren(...rich(scene.caption + cut));
  aim(layout.graph().width ?? 1, layout.graph().height ?? 1, placesOfInterest(scene).flatMap((place) => boxes.find((own) => own.place === place)?.box ?? []));
}

/** The frame around what is drawn of one cluster. @param {Box & {name: string}} group */
function drawGroup({ name, x, y, width, height }) {
  const [left, top] = [x - width / 2, y - height / 2];
  return svg("g", { class: "group" }, svg("rect", { x: left, y: top, width, height, rx: 10 }), svg("text", { x: left + 10, y: top + 15 }, `cluster ${shorten(name, 24)}`));
}

/** Leaves and enters boxes by their sides, and runs level through each lane. @param {Box} from @param {Box[]} lanes @param {Box} to */
function curve(from, lanes, to) {
  const way = Math.sign(to.x - from.x);
  /** Lines that run backwards keep to the outside, so that their heads show. @param {Box} box @param {Box} next */
  const port = (box, next) => box.y + (way > 0 ? 4 : 13) * Math.max(-1, Math.min(1, (next.y - box.y) / 12));
  const tip = { x: to.x - (way * to.width) / 2, y: port(to, lanes[lanes.length - 1]) };
  let last = { x: from.x + (way * from.width) / 2, y: port(from, lanes[0]) };
  let d = `M${last.x} ${last.y}`;
  for (const { x, y, width } of [...lanes, { x: tip.x - way * 7, y: tip.y, width: 6 }]) {
    const [near, far] = [x - (way * width) / 2, x + (way * width) / 2];
    const middle = (last.x + near) / 2;
    d += `C${middle} ${last.y} ${middle} ${y} ${near} ${y}H${far}`;
    last = { x: far, y };
  }
  return { d, tip, angle: way > 0 ? 0 : 180 };
}

/** A route back to its own start. @param {Box} box */
function loop({ x, y }) {
  const bottom = y + PLACE_HEIGHT / 2;
  return { d: `M${x + 16} ${bottom}c0 36 -32 36 -32 4`, tip: { x: x - 16, y: bottom }, angle: -90 };
}

/** @param {Arrow} arrow @param {Point & {text: string}} label @param {ReturnType<typeof curve>} course @param {Scene} scene */
function drawArrow(arrow, { x, y, text }, { d, tip, angle }, scene) {
  const unnamed = arrow.labels.length - MOST_LABELS;
  const rest = unnamed > 0 ? ` and ${figure(unnamed)} more. Choose the label to list them.` : "";
  const drawn = svg(
    "g",
    { class: `edge ${arrow.kind} ${arrow.isLit ? "lit" : scene.fades ? "faded" : ""}` },
    svg("title", {}, `${arrow.kind.replace("_", " ")} ${arrow.labels.slice(0, MOST_LABELS).join(", ")}${rest}`),
    arrow.isLit && scene.fades ? svg("path", { class: "glow", d }) : "",
    svg("path", { d }),
    svg("polygon", { points: "1,0 -9,4.5 -9,-4.5", transform: `translate(${tip.x} ${tip.y}) rotate(${angle})` }),
    text && svg("text", { x, y: y - 6 }, text),
  );
  // The details of its target list every route that the arrow stands for.
  drawn.querySelector("text")?.addEventListener("click", () => choose(arrow.to, arrow.from));
  return drawn;
}

/** @param {Place} place @param {Point & {name: string, note: string, width: number}} box @param {Scene} scene */
function drawPlace(place, { x, y, width, name, note }, scene) {
  const [left, top] = [-width / 2, -PLACE_HEIGHT / 2];
  const visits = scene.hops.filter((hop) => hop.place === place);
  const ends = scene.hops.filter((hop) => (hop.place ?? hop.parent?.place) === place).map((hop) => ENDS[hop.end]);
  const fate = ends.find((end) => end?.[1] === "error")?.[0];
  const worst = place.findings[0]?.severity;
  const state = scene.lit.has(place) ? "lit" : scene.fades ? "faded" : "";
  // A note's loop, such as a retry, may well be intended, so it is not red.
  const health = `${fate && !scene.isNote ? "fatal" : ""} ${place.host ? "remote" : place.exists ? "" : "absent"}`;
  const title = `${place.kind} ${place.name} in ${whereIs(place)}`;
  const node = svg(
    "g",
    { id: `place-${place.id}`, class: `node ${place.kind} ${state} ${health}`, transform: `translate(${x} ${y})`, tabindex: 0, role: "button" },
    svg("title", {}, title),
    svg("rect", { x: left, y: top, width, height: PLACE_HEIGHT, rx: place.kind === "exchange" ? -top : 5 }),
    svg("text", { y: -2 }, name),
    svg("text", { y: 13, class: "soft" }, note),
    fate ? svg("text", { y: 15 - top, class: "fate" }, fate) : "",
  );
  if (visits.length) {
    node.append(svg("circle", { class: "mark", cx: left + 4, cy: top + 2, r: 11 }));
    node.append(svg("text", { class: "step", x: left + 4, y: top + 6 }, String(visits[0].step)));
  } else if (!scene.fades && worst && worst !== "note") {
    node.append(svg("circle", { class: `mark ${worst}`, cx: left + 4, cy: top + 3, r: 7 }));
  }
  node.addEventListener("click", () => choose(place));
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose(place);
  });
  return node;
}
