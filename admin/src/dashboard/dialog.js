// The one dialog. It shows details over the page, and follows each refresh.

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));

/**
 * @typedef {object} LiveContent
 * @property {Record<string, string>} [query] What more it needs in an overview.
 * @property {(overview: Overview) => unknown} [update]
 */

/** @type {LiveContent} */
let liveContent = {};

/**
 * @param {string} title
 * @param {Node[]} content
 * @param {LiveContent} live
 */
function openDialog(title, content, live = {}) {
  liveContent = live;
  setText(part("#dialog-title"), title);
  setText(part("#dialog-error"), "");
  part("#dialog-content").replaceChildren(...content);
  dialog.showModal();
  if (live.update) refresh();
}

function dialogQuery() {
  return new URLSearchParams(dialog.open ? liveContent.query : {});
}

/** @param {Overview} overview */
async function updateDialog(overview) {
  try {
    if (dialog.open) await liveContent.update?.(overview);
  } catch {
    // The next refresh tells whether the server is gone.
  }
}

/** @param {Error} error */
function showDialogError(error) {
  setText(part("#dialog-error"), error.message);
}

/**
 * Makes a form that closes the dialog if `submit` succeeds, and otherwise says why not.
 * @param {() => Promise<unknown>} submit
 * @param {...Node} content
 */
function dialogForm(submit, ...content) {
  const form = element("form", {}, ...content);
  const send = guarded(() => submit().then(() => form.closest("dialog")?.close()), showDialogError);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  return form;
}

/**
 * @param {string} label
 * @param {...Node} others
 */
function submitRow(label, ...others) {
  return element("div", { className: "fields" }, element("button", { id: "confirm", className: "primary" }, label), ...others);
}

/**
 * Asks first. The focus starts on Close, so that one Enter too many does no harm.
 * @param {string} title
 * @param {string} warning
 * @param {string} label
 * @param {() => Promise<unknown>} action
 */
function confirmThen(title, warning, label, action) {
  openDialog(title, [dialogForm(action, element("p", {}, warning), submitRow(label))]);
}
