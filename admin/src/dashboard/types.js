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
 *   incident: Incident | null, history: Record<string, (number | null)[]> | null}} Pool
 * @typedef {{
 *   pool: string, route: string, fenced: boolean, running: number, queued: number,
 *   refused: number, usual_ms: number | null}} Route
 * @typedef {{
 *   address: string, state: string, workers: number | null, busy: number, queued: number}} Upstream
 * @typedef {{
 *   id: number, pool: string, route: string | null, upstream: string | null, kind: Health,
 *   began: string, ended: string | null, seconds: number, lost: number,
 *   peak: {running: number, blocked: number, queued: number},
 *   samples?: {request_id: string, request: string, status: number | null}[],
 *   actions?: {at: string, description: string}[]}} Incident
 * @typedef {{
 *   name: string, pool: string, state: string, request_id: string, method: string, url: string,
 *   activity: string | null, age_ms: number, interrupted: boolean}} Running
 * @typedef {{
 *   key: string, pool: string, route: string, count: number, blocked: number,
 *   oldest_ms: number}} RunningGroup
 * @typedef {{
 *   count: number, threads: string[], frames: string[], unavailable: string | null}} Stack
 * @typedef {{
 *   now: number, name: string, version: string, ready: boolean, uptime_seconds: number,
 *   in_flight: number, buttons: string[], connections: string[], changes: Page<string>,
 *   span_seconds: number, learns_routes: boolean, has_upstreams: boolean, down_upstream: string | null,
 *   has_slow_workers: boolean, takes_stack_traces: boolean,
 *   worst: Pool | null, troubled: number, pool_count: number,
 *   trouble: Page<Pool>, pools: Page<Pool>, routes: Page<Route>, upstreams: Page<Upstream>,
 *   incidents: Page<Incident>, groups: Page<RunningGroup>, requests: Page<Running>}} Overview
 * @typedef {{
 *   suggested: Sizes | null, reasons: string[], crowding: {service_group: string} | null}} Advice
 * @typedef {{step: number, steps: {step: number, level: string, pool: string | null}[]}} Explanation
 */

/** @type {Record<string, "good" | "warn" | "bad">} */
const TONES = { well: "good", queueing: "warn", refusing: "bad", fenced: "warn", failing: "bad", stuck: "bad" };
