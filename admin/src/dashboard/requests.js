// The running requests, one by one and by route.

/** @param {Running} request */
function progress({ state, activity, interrupted }) {
  return facts(state === "blocked" && "blocked", interrupted && "Asked to stop; still running", activity);
}

/** @param {Running} opened */
function openRequest({ method, url, request_id, pool, name, upstream }) {
  const state = element("p");
  /** @param {Overview} overview */
  function update({ request }) {
    setText(state, request ? facts(`Running for ${latency(request.age_ms)}`, progress(request)) : "It has ended.");
  }
  const content = [element("pre", {}, `${method} ${url}`), state, element("p", { className: "quiet" }, facts(pool, name, upstream))];
  openDialog(`Request ${request_id}`, content, { query: { request: request_id }, update });
}

/** @type {Table<Running>} */
const requestTable = new Table("requests", {
  key: (request) => request.request_id,
  columns: [
    {
      label: "Request",
      kind: "name",
      sort: "url",
      text: ({ method, url }) => `${method} ${method === "TASK" ? url : url.slice(url.indexOf("/"))}`,
      detail: (request) => facts(progress(request), hasSeveralPools && request.pool),
    },
    { label: "Age", kind: "figure", sort: "-age_ms", text: (it) => latency(it.age_ms), tone: (it) => it.state === "blocked" && "bad" },
  ],
  actions: [
    { label: "Details", run: openRequest },
    { label: "Interrupt", run: ({ method, url, request_id }) => change("interrupt", { request_id }, `Asked ${method} ${url} to stop.`) },
  ],
});

/** @type {Table<RunningGroup>} */
const groupTable = new Table("groups", {
  key: (group) => group.key,
  columns: [
    {
      label: "Route",
      kind: "name",
      sort: "route",
      text: (group) => group.route,
      detail: ({ blocked, oldest_ms, pool }) => facts(blocked && `${blocked} blocked`, `oldest ${latency(oldest_ms)}`, hasSeveralPools && pool),
    },
    countColumn("Running", "count"),
  ],
  actions: [{ label: "Show", run: (group) => showRequestsOf(group.route) }],
});

/** @param {string} owner A pool, an upstream, a route or a URL. */
function showRequestsOf(owner) {
  goTo("requests", owner);
}
