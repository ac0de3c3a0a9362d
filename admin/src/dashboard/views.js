// The views. The address names the one that is shown, and a panel's `data-views` those that it is in.

/** What each view says if it has no rows. */
const EMPTY_VIEWS = {
  now: "",
  routes: "No route has been learned yet.",
  clients: "No client has been seen lately.",
  requests: "Nothing is running.",
  incidents: "There has been no incident.",
  pools: "There is no pool.",
  changes: "Nothing has been changed.",
};

/** @typedef {keyof typeof EMPTY_VIEWS} ViewName */

const VIEW_NAMES = /** @type {ViewName[]} */ (Object.keys(EMPTY_VIEWS));

function currentView() {
  return VIEW_NAMES.find((name) => location.hash === `#/${name}`) ?? "now";
}

/** @param {ViewName} name */
function tabOf(name) {
  return part(`nav [href="#/${name}"]`);
}

function showView() {
  const current = currentView();
  for (const name of VIEW_NAMES) tabOf(name).ariaCurrent = name === current ? "page" : null;
  for (const panel of document.querySelectorAll("[data-views]")) {
    panel.classList.toggle("elsewhere", !panel.matches(`[data-views~=${current}]`));
  }
  setText(part("#nothing"), "");
  scrollTo(0, 0);
}

/**
 * @param {ViewName} name
 * @param {string} filter
 */
function goTo(name, filter) {
  location.hash = `#/${name}`;
  part("#filter").value = filter;
  tabOf(name).focus();
  look("filter", filter);
}

/**
 * Says why a view is empty, and on each tab how many rows the filter finds there.
 * @param {Overview} overview
 */
function showMatches(overview) {
  const filter = view.get("filter");
  const { rules, record, changes, pools, upstreams } = overview;
  const totals = { ...overview, now: { total: 0 }, pools: { total: pools.total + upstreams.total }, changes: { total: rules.total + record.total + changes.total } };
  for (const name of VIEW_NAMES) {
    if (filter && totals[name].total) tabOf(name).dataset["count"] = String(totals[name].total);
    else delete tabOf(name).dataset["count"];
  }
  const hasRows = Array.from(document.querySelectorAll(".list")).some((panel) => !panel.closest("[hidden], .elsewhere"));
  const reason = filter ? `No match for “${filter}” in this view.` : EMPTY_VIEWS[currentView()];
  setText(part("#nothing"), hasRows ? "" : reason);
}
