// The header, and the panels beside the pools.

/** @param {Status} status */
function showStatus({ ready, version, uptime_seconds, in_flight, connections, buttons, changes, draining }) {
  showState(ready ? "ready" : "shutting down", ready);
  const open = connections.reduce((sum, it) => sum + it.open, 0);
  part("#summary").textContent = `${in_flight} in flight · ${open} connections · up ${duration(uptime_seconds)} · version ${version}`;

  const press = (/** @type {string} */ button) => () => change("press", { button }, `${button}: started.`);
  redraw(part("#buttons"), buttons, () => buttons.map((label) => element("button", { onclick: press(label) }, label)));
  const names = connections.map((it) => it.name);
  redraw(part("#connection"), names, () => [new Option("by the URL's port", ""), ...names.map((name) => new Option(name))]);
  const lines = [...changes, ...draining.map((it) => `the old ${it.pool} has been draining for ${it.seconds} s`)];
  redraw(part("#changes"), lines, () => lines.map((line) => element("li", {}, line)));
}

/**
 * @param {string} textContent
 * @param {boolean} isGood
 */
function showState(textContent, isGood) {
  Object.assign(part("#state"), { hidden: false, textContent, className: isGood ? "badge" : "badge bad" });
}

/** @type {Map<string, boolean>} */
const unfolded = new Map();

/** @param {Advice[]} all */
function showAdvice(all) {
  const panel = part("#advice");
  // Whoever is copying a service group would lose it.
  if (!getSelection()?.isCollapsed && panel.contains(getSelection()?.anchorNode ?? null)) return;
  const worthSaying = all.filter((it) => it.suggested || it.crowding);
  redraw(panel, worthSaying, () => (worthSaying.length ? worthSaying.map(adviceFor) : [quiet("Too little traffic so far.")]));
}

/** @param {Advice} advice */
function adviceFor({ pool, suggested, reasons, crowding }) {
  const gist = crowding ? `${crowding.prefix} is crowding it` : `min ${suggested?.min}, max ${suggested?.max}, max-queue ${suggested?.max_queue}`;
  const summary = element("summary", { onclick: () => unfolded.set(pool, !details.open) }, pool, element("br"), quiet(gist));
  /** @type {HTMLDetailsElement} */
  const details = element("details", { open: unfolded.get(pool) ?? Boolean(crowding) }, summary);
  details.append(...reasons.map((reason) => element("p", {}, reason)));
  if (crowding) details.append(element("pre", {}, crowding.service_group));
  return details;
}

/** @param {Event} event */
async function explain(event) {
  event.preventDefault();
  const query = new URLSearchParams({ url: part("#url").value, connection: part("#connection").value });
  const list = (/** @type {Explanation} */ { step: deciding, steps }) =>
    element("ol", {}, ...steps.map(({ step, level, pool }) => element("li", { className: step === deciding ? "decides" : "" }, `${level}: ${pool ?? "none"}`)));
  const refusal = (/** @type {Error} */ error) => element("p", { className: "bad" }, error.message);
  part("#explanation").replaceChildren(await call(`explain?${query}`).then(list, refusal));
}
