// Takes the token, and then asks the server for an overview once a second.

/** @type {List<string>} */
const changeList = new List("changes", { key: String, describe: (title) => ({ badge: "", title, detail: "" }) });

/** @param {Overview} overview */
function showOverview(overview) {
  showHeader(overview);
  Object.assign(timeline, { end: overview.now, length: overview.span_seconds });
  for (const label of document.querySelectorAll(".span")) setText(label, `the last ${duration(overview.span_seconds)}`);
  part("#routes").hidden = part("#upstreams").hidden = !overview.learns_routes && !overview.has_upstreams;
  troubleList.show(overview.trouble);
  routeList.show(overview.routes);
  upstreamList.show(overview.upstreams);
  incidentList.show(overview.incidents);
  groupList.show(overview.groups);
  requestList.show(overview.requests);
  poolList.show(overview.pools);
  changeList.show(overview.changes);
  showConnections(overview.connections);
  part("#explain").closest("section")?.toggleAttribute("hidden", !overview.connections.length);
  stackList.root.dataset["empty"] = overview.takes_stack_traces ? "No worker is blocked or slow. A proxied request has no worker." : "Stack traces are off.";
  refreshStacks(overview.has_slow_workers);
}

/** @param {boolean} isOpen */
function showLogin(isOpen) {
  part("#login").hidden = !isOpen;
  part("main").hidden = isOpen;
}

let refreshes = 0;
let refreshTimer = 0;

/** Refreshes now, and goes on doing so. The answer to an earlier call is ignored. */
async function refresh() {
  clearTimeout(refreshTimer);
  if (!sessionStorage.getItem("token")) return showLogin(true);
  const number = ++refreshes;
  const answer = await call(`overview?${view}`).catch((error) => error);
  if (number !== refreshes) return;
  refreshTimer = setTimeout(refresh, 1000);
  if (answer instanceof Unauthorized) {
    sessionStorage.removeItem("token");
    showSilence(answer.message);
  } else if (answer instanceof Error) {
    showSilence("the server does not answer");
  } else {
    showLogin(false);
    showOverview(answer);
  }
}

/** @param {string} token */
function useToken(token) {
  sessionStorage.setItem("token", token.trim());
  refresh();
}

/** A fragment reaches no server and no log, and this takes it out of the address bar. */
function takeTokenFromAddress() {
  const token = location.hash.match(/^#token=(.*?)(%20)*$/)?.[1];
  if (token === undefined) return refresh();
  history.replaceState(null, "", location.pathname);
  useToken(token);
}

part("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(part("#token").value);
});
part("#filter").addEventListener("input", () => look("filter", part("#filter").value.trim()));
part("#span").addEventListener("change", () => look("span", part("#span").value));
// A browser slows the timers of a tab in the background.
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", takeTokenFromAddress);
takeTokenFromAddress();
