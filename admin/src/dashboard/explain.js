// Asks which pool would serve a URL.

/** @param {string[]} names */
function showConnections(names) {
  part("#explain").hidden = !names.length;
  setChildren(part("#connection"), ["", ...names], (name) => new Option(name || "by the URL's port", name));
}

/** @param {Explanation} explanation */
function drawSteps({ step: deciding, steps }) {
  const items = steps.map(({ step, level, pool }) => element("li", { className: step === deciding ? "decides" : "" }, `${level}: ${pool ?? "none"}`));
  return element("ol", {}, ...items);
}

part("#explain").addEventListener("submit", async (event) => {
  event.preventDefault();
  const query = new URLSearchParams({ url: part("#url").value, connection: part("#connection").value });
  const drawRefusal = (/** @type {Error} */ error) => element("p", { className: "bad" }, error.message);
  part("#explanation").replaceChildren(await call(`explain?${query}`).then(drawSteps, drawRefusal));
});
