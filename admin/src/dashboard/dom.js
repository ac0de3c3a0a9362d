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

/**
 * Leaves text that has not changed alone, so that a selection in it survives.
 * @param {Element} node
 * @param {string} text
 */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Gives `parent` a child for each name, unless it has just those already.
 * @param {HTMLElement} parent
 * @param {string[]} names
 * @param {(name: string, index: number) => Node} draw
 */
function setChildren(parent, names, draw) {
  const key = JSON.stringify(names);
  if (parent.dataset["names"] !== key) parent.replaceChildren(...names.map(draw));
  parent.dataset["names"] = key;
}

/**
 * Shows a sentence of the server, in which clients' text stands between backticks.
 * @param {HTMLElement} node
 * @param {string} sentence
 */
function setSentence(node, sentence) {
  setChildren(node, sentence.split("`"), (text, index) => element(index % 2 ? "code" : "span", {}, text));
}

/**
 * Shows a route or a URL whole. Its lines break before a slash, where they can.
 * @param {HTMLElement} node
 * @param {string} name
 */
function setName(node, name) {
  setChildren(node, name.split(/(?<! )(?=[/?&])/), (piece) => element("span", {}, piece, element("wbr")));
}

/**
 * @param {HTMLElement} list
 * @param {string[]} lines
 */
function setBullets(list, lines) {
  setChildren(list, lines, (line) => element("li", {}, line));
}

/**
 * @param {string} label
 * @param {HTMLElement} input
 */
function field(label, input) {
  return element("label", { className: "field" }, label, input);
}
