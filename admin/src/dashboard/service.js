// The top of the first screen: whether users are being served, in words and in a chart.

const trafficChart = new Chart(0.78);
part("#traffic figcaption").after(trafficChart.root);

/** @type {Service | undefined} */
let shownService;
/** Where the pointer is on the chart, from 0 to 1. */
let pointedAt = NaN;

/**
 * @param {Overview} overview
 * @returns {[words: string, tone: string]}
 */
function verdict({ service: { state, served, lost }, ready, open, rule_count, upstream_count, upstreams_up }) {
  if (!ready) return ["The server is shutting down", "warn"];
  if (state === "down") return ["Users are not being served", "bad"];
  if (upstream_count && !upstreams_up) return ["No upstream takes new clients", "bad"];
  if (lost > served) return ["Most requests are being lost", "bad"];
  if (lost && state === "degraded") return ["Some requests are being lost", "warn"];
  if (open.total) return [served ? "Users are served, with trouble" : "Requests are in trouble", "warn"];
  // What a rule refuses counts as neither served nor lost.
  if (state === "idle" && rule_count) return ["No requests are being served", "warn"];
  return state === "idle" ? ["No requests are arriving", "good"] : ["Users are being served", "good"];
}

/** @param {Overview} overview */
function remarks({ name, open, worst, rule_count, upstream_count, upstreams_up }) {
  return facts(
    name,
    open.total ? counted(open.total, "open incident") : "no open incident",
    !open.total && worst && `${worst.id} is ${worst.health}`,
    upstreams_up < upstream_count && `${upstreams_up} of ${counted(upstream_count, "upstream")} up`,
    rule_count && `${counted(rule_count, "rule")} in force`,
  );
}

/**
 * The least of 1, 1.5, 2, 3 and so on, times a power of ten, that is not below `value`.
 * @param {number} value
 */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return unit * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((it) => it * unit >= value) ?? 10);
}

/** @param {Overview} overview */
function showService(overview) {
  const { served, lost, history, step_seconds } = (shownService = overview.service);
  const [words, tone] = verdict(overview);
  setText(part("#verdict"), words);
  part("#verdict").className = tone;
  setText(part("#remarks"), remarks(overview));
  setText(part("#served"), perSecond(served));
  setText(part("#lost"), perSecond(lost));
  setText(part("#in-flight"), String(overview.in_flight));

  const top = roundedUp(tallest(history.served, history.lost));
  trafficChart.show({ values: history.served, losses: history.lost, top });
  setText(part("#scale"), perSecond(top));
  setText(part("#chart-start"), `${duration(step_seconds * history.served.length)} ago`);
  showReading();
}

function showReading() {
  if (!shownService) return;
  const { history, step_seconds } = shownService;
  const column = Math.floor(pointedAt * history.served.length);
  const [served, lost] = [history.served[column], history.lost[column]];
  const age = duration((history.served.length - column) * step_seconds);
  setText(part("#reading"), typeof served === "number" ? `${age} ago: ${perSecond(served)} served, ${perSecond(lost ?? 0)} lost` : "");
}

/** @param {PointerEvent} event */
function pointAtChart({ type, clientX }) {
  const { left, width } = trafficChart.root.getBoundingClientRect();
  pointedAt = type === "pointerleave" ? NaN : (clientX - left) / width;
  showReading();
}

trafficChart.root.addEventListener("pointermove", pointAtChart);
trafficChart.root.addEventListener("pointerleave", pointAtChart);
