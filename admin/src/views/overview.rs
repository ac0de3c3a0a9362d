//! All that the dashboard shows, in one answer. Each list is one page, so its size is bounded.

use std::cmp::Reverse;
use std::time::Duration;

use cofferdam_engine::lifecycle::PoolSnapshot;
use cofferdam_engine::lifecycle::{Engine, Registered, Running, host_name};
use cofferdam_engine::spec::PoolSpec;
use cofferdam_monitor::journal::{Health, History, Journal, Point};
use cofferdam_proxy::UpstreamView;
use cofferdam_telemetry::snapshot;
use serde_json::{Value, json};

use super::incidents::{figures, mean_ms, per_second, service, summary};
use super::threads::slow_thread_id;
use super::{Query, running};
use crate::routes::Api;

const PAGE_SIZE: usize = 20;
const CHART_COLUMNS: u32 = 60;
/// The lengths of time that charts can show, in seconds.
const SPANS: [u32; 3] = [120, 600, 3600];
const MOST_CONNECTIONS: usize = 100;

pub(crate) fn overview(engine: &Engine, api: &Api, query: &Query) -> Value {
    let (running, threads) = (engine.running.load(), engine.threads());
    let (now, uptime) = (api.sampler.now(), api.started.elapsed().as_secs());
    let span = span(query, uptime);
    let (groups, requests) = running::pages(&threads, query);
    let mut routes = super::routes(engine);
    routes.retain(|it| query.matches(&[&it.pool, &it.route]));
    let mut upstreams = super::upstreams(engine);
    let has_upstreams = !upstreams.is_empty();
    let down_upstream = upstreams.iter().find(|it| it.state == "down").map(|it| it.address.clone());
    upstreams.retain(|it| query.matches(&[&it.address]));
    upstreams.sort_by_key(|upstream| upstream.state == "up");

    let own = running.spec.pools().map(|spec| Pool::of(&spec, &running));
    let pools: Vec<_> = own.chain(engine.registered.iter().map(Pool::registered)).collect();
    let mut trouble: Vec<_> = pools.iter().filter(|it| it.health() != Health::Well).collect();
    trouble.sort_by_key(|pool| Reverse(pool.health()));
    let listed: Vec<_> =
        pools.iter().filter(|it| query.matches(&[&it.snapshot.id, &it.serves])).collect();
    let changes = changes(engine);

    let journal = api.sampler.journal();
    let mut incidents: Vec<_> = journal.incidents().collect();
    incidents.retain(|it| query.matches(&[&it.pool, &it.sentence()]));
    incidents.sort_by_key(|incident| incident.ended.is_some());
    let connections = running.spec.connections.iter().take(MOST_CONNECTIONS);
    json!({
        "now": now.as_secs(),
        "name": running.spec.name.as_ref().map_or_else(host_name, |it| format!("{it} on {}", host_name())),
        "version": env!("CARGO_PKG_VERSION"),
        "ready": !engine.shutdown.has_begun(),
        "uptime_seconds": uptime,
        "in_flight": engine.in_flight_anywhere(),
        "buttons": api.settings.buttons.iter().map(|it| it.label.as_str()).collect::<Value>(),
        "connections": connections.map(|it| it.name.as_str()).collect::<Value>(),
        "span_seconds": span,
        "service": service(&journal, now, span),
        "learns_routes": pools.iter().any(|pool| pool.learns_routes),
        "has_upstreams": has_upstreams,
        "down_upstream": down_upstream,
        "has_slow_workers": threads.iter().any(|thread| slow_thread_id(thread).is_some()),
        "takes_stack_traces": engine.settings.stack_traces,
        "pool_count": pools.len(),
        "troubled": trouble.len(),
        "worst": trouble.first().map(|pool| pool.describe(&journal, now, None)),
        "trouble": query.page("trouble", PAGE_SIZE, &trouble, |it| it.describe(&journal, now, None)),
        "pools": query.page("pools", PAGE_SIZE, &listed, |it| it.describe(&journal, now, Some(span))),
        "routes": query.page("routes", PAGE_SIZE, &routes, |route| json!(route)),
        "upstreams": query.page("upstreams", PAGE_SIZE, &upstreams, describe_upstream),
        "incidents": query.page("incidents", PAGE_SIZE, &incidents, |it| summary(it, now)),
        "groups": groups,
        "requests": requests,
        "changes": query.page("changes", PAGE_SIZE, &changes, |change| json!(change)),
    })
}

