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

/** @type {List<Pool>} */
const troubleList = new List("trouble", {
  key: (pool) => pool.id,
  describe(pool) {
    const { id, health, incident } = pool;
    const since = incident && `since ${clock(incident.began)} (${duration(incident.seconds)})`;
    const title = facts(id, incident?.route, incident?.upstream);
    return { badge: health, tone: TONES[health], title, detail: facts(since, symptoms(pool)) };
  },
  actions: { Requests: (pool) => showRequestsOf(pool.id), Advice: openPool },
});

function poolCharts() {
  const [use, queue, rate, time] = [new Chart("use"), new Chart("queue"), new Chart("rate"), new Chart("time")];
  /** @param {Pool} pool */
  function update({ history, recent, max, max_queue, queued, busy, blocked }) {
    const series = (/** @type {string[]} */ ...names) => names.map((name) => history?.[name] ?? []);
    use.show(series("running"), max, `${busy + blocked} busy`);
    queue.show(series("queued"), max_queue || 1, `${queued}${max_queue === null ? "" : ` of ${max_queue}`} queued`);
    rate.show(series("answered", "lost"), 1, `${perSecond(recent?.answered ?? 0)} answered`);
    time.show(series("mean_ms"), 100, recent?.answered ? `${duration(Number(recent.mean_ms) / 1000)} mean` : "no answers");
  }
  return { root: element("div", { className: "charts" }, use.root, queue.root, rate.root, time.root), update };
}

/** @type {List<Pool>} */
const poolList = new List("pools", {
  key: (pool) => pool.id,
  describe: (pool) => ({ badge: pool.health, tone: TONES[pool.health], title: pool.id, detail: facts(symptoms(pool), pool.serves) }),
  graphic: poolCharts,
  actions: { Resize: openPool },
});
