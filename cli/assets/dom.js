// Builds elements. Text only ever becomes text nodes, so no name can be markup.

/** @typedef {Node | string} Child */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {Child[]} children */
function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} className @param {() => void} action @param {Child[]} children */
function button(className, action, ...children) {
  const element = html("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} tone */
function badge(tone, word = tone) {
  return html("span", `badge ${tone}`, word);
}

/** A hidden finding does not count, so it has no alarming colour. @param {Finding} finding */
function findingBadge({ severity, hiddenBy }) {
  return hiddenBy ? badge("note", `${severity}, ${HIDERS[hiddenBy].label}`) : badge(severity);
}

// A backtick in a name cannot be told from one that quotes a name, so then all of them stay.
const keepsBackticks = places.some((place) => place.name.includes("`")) || edges.some((edge) => edge.label.includes("`"));

/** Sets what is in backticks as code. @param {string} text @returns {Child[]} */
function rich(text) {
  const parts = text.split("`");
  if (keepsBackticks || parts.length % 2 === 0) return [text];
  return parts.map((part, at) => (at % 2 ? html("code", "", part || '""') : part));
}

/** @param {number} number */
function figure(number) {
  return number.toLocaleString("en");
}

/** `1 finding` or `2 findings`. @param {number} number @param {string} noun */
function counted(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}
