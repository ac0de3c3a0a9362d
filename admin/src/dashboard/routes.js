// The learned routes with their fences, and the upstreams.

/** @type {List<Route>} */
const routeList = new List("routes", {
  key: ({ pool, route }) => `${pool} ${route}`,
  describe: ({ pool, route, fenced, running, queued, refused, usual_ms }) => ({
    badge: fenced ? "fenced" : "open",
    tone: fenced ? "warn" : "good",
    title: route,
    detail: facts(
      `holds ${counted(running, "place")}`,
      queued && `${queued} queued`,
      refused && `${refused} refused`,
      usual_ms !== null && `usually ${duration(usual_ms / 1000)}`,
      pool,
    ),
  }),
});

/** @type {List<Upstream>} */
const upstreamList = new List("upstreams", {
  key: (upstream) => upstream.address,
  describe: ({ address, state, workers, busy, queued }) => ({
    badge: state,
    tone: { up: "good", down: "bad", stalled: "bad" }[state] ?? "warn",
    title: address,
    detail: facts(workers === null ? `${busy} busy` : `${busy} of ${workers} busy`, queued && `${queued} queued`),
  }),
  actions: {
    Drain: ({ address }) => change("drain", { upstream: address, draining: true }, `${address} gets no new clients.`),
    Resume: ({ address }) => change("drain", { upstream: address, draining: false }, `${address} gets new clients.`),
  },
});
