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
 * @param {(name: string) => Node} draw
 */
function setChildren(parent, names, draw) {
  const key = JSON.stringify(names);
  if (parent.dataset["names"] !== key) parent.replaceChildren(...names.map(draw));
  parent.dataset["names"] = key;
}

/**
 * Shows details over the page, so that nothing in the page has to make room.
 * @param {string} title
 * @param {...(Node | string)} content
 */
function openDialog(title, ...content) {
  setText(part("#dialog-title"), title);
  setText(part("#dialog-error"), "");
  part("#dialog-content").replaceChildren(...content);
  document.querySelector("dialog")?.showModal();
}

/** @param {string[]} lines */
function bullets(lines) {
  return element("ul", {}, ...lines.map((line) => element("li", {}, line)));
}
