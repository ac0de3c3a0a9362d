// The pools, nested as connections, hosts, applications and service groups are.

/** @param {Record<string, number>} counts */
const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/**
 * The mean of what was added to a total.
 * @param {Total} now
 * @param {Total} before
 */
const mean = (now, before) => Math.max(0, now.seconds - before.seconds) / Math.max(1, now.count - before.count);

class PoolRow {
  health = element("span");
  rates = quiet("");
  bars = /** @type {const} */ (["blocked", "busy", "idle"]).map((state) => ({ state, bar: element("span", { className: state }) }));
  use = new Chart("use");
  queue = new Chart("queue");
  latency = new Chart("latency");
  fields = /** @type {const} */ (["min", "max", "max_queue"]).map((name) => ({
    name,
    input: element("input", { name, type: "number", min: "0", required: name !== "max_queue" }),
  }));
  form = document.createElement("form");
  sampledAt = 0;

  /** @param {Pool} pool */
  constructor(pool) {
    this.last = pool;
    const labels = this.fields.map(({ name, input }) => element("label", {}, `${name.replace("_", "-")} `, input));
    this.form.hidden = true;
    this.form.append(...labels, element("button", {}, "Apply"));
    this.form.addEventListener("submit", (event) => this.resize(event));
    const workers = element("div", { className: "workers" }, ...this.bars.map(({ bar }) => bar));
    const title = element("div", {}, element("strong", {}, pool.id), this.health, workers, this.rates);
    const button = element("button", { onclick: () => this.toggleForm() }, "Resize");
    this.root = element("div", { className: "pool" }, title, this.use.root, this.queue.root, this.latency.root, button, this.form);
    this.root.dataset["pool"] = pool.id;
  }

  /** @param {Pool} pool */
  update(pool) {
    const [before, now] = [this.last, performance.now()];
    const rate = (/** @type {"answers" | "rejections"} */ name) =>
      Math.round((1000 * Math.max(0, total(pool[name]) - total(before[name]))) / (now - this.sampledAt));
    const refused = rate("rejections");
    const working = pool.busy + pool.blocked;
    const latency = mean(pool.queue_wait, before.queue_wait) + mean(pool.service_time, before.service_time);

    this.rates.textContent = `${rate("answers")} answers/s${refused ? `, ${refused} refused` : ""}`;
    for (const { state, bar } of this.bars) bar.style.width = `${(100 * pool[state]) / Math.max(pool.max, working + pool.idle)}%`;
    this.use.add(working, pool.max, `${working} of ${pool.max} busy`);
    this.queue.add(pool.queued, pool.max_queue || 1, `${pool.queued}${pool.max_queue === null ? "" : ` of ${pool.max_queue}`} queued`);
    this.latency.add(latency, 0.1, latency ? `${duration(latency)} mean` : "none finished");
    const [textContent, className] = PoolRow.health(pool, refused);
    Object.assign(this.health, { textContent, className: `badge ${className}` });
    [this.last, this.sampledAt] = [pool, now];
  }

  /**
   * @param {Pool} pool
   * @param {number} refused
   */
  static health(pool, refused) {
    if (pool.restart_recommended) return ["restart recommended", "bad"];
    if (pool.blocked) return [`${pool.blocked} blocked`, "bad"];
    if (refused) return ["refusing", "bad"];
    return pool.queued ? ["queueing", "warn"] : ["well", ""];
  }

  toggleForm() {
    for (const { name, input } of this.fields) input.value = String(this.last[name] ?? "");
    this.form.hidden = !this.form.hidden;
  }

  /** @param {Event} event */
  async resize(event) {
    event.preventDefault();
    const given = this.fields.filter(({ input }) => input.value).map(({ name, input }) => [name, input.valueAsNumber]);
    const pool = this.last.id;
    this.form.hidden = await change("resize", { pool, ...Object.fromEntries(given) }, `Resized ${pool}.`);
  }
}

/** @type {Map<string, PoolRow>} */
let poolRows = new Map();

/**
 * @param {Pool[]} pools
 * @param {Status} status
 */
function showPools(pools, status) {
  const rows = pools.map((pool) => ({ pool, row: poolRows.get(pool.id) ?? new PoolRow(pool) }));
  poolRows = new Map(rows.map(({ pool, row }) => [pool.id, row]));
  for (const { pool, row } of rows) row.update(pool);

  const level = (/** @type {string} */ title, /** @type {Node[]} */ inside) =>
    element("div", { className: "level" }, element("h3", {}, title), ...inside);
  const rowsOn = (/** @type {string} */ name, /** @type {string | null} */ owner) =>
    rows.filter(({ pool }) => pool.level === name && (pool.application ?? pool.host) === owner);
  const roots = (/** @type {typeof rows} */ some) => some.map(({ row }) => row.root);
  const application = (/** @type {Status["applications"][0]} */ { id, context_path }) =>
    level(`Application ${id} at ${context_path}`, [
      ...roots(rowsOn("base", id)),
      ...rowsOn("service-group", id).map(({ pool, row }) => level(`Service group for ${pool.uris.join(", ")}`, [row.root])),
    ]);
  const applicationsOn = (/** @type {string | null} */ host) => status.applications.filter((it) => it.host === host).map(application);

  const shape = [pools.map((it) => [it.id, it.uris]), status.hosts, status.applications.map((it) => [it.id, it.context_path, it.host])];
  redraw(part("#pools"), shape, () => [
    element("h3", {}, "Connections"),
    ...roots(rowsOn("connection", null)),
    level("Default host", applicationsOn(null)),
    ...status.hosts.map(({ name, host_names }) =>
      level(`Virtual host ${name}: ${host_names.join(", ")}`, [...roots(rowsOn("host", name)), ...applicationsOn(name)]),
    ),
  ]);
}
