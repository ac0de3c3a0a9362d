// The timeline of incidents, newest first.

/** The stretch of time that the bars are drawn on, in seconds. */
const timeline = { end: 0, length: 1 };

/** @param {Incident} incident */
function course({ began, ended, seconds, lost }) {
  const when = ended ? `${clock(began)} to ${clock(ended)}` : `since ${clock(began)}`;
  return facts(`${when} (${duration(seconds)})`, `cost ${counted(lost, "request")}`);
}

function timelineBar() {
  const bar = element("span");
  /** @param {Incident} incident */
  function update({ began, seconds, kind }) {
    const start = 1 - (timeline.end - Date.parse(began) / 1000) / timeline.length;
    const end = start + seconds / timeline.length;
    bar.className = TONES[kind] ?? "";
    bar.hidden = end < 0;
    bar.style.right = `${100 * Math.max(0, 1 - end)}%`;
    bar.style.width = `${100 * (Math.min(1, end) - Math.max(0, start))}%`;
  }
  return { root: element("div", { className: "timeline" }, bar), update };
}

/** @param {Incident} summary */
async function openIncident({ id }) {
  /** @type {Incident} */
  const incident = (await call(`incidents?id=${id}`)).incidents[0];
  const { kind, pool, route, upstream, peak, samples = [], actions = [] } = incident;
  const worst = `At its peak: ${peak.running} running, ${peak.blocked} blocked, ${peak.queued} queued`;
  const requests = samples.map((it) => `${it.request}: ${it.status ?? "was running"} (request ${it.request_id})`);
  const done = actions.map((it) => `${clock(it.at)} ${it.description}`);
  openDialog(
    `Incident ${id}: ${kind}`,
    bullets([facts(pool, route, upstream), course(incident), worst]),
    element("h3", {}, "Some of its requests"),
    bullets(requests.length ? requests : ["None was seen."]),
    element("h3", {}, "What the admin did"),
    bullets(done.length ? done : ["Nothing."]),
  );
}

/** @type {List<Incident>} */
const incidentList = new List("incidents", {
  key: (incident) => String(incident.id),
  describe: (incident) => ({
    badge: incident.ended ? `was ${incident.kind}` : incident.kind,
    tone: incident.ended ? "" : TONES[incident.kind],
    title: facts(incident.pool, incident.route, incident.upstream),
    detail: course(incident),
  }),
  graphic: timelineBar,
  actions: { Details: openIncident },
});
