// The pools: those in trouble, and then all of them with their history.

/** @param {Pool} pool */
function usage({ busy, blocked, max, replacements }) {
  const running = busy + blocked;
  if (running <= max) return `${running} of ${max} busy`;
  return `${running} busy: ${max} + ${running - max} ${replacements ? "in place of blocked ones" : "from before a resize"}`;
}

/** @param {Pool} pool */
function symptoms(pool) {
  const { health, blocked, queued, recent, restart_recommended } = pool;
  return facts(
    restart_recommended && "restart recommended",
    blocked && `${blocked} blocked`,
    health === "stuck" && !blocked && "full, and nothing finishes",
    recent?.failed && `${perSecond(recent.failed)} fail`,
    recent?.refused && `${perSecond(recent.refused)} refused`,
    usage(pool),
    queued && `${queued} queued`,
  );
}

/** @type {Column<Pool>} */
const HEALTH_COLUMN = { label: "Health", kind: "state", sort: "-severity", text: (pool) => pool.health, tone: (pool) => TONES[pool.health] };

/** @type {Action<Pool>} */
const RESIZE = { label: "Resize…", run: (pool) => openPool(pool.id) };

/** @type {Table<Pool>} */
const troubleTable = new Table("trouble", {
  key: (pool) => pool.id,
  columns: [{ label: "Pool", kind: "name", sort: "id", text: (pool) => pool.id, detail: symptoms }, HEALTH_COLUMN],
  actions: [{ label: "Requests", run: (pool) => showRequestsOf(pool.id) }, RESIZE],
});

/**
 * @param {Pool} pool
 * @param {string} name
 */
function series({ history }, name) {
  return history?.[name] ?? [];
}

/** @param {Pool} pool */
function answerBars(pool) {
  return { values: series(pool, "served"), losses: series(pool, "lost"), top: 1 };
}

/** @type {Table<Pool>} */
const poolTable = new Table("pools", {
  key: (pool) => pool.id,
  columns: [
    { label: "Pool", kind: "name", sort: "id", text: (pool) => pool.id, detail: (pool) => facts(pool.health !== "well" && symptoms(pool), pool.serves) },
    HEALTH_COLUMN,
    {
      label: "Busy",
      kind: "chart",
      sort: "-running",
      bars: (pool) => ({ values: series(pool, "running"), top: pool.max }),
      detail: ({ busy, blocked, max }) => `${busy + blocked} of ${max} busy`,
    },
    {
      label: "Queue",
      kind: "chart",
      sort: "-queued",
      bars: (pool) => ({ values: series(pool, "queued"), top: pool.max_queue || 1 }),
      detail: ({ queued }) => `${queued} queued`,
    },
    { label: "Answers", kind: "chart", sort: "-recent/answered", bars: answerBars, detail: ({ recent }) => `${perSecond(recent?.answered ?? 0)} answered` },
    {
      label: "Mean time",
      kind: "chart",
      sort: "-recent/mean_ms",
      bars: (pool) => ({ values: series(pool, "mean_ms"), top: 100 }),
      detail: ({ recent }) => (recent?.answered ? `${latency(recent.mean_ms)} mean` : "no answers"),
    },
  ],
  actions: [RESIZE],
});
