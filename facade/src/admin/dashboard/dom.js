// Builds elements. A string only ever becomes a text node, so nothing from the server is markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} selector */
function part(selector) {
  return /** @type {HTMLInputElement} */ (document.querySelector(selector));
}

/** @param {string} text */
function quiet(text) {
  return element("span", { className: "quiet" }, text);
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws again only if `data` has changed, which keeps a selection or a click under way.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => (Node | string)[]} draw
 */
function redraw(parent, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(parent) !== key) parent.replaceChildren(...draw());
  drawn.set(parent, key);
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds >= 7200) return `${Math.floor(seconds / 3600)} h`;
  if (seconds >= 120) return `${Math.floor(seconds / 60)} min`;
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return seconds >= 0.001 ? `${Math.round(seconds * 1e3)} ms` : `${Math.round(seconds * 1e6)} µs`;
}
