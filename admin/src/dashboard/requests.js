// The running requests: a list of their routes, and a list of the requests themselves.

/** @type {List<RunningGroup>} */
const groupList = new List("groups", {
  key: (group) => group.key,
  describe: ({ pool, route, count, blocked, oldest_ms }) => ({
    badge: `${count} running`,
    tone: blocked ? "bad" : "",
    title: route,
    detail: facts(blocked && `${blocked} blocked`, `oldest ${duration(oldest_ms / 1000)}`, pool),
  }),
  actions: { Show: (group) => showRequestsOf(group.key) },
});

/** @type {List<Running>} */
const requestList = new List("requests", {
  key: (request) => request.request_id,
  describe: ({ state, method, url, pool, activity, age_ms, interrupted }) => ({
    badge: state,
    tone: state === "blocked" ? "bad" : "",
    title: `${method} ${method === "TASK" ? url : url.slice(url.indexOf("/"))}`,
    detail: facts(interrupted && "Asked to stop; still running", duration(age_ms / 1000), activity, pool),
  }),
  actions: {
    Details: ({ method, url, request_id, pool, name, activity }) =>
      openDialog(`Request ${request_id}`, bullets([`${method} ${url}`, facts(pool, name, activity)])),
    Interrupt: ({ method, url, request_id }) => change("interrupt", { request_id }, `Asked ${method} ${url} to stop.`),
  },
});

/** @param {string} owner A pool's id, a group's key, or nothing for all requests. */
function showRequestsOf(owner) {
  setText(part("#requests h2"), owner ? `Requests of ${owner}` : "Running requests");
  part("#all-requests").hidden = !owner;
  part("#requests h2").focus();
  part("#requests").scrollIntoView({ block: "nearest" });
  look("requests_of", owner);
}

part("#all-requests").addEventListener("click", () => showRequestsOf(""));
