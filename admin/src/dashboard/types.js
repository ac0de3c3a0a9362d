// What the admin API answers. Times are seconds since the Unix epoch, or RFC 3339 text.

/**
 * @template Item
 * @typedef {{total: number, from: number, size: number, items: Item[]}} Page
 */

/**
 * @typedef {"well" | "queueing" | "refusing" | "fenced" | "failing" | "stuck"} Health
 * @typedef {{min: number, max: number, max_queue: number | null}} Sizes
 * @typedef {{
 *   health: Health, running: number, queued: number, answered: number, failed: number,
 *   refused: number, mean_ms: number | null}} Figures
 * @typedef {Sizes & {
 *   id: string, health: Health, busy: number, blocked: number, replacements: number,
 *   queued: number, restart_recommended: boolean, serves: string, recent: Figures | null,
 *   history?: Record<string, (number | null)[]> | null}} Pool
 * @typedef {{
 *   target: string | null, running: number, per_second: number, failed_per_second: number,
 *   refused_per_second: number, abandoned_per_second: number, mean_ms: number | null}} Traffic
 * @typedef {Traffic & {
 *   pool: string, route: string, is_label: boolean, fenced: boolean, queued: number,
 *   refused: number, usual_ms: number | null}} Route
 * @typedef {Traffic & {client: string, places: number}} Client
 * @typedef {{
 *   id: number, action: string, target: string, at_once: number | null, per_second: number | null,
 *   seconds_left: number | null, matched: number, refused: number}} Rule
 * @typedef {{id: number, at: string, description: string, can_undo: boolean}} Change
 * @typedef {{
 *   address: string, state: string, workers: number | null, busy: number, queued: number}} Upstream
 * @typedef {{
 *   id: number, pool: string, route: string | null, upstream: string | null, kind: Health,
 *   began: string, ended: string | null, seconds: number, sentence: string,
 *   cause: {kind: string, value: string, values: string[], symptom: string},
 *   fenced: boolean, observed: boolean, lost: number,
 *   losses: {refused: number, failed: number, given_up: number, bystanders: number},
 *   peak: {running: number, blocked: number, queued: number},
 *   samples?: {request_id: string, request: string, status: number | null}[],
 *   actions?: {at: string, description: string}[]}} Incident
 * @typedef {{
 *   name: string, pool: string, state: string, request_id: string, method: string, url: string,
 *   activity: string | null, upstream: string | null, age_ms: number, interrupted: boolean}} Running
 * @typedef {{
 *   key: string, pool: string, route: string, count: number, blocked: number,
 *   oldest_ms: number}} RunningGroup
 * @typedef {{
 *   count: number, threads: string[], frames: string[], unavailable: string | null}} Stack
 * @typedef {{
 *   state: "well" | "degraded" | "down" | "idle", served: number, lost: number,
 *   step_seconds: number, history: {served: (number | null)[], lost: (number | null)[]}}} Service
 * @typedef {{
 *   name: string, version: string, ready: boolean, uptime_seconds: number, in_flight: number,
 *   buttons: string[], connections: string[], service: Service, observe: boolean | null,
 *   has_slow_workers: boolean, pool_count: number, upstream_count: number, upstreams_up: number,
 *   rule_count: number, worst: Pool | null, pool: Pool | null, request: Running | null,
 *   open: Page<Incident>, incidents: Page<Incident>, trouble: Page<Pool>, pools: Page<Pool>,
 *   routes: Page<Route>, clients: Page<Client>, upstreams: Page<Upstream>,
 *   groups: Page<RunningGroup>, requests: Page<Running>, rules: Page<Rule>, record: Page<Change>,
 *   changes: Page<string>}} Overview
 * @typedef {{
 *   suggested: Sizes | null, reasons: string[], crowding: {service_group: string} | null}} Advice
 * @typedef {{step: number, steps: {step: number, level: string, pool: string | null}[]}} Explanation
 */

/** @type {Record<string, "good" | "warn" | "bad">} */
const TONES = { well: "good", queueing: "warn", refusing: "bad", fenced: "warn", failing: "bad", stuck: "bad" };