/// Leaves out its pools, which may be a thousand.
fn describe_upstream(upstream: &UpstreamView) -> Value {
    let UpstreamView { address, state, workers, busy, queued, .. } = upstream;
    json!({ "address": address, "state": state, "workers": workers, "busy": busy, "queued": queued })
}

/// The span that was asked for, or else the shortest that goes back to the server's start.
fn span(query: &Query, uptime: u64) -> u32 {
    let wanted = query.get("span").and_then(|span| span.parse().ok()).unwrap_or(uptime);
    SPANS.into_iter().find(|span| u64::from(*span) >= wanted).unwrap_or(SPANS[2])
}

/// The pools that still drain, and then the admin's changes, newest first.
fn changes(engine: &Engine) -> Vec<String> {
    let mut lines = Vec::new();
    for old in engine.retirement.draining() {
        let state = if old.overdue { "has outlived the grace period" } else { "is draining" };
        lines.extend(old.bulkheads.iter().map(|it| format!("the old {} {state}", it.id())));
    }
    lines.extend(engine.changes.lock().iter().rev().cloned());
    lines
}

struct Pool {
    snapshot: PoolSnapshot,
    /// Says which requests it takes.
    serves: String,
    learns_routes: bool,
}

impl Pool {
    fn of(spec: &PoolSpec<'_>, running: &Running) -> Self {
        let snapshot = snapshot(&running.bulkheads[&spec.id]);
        Self { snapshot, serves: Self::serves(spec), learns_routes: spec.workers.auto_fence }
    }

    fn registered(pool: &Registered) -> Self {
        let serves = format!("a {} of the program", pool.level);
        Self { snapshot: pool.snapshot(), serves, learns_routes: pool.is_layer() }
    }

    fn health(&self) -> Health {
        self.snapshot.health
    }

    fn serves(spec: &PoolSpec<'_>) -> String {
        match (spec.application, spec.host, spec.uris) {
            (Some(application), _, []) => format!("the rest of {application}"),
            (Some(_), _, [uri]) => format!("serves {uri}"),
            (Some(_), _, [uri, others @ ..]) => format!("serves {uri} and {} more", others.len()),
            (None, Some(host), _) => format!("the rest of host {host}"),
            (None, None, _) => "what no other pool takes".into(),
        }
    }

    /// With a `span`, it has the series for the charts.
    fn describe(&self, journal: &Journal, now: Duration, span: Option<u32>) -> Value {
        let history = journal.history(&self.snapshot.id);
        let open =
            journal.incidents().filter(|it| it.ended.is_none() && it.pool == self.snapshot.id);
        let mut answer = json!(self.snapshot);
        answer["serves"] = self.serves.as_str().into();
        answer["recent"] = history.and_then(History::latest).as_ref().map(figures).into();
        answer["incident"] = open.max_by_key(|it| it.kind()).map(|it| summary(it, now)).into();
        answer["history"] = history.zip(span).map(|(it, span)| charts(it, now, span)).into();
        answer
    }
}

fn charts(history: &History, now: Duration, span: u32) -> Value {
    let columns = history.columns(now, span / CHART_COLUMNS, CHART_COLUMNS);
    let series = |figure: fn(&Point) -> Value| -> Value {
        columns.iter().map(|column| column.as_ref().map(figure)).collect()
    };
    json!({
        "running": series(|it| it.running.into()),
        "queued": series(|it| it.queued.into()),
        "answered": series(|it| per_second(it, it.answered).into()),
        "lost": series(|it| per_second(it, it.failed.saturating_add(it.refused)).into()),
        "mean_ms": series(|it| mean_ms(it).into()),
    })
}
