// The routes and the clients, with what became of their requests.

/** @type {Column<Traffic>[]} */
const TRAFFIC_COLUMNS = [
  countColumn("Requests", "per_second", { format: perSecond }),
  countColumn("Failed", "failed_per_second", { format: perSecond, tone: "bad" }),
  countColumn("Refused", "refused_per_second", { format: perSecond, tone: "bad" }),
  countColumn("Given up", "abandoned_per_second", { format: perSecond, tone: "bad" }),
  countColumn("Mean time", "mean_ms", { format: latency }),
  countColumn("Running", "running"),
];

/** @type {Action<Traffic>} */
const ADD_RULE = { label: ({ target }) => (target ? "Rule…" : ""), run: ({ target }) => openRuleForm(target ?? "") };

/** Routes name their pools only if the server has several. */
let hasSeveralPools = false;

/** @type {Table<Route>} */
const routeTable = new Table("routes", {
  key: ({ pool, route }) => `${route} in ${pool}`,
  columns: [
    {
      label: "Route",
      kind: "name",
      sort: "route",
      text: (it) => it.route,
      detail: ({ pool, queued, fenced, refused, usual_ms }) =>
        facts(hasSeveralPools && pool, queued && `${queued} queued`, fenced && refused && `${refused} refused`, fenced && usual_ms && `usually ${latency(usual_ms)}`),
    },
    { label: "Fence", kind: "state", sort: "-fenced", text: (it) => (it.fenced ? "fenced" : ""), tone: () => "warn" },
    ...TRAFFIC_COLUMNS,
  ],
  actions: [ADD_RULE],
});

/** @type {Table<Client>} */
const clientTable = new Table("clients", {
  key: (it) => it.client,
  columns: [
    { label: "Client", kind: "name", sort: "client", text: (it) => it.client },
    countColumn("Workers", "places", { format: (places) => places.toFixed(places < 1 ? 2 : 1) }),
    ...TRAFFIC_COLUMNS,
  ],
  actions: [ADD_RULE],
});
