// The admin API. The token stays in this tab, and in no cookie.

/**
 * @typedef {{count: number, seconds: number}} Total
 * @typedef {{min: number, max: number, max_queue: number | null}} Sizes
 * @typedef {Sizes & {
 *   id: string, level: string, host: string | null, application: string | null, uris: string[],
 *   idle: number, busy: number, blocked: number, queued: number, restart_recommended: boolean,
 *   answers: Record<string, number>, rejections: Record<string, number>,
 *   queue_wait: Total, service_time: Total}} Pool
 * @typedef {{
 *   name: string, pool: string, state: string, request_id: string, method: string, url: string,
 *   activity: string | null, age_ms: number, kernel_wait: string | null}} Thread
 * @typedef {{
 *   version: string, ready: boolean, uptime_seconds: number, in_flight: number,
 *   connections: {name: string, open: number}[], hosts: {name: string, host_names: string[]}[],
 *   applications: {id: string, context_path: string, host: string | null}[],
 *   changes: string[], draining: {pool: string, seconds: number}[], buttons: string[]}} Status
 * @typedef {{
 *   pool: string, suggested: Sizes | null, reasons: string[],
 *   crowding: {prefix: string, service_group: string} | null}} Advice
 * @typedef {{step: number, steps: {step: number, level: string, pool: string | null}[]}} Explanation
 */

class Unauthorized extends Error {}

/**
 * Gets `route`, or posts `body` to it.
 * @param {string} route
 * @param {object} [body]
 */
async function call(route, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const request = body ? { method: "POST", body: JSON.stringify(body) } : { signal: AbortSignal.timeout(5000) };
  const response = await fetch(`api/${route}`, { headers, ...request });
  const answer = await response.json();
  if (!response.ok) throw new (response.status === 401 ? Unauthorized : Error)(answer.error);
  return answer;
}

let noticeTimer = 0;

/**
 * Makes a change, and tells how it went.
 * @param {string} route
 * @param {object} body
 * @param {string} done
 */
async function change(route, body, done) {
  const failure = await call(route, body).then(() => "", (error) => error.message);
  Object.assign(part("#notice"), { hidden: false, className: failure && "bad", textContent: failure || done });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (part("#notice").hidden = true), 8000);
  return !failure;
}
