// One pool's advice, and the form that resizes it.

const SIZE_NAMES = /** @type {const} */ (["min", "max", "max_queue"]);

/** @param {Pool} pool */
async function openPool(pool) {
  /** @type {Advice | undefined} */
  const advice = (await call(`advice?${new URLSearchParams({ pool: pool.id })}`)).advice[0];
  const group = advice?.crowding ? [element("pre", {}, advice.crowding.service_group)] : [];
  const reasons = element("div", { id: "advice" }, bullets(advice?.reasons ?? []), ...group);
  openDialog(pool.id, reasons, resizeForm(pool, advice?.suggested ?? null));
}

/**
 * @param {Pool} pool
 * @param {Sizes | null} advised
 */
function resizeForm(pool, advised) {
  const field = (/** @type {string} */ name) => element("input", { name, type: "number", min: "0", required: true });
  const inputs = { min: field("min"), max: field("max"), max_queue: field("max_queue") };
  Object.assign(inputs.max_queue, { required: false, placeholder: "no limit" });
  const fill = (/** @type {Sizes} */ sizes) => {
    for (const name of SIZE_NAMES) inputs[name].value = String(sizes[name] ?? "");
  };
  fill(pool);

  const form = element("form", {}, ...SIZE_NAMES.map((name) => element("label", {}, name.replace("_", "-"), inputs[name])));
  form.append(element("button", { id: "resize" }, "Resize"));
  if (advised) {
    const label = `Use the advice: ${advised.min}, ${advised.max}, ${advised.max_queue ?? "no limit"}`;
    form.append(element("button", { id: "use-advice", type: "button", onclick: () => fill(advised) }, label));
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const max_queue = inputs.max_queue.value ? inputs.max_queue.valueAsNumber : -1;
    const sizes = { pool: pool.id, min: inputs.min.valueAsNumber, max: inputs.max.valueAsNumber, max_queue };
    change("resize", sizes, `Resized ${pool.id}.`).then(
      () => form.closest("dialog")?.close(),
      (error) => setText(part("#dialog-error"), error.message),
    );
  });
  return form;
}
