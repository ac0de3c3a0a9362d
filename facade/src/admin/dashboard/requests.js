// The requests that an operator may want to interrupt. The server lists the blocked ones first.

const SLOW_MS = 1000;
const SHOWN_SLOW = 3;
const SHOWN_BLOCKED = 20;

/** @param {Thread[]} threads */
function showRequests(threads) {
  const blocked = threads.filter((it) => it.state === "blocked");
  const slow = threads.filter((it) => it.state === "busy" && it.age_ms >= SLOW_MS);
  const shown = [...blocked.slice(0, SHOWN_BLOCKED), ...slow.slice(0, SHOWN_SLOW)];
  const body = part("#requests tbody");

  part("#request-count").textContent = shown.length ? `${blocked.length} blocked, and ${slow.length} more over a second` : "None.";
  redraw(body, shown.map((it) => [it.request_id, it.state]), () => shown.map(requestRow));
  for (const [index, thread] of shown.entries()) {
    const cells = body.children[index]?.children;
    cells?.[1]?.replaceChildren(duration(thread.age_ms / 1000));
    cells?.[2]?.lastChild?.replaceWith(quiet([thread.pool, thread.activity, thread.kernel_wait].filter(Boolean).join(" · ")));
  }
}

/** @param {Thread} thread */
function requestRow({ state, method, url, request_id }) {
  const interrupt = () => change("interrupt", { request_id }, `Interrupted ${method} ${url}.`);
  const cells = [
    [element("span", { className: `badge ${state === "blocked" ? "bad" : "warn"}` }, state)],
    [],
    [element("code", { title: `Request ${request_id}` }, `${method} ${url}`), element("br"), quiet("")],
    [element("button", { onclick: interrupt }, "Interrupt")],
  ];
  return element("tr", {}, ...cells.map((content) => element("td", {}, ...content)));
}
