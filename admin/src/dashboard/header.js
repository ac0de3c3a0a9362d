// The header and the tab's title: the verdict on the whole server, or that the figures are old.

/** When the server last answered. */
let lastAnswer = 0;

/** @param {Overview} overview */
function showHeader({ name, ready, version, uptime_seconds, in_flight, worst, troubled, down_upstream, pool_count, buttons }) {
  const others = troubled > 1 ? `, and ${troubled - 1} more` : "";
  if (worst) showVerdict(`${worst.health}: ${worst.id}${others}`, TONES[worst.health], name);
  else if (down_upstream) showVerdict(`down: ${down_upstream}`, "bad", name);
  else showVerdict(ready ? `${counted(pool_count, "pool")}, all well` : "shutting down", ready ? "good" : "warn", name);
  setText(part("#summary"), facts(name, !ready && "shutting down", `${in_flight} in flight`, `up ${duration(uptime_seconds)}`, `version ${version}`));

  const press = (/** @type {string} */ button) => change("press", { button }, `${button}: started.`).catch(notifyFailure);
  setChildren(part("#buttons"), buttons, (label) => element("button", { onclick: () => press(label) }, label));
  lastAnswer = Date.now();
  setStale(false);
}

/** @param {string} cause */
function showSilence(cause) {
  showVerdict(lastAnswer ? `old figures, from ${clock(lastAnswer)}: ${cause}` : cause, "bad", "");
  setStale(true);
}

/**
 * @param {string} verdict
 * @param {string | undefined} tone
 * @param {string} server
 */
function showVerdict(verdict, tone, server) {
  setText(part("#state"), verdict);
  part("#state").className = `badge ${tone}`;
  document.title = facts(tone === "good" ? "" : `⚠ ${verdict}`, server, "cofferdam");
}

/** @param {boolean} isStale */
function setStale(isStale) {
  document.body.classList.toggle("stale", isStale);
  for (const controls of document.querySelectorAll("fieldset")) controls.disabled = isStale;
}
