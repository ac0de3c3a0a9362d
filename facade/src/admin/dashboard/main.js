// Takes the token, and then asks the server once a second.

/** @param {boolean} isOpen */
function showLogin(isOpen) {
  part("#login").hidden = !isOpen;
  part("main").hidden = isOpen;
}

async function refresh() {
  if (!sessionStorage.getItem("token")) return showLogin(true);
  try {
    const [status, { pools }, { threads }, { advice }] = await Promise.all(["status", "pools", "threads", "advice"].map((route) => call(route)));
    showLogin(false);
    showStatus(status);
    showRequests(threads);
    showPools(pools, status);
    showAdvice(advice);
  } catch (error) {
    if (error instanceof Unauthorized) sessionStorage.removeItem("token");
    showState(error instanceof Unauthorized ? error.message : "the server does not answer", false);
  }
}

async function keepRefreshing() {
  await refresh();
  setTimeout(keepRefreshing, 1000);
}

/** A fragment reaches no server and no log, and this takes it out of the address bar. */
function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.setItem("token", location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

part("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", part("#token").value);
});
part("#explain").addEventListener("submit", explain);
addEventListener("hashchange", takeTokenFromAddress);
takeTokenFromAddress();
keepRefreshing();
