// Takes the token, and then asks the server for an overview once a second.

/** @param {Overview} overview */
function showOverview(overview) {
  hasSeveralPools = overview.pool_count > 1;
  showHeader(overview);
  showService(overview);
  showObserving(overview.observe);
  showConnections(overview.connections);
  openIncidentTable.show(overview.open);
  ruleTable.show(overview.rules);
  routeTable.show(overview.routes);
  clientTable.show(overview.clients);
  incidentTable.show(overview.incidents);
  troubleTable.show(overview.trouble);
  poolTable.show(overview.pools);
  upstreamTable.show(overview.upstreams);
  recordTable.show(overview.record);
  changeTable.show(overview.changes);
  requestTable.show(overview.requests);
  groupTable.show(overview.groups);
  refreshStacks(overview.has_slow_workers && currentView() === "requests");
  showMatches(overview);
  updateDialog(overview);
}

/** @param {boolean} isOpen */
function showLogin(isOpen) {
  part("#login").hidden = !isOpen;
  part("main").hidden = part("nav").hidden = isOpen;
}

let refreshes = 0;
let refreshTimer = 0;

/** Refreshes now, and goes on doing so. The answer to an earlier call is ignored. */
async function refresh() {
  clearTimeout(refreshTimer);
  if (!sessionStorage.getItem("token")) return showLogin(true);
  const number = ++refreshes;
  const answer = await call(`overview?${view}&${dialogQuery()}`).catch((error) => error);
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

/** The fragment is a view or the token. It reaches no server and no log, and the token leaves the address bar. */
function followAddress() {
  showView();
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
addEventListener("hashchange", followAddress);
followAddress();
