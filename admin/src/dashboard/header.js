// The header and the tab's title: the verdict on the whole server, or that the figures are old.

/** When the server last answered. */
let lastAnswer = 0;

/** @param {Overview} overview */
function showHeader(overview) {
  const { name, version, uptime_seconds, buttons } = overview;
  showVerdict(...verdict(overview), name);
  setText(part("#summary"), facts(name, `up ${duration(uptime_seconds)}`, `version ${version}`));
  const press = (/** @type {string} */ button) => guarded(() => change("press", { button }, `${button}: started.`));
  setChildren(part("#buttons"), buttons, (label) => element("button", { onclick: press(label) }, label));
  lastAnswer = Date.now();
  setStale(false);
}

/** @param {string} cause */
function showSilence(cause) {
  showVerdict(lastAnswer ? `Old figures, from ${clock(lastAnswer)}: ${cause}` : cause, "bad", "");
  setStale(true);
}

/**
 * @param {string} words
 * @param {string | undefined} tone
 * @param {string} server
 */
function showVerdict(words, tone, server) {
  setText(part("#state"), words);
  part("#state").className = `badge ${tone}`;
  document.title = facts(tone === "good" ? "" : `⚠ ${words}`, server, "cofferdam");
}

/** @param {boolean} isStale */
function setStale(isStale) {
  document.body.classList.toggle("stale", isStale);
  for (const controls of [part("main > fieldset"), part("#dialog-content")]) controls.disabled = isStale;
}
