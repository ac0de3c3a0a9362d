// Incidents: the open ones with what can be done about them, all of them, and one in full.

/** Causes that no rule can name. */
const UNNAMEABLE = /^(\*|operation |paths with |new clients|one client |some |a rare route)| and routes beside it$/;

/**
 * The target of a rule against an incident's cause, or nothing.
 * @param {Incident} incident
 */
function targetOf({ cause }) {
  return ["routes", "upstream", "pool"].includes(cause.kind) || UNNAMEABLE.test(cause.value) ? "" : cause.value;
}

/** @param {Incident} incident */
function fenceWords({ fenced, observed, ended }) {
  if (!fenced || observed) return "";
  return ended ? "a fence held it back" : "a fence is holding it back";
}

/** @param {Incident} incident */
function protection(incident) {
  return facts(fenceWords(incident), hasSeveralPools && incident.pool);
}

/** @param {Incident} incident */
function particulars(incident) {
  const { began, ended, seconds, pool, cause, lost, losses, peak } = incident;
  const kinds = facts(losses.refused && `${losses.refused} refused`, losses.failed && `${losses.failed} failed`, losses.given_up && `${losses.given_up} given up`);
  return [
    ended ? `From ${clock(began)} to ${clock(ended)} (${duration(seconds)})` : `Since ${clock(began)} (${duration(seconds)})`,
    ...(cause.values.length > 1 ? cause.values : []),
    capitalized(protection(incident)),
    lost ? `Lost: ${kinds}` : "",
    losses.bystanders ? `${losses.bystanders} of those had nothing to do with the cause` : "",
    `At its peak in ${pool}: ${peak.running} running, ${peak.blocked} blocked, ${peak.queued} queued`,
  ].filter(Boolean);
}

/** @param {Incident} summary */
function openIncident(summary) {
  const [sentence, figures, requests, done] = [element("p"), element("ul"), element("ul"), element("ul")];
  const [requestsTitle, doneTitle] = [element("h3", {}, "Some of its requests"), element("h3", {}, "What was done")];

  /** @param {Incident} incident */
  function show(incident) {
    const { samples = [], actions = [] } = incident;
    setSentence(sentence, incident.sentence);
    setBullets(figures, particulars(incident));
    setBullets(requests, samples.map((it) => `${it.request}: ${it.status ?? "was running"} (request ${it.request_id})`));
    setBullets(done, actions.map((it) => `${clock(it.at)}: ${it.description}`));
    requestsTitle.hidden = requests.hidden = !samples.length;
    doneTitle.hidden = done.hidden = !actions.length;
  }

  show(summary);
  const update = async () => show((await call(`incidents?id=${summary.id}`)).incidents[0]);
  openDialog(`Incident ${summary.id}`, [sentence, figures, requestsTitle, requests, doneTitle, done], { update });
}

/**
 * @param {string} action
 * @param {(incident: Incident) => boolean} applies
 * @returns {Action<Incident>}
 */
function ruleAction(action, applies = () => true) {
  return { label: (it) => (targetOf(it) && applies(it) ? `${capitalized(action)}…` : ""), run: (it) => openRuleForm(targetOf(it), action) };
}

/** @param {Incident} incident */
function searchWords({ cause, route, upstream, pool }) {
  return cause.kind === "url" ? cause.value : (route ?? upstream ?? pool);
}

/** @type {Table<Incident>} */
const openIncidentTable = new Table("open", {
  key: (incident) => String(incident.id),
  columns: [
    { label: "Incident", kind: "words", text: (it) => it.sentence, detail: (it) => facts(`For ${duration(it.seconds)}`, protection(it)), tone: (it) => TONES[it.kind] },
  ],
  actions: [
    ruleAction("block"),
    ruleAction("limit"),
    ruleAction("exempt", (it) => it.fenced),
    { label: (it) => (it.cause.kind === "upstream" ? "Drain" : ""), run: (it) => drain(it.cause.value) },
    { label: (it) => (it.cause.kind === "pool" ? "Resize…" : ""), run: (it) => openPool(it.pool) },
    { label: (it) => (it.cause.symptom === "overload" ? "Prefer…" : ""), run: () => openRuleForm("", "prefer") },
    { label: (it) => (it.cause.symptom === "overload" ? "Clients" : ""), run: () => goTo("clients", "") },
    { label: (it) => (it.cause.kind === "routes" ? "Routes" : ""), run: () => goTo("routes", "") },
    { label: (it) => (it.cause.symptom === "hang" ? "Requests" : ""), run: (it) => showRequestsOf(searchWords(it)) },
    { label: "Details", run: openIncident },
  ],
});

/** @type {Table<Incident>} */
const incidentTable = new Table("incidents", {
  key: (incident) => String(incident.id),
  columns: [
    { label: "Cause", kind: "words", sort: "cause/value", text: (it) => it.sentence, detail: (it) => capitalized(protection(it)) },
    { label: "State", kind: "state", text: (it) => (it.ended ? "over" : "open"), tone: (it) => !it.ended && TONES[it.kind] },
    { label: "Began", kind: "time", sort: "-began", text: (it) => clock(it.began) },
    countColumn("Lasted", "seconds", { format: duration }),
    countColumn("Lost", "lost"),
  ],
  actions: [{ label: "Details", run: openIncident }],
});
