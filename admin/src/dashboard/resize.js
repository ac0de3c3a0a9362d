// One pool's advice, and the form that resizes it.

const SIZE_NAMES = /** @type {const} */ (["min", "max", "max_queue"]);

/** A field follows the server until the operator edits it. Only edited fields are sent. */
class SizeField {
  isEdited = false;

  /** @param {(typeof SIZE_NAMES)[number]} name */
  constructor(name) {
    this.name = name;
    const limits = name === "max_queue" ? { placeholder: "no limit" } : { required: true };
    this.input = element("input", { name, type: "number", min: "0", ...limits });
    for (const type of ["input", "change"]) this.input.addEventListener(type, () => (this.isEdited = true));
    this.root = field(name.replace("_", "-"), this.input);
  }

  /** @param {Sizes} sizes */
  follow(sizes) {
    const value = String(sizes[this.name] ?? "");
    if (!this.isEdited && this.input.value !== value) this.input.value = value;
  }

  /** @param {Sizes} sizes */
  edit(sizes) {
    this.input.value = String(sizes[this.name] ?? "");
    this.isEdited = true;
  }
}

/** @param {string} id */
function openPool(id) {
  const fields = SIZE_NAMES.map((name) => new SizeField(name));
  const [state, reasons, group] = [element("p", { id: "pool-state" }), element("ul", { id: "advice" }), element("pre")];
  const useAdvice = element("button", { id: "use-advice", type: "button", hidden: true });

  async function submit() {
    const edits = fields.filter((it) => it.isEdited).map(({ name, input }) => [name, input.value ? input.valueAsNumber : -1]);
    if (!edits.length) throw new Error("No size was changed.");
    await change("resize", { pool: id, ...Object.fromEntries(edits) });
  }

  /** @param {Overview} overview */
  async function update({ pool }) {
    setText(state, pool ? facts(capitalized(pool.health), symptoms(pool)) : "This pool is gone.");
    if (!pool) return;
    for (const it of fields) it.follow(pool);
    /** @type {Advice | undefined} */
    const advice = (await call(`advice?${new URLSearchParams({ pool: id })}`)).advice[0];
    const sizes = advice?.suggested;
    setBullets(reasons, advice?.reasons ?? []);
    setText(group, advice?.crowding?.service_group ?? "");
    useAdvice.hidden = !sizes;
    if (!sizes) return;
    setText(useAdvice, `Use the advice: ${sizes.min}, ${sizes.max}, ${sizes.max_queue ?? "no limit"}`);
    useAdvice.onclick = () => fields.forEach((it) => it.edit(sizes));
  }

  const inputs = element("div", { className: "fields" }, ...fields.map((it) => it.root));
  openDialog(id, [state, dialogForm(submit, inputs, submitRow("Resize", useAdvice)), reasons, group], { query: { pool: id }, update });
}
