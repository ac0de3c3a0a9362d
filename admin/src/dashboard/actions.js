// Making a change: once for each press, and with word of how it went.

const NOTICE_MS = 10_000;
let noticeTimer = 0;

/**
 * @param {string} tone
 * @param {string} text
 * @param {...Node} buttons
 */
function notify(tone, text, ...buttons) {
  const notice = part("#notice");
  notice.className = tone;
  notice.replaceChildren(element("span", {}, text), ...buttons);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}

/** @param {Error} error */
function notifyFailure(error) {
  notify("bad", error.message);
}

/** The changes that `undo` can take back. */
const REVERSIBLE = new Set(["block", "limit", "exempt", "prefer", "drain", "resize", "observe"]);

/**
 * Makes a change, and says so. It rejects if the server refuses.
 * @param {string} route
 * @param {object} body
 * @param {string} [done] What to say, in place of the server's description.
 */
async function change(route, body, done) {
  /** @type {{id: number, description: string, warning?: string}} */
  const { id, description, warning } = await call(route, body);
  const undo = element("button", { onclick: guarded(() => change("undo", { id })) }, "Undo");
  const text = `${done ?? `Done: ${description}.`} ${warning ?? ""}`;
  notify(warning ? "warn" : "", text, ...(REVERSIBLE.has(route) ? [undo] : []));
  await refresh();
}

/**
 * Makes a handler that ignores presses while it is still at work, and reports its failure.
 * @param {() => unknown} action
 * @param {(error: Error) => void} report
 */
function guarded(action, report = notifyFailure) {
  let isAtWork = false;
  return async () => {
    if (isAtWork) return;
    isAtWork = true;
    await Promise.resolve().then(action).catch(report);
    isAtWork = false;
  };
}

/**
 * The second click of a double click may come after the first has done its work, and may land on
 * a button that the first has brought up.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  const button = event.target instanceof Element && event.target.closest("button, .choices label");
  if (event.detail < 2 || !button || button.closest(".pager, th")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreSecondClick, { capture: true });
