//! All that the dashboard shows, in one answer. Each list is one page, so its size is bounded.

use std::cmp::Reverse;
use std::time::Duration;

use cofferdam_engine::lifecycle::PoolSnapshot;
use cofferdam_engine::lifecycle::{Engine, Registered, Running, host_name};
use cofferdam_engine::spec::PoolSpec;
use cofferdam_monitor::journal::{Health, History, Incident, Journal, Point};
use cofferdam_proxy::UpstreamView;
use cofferdam_telemetry::snapshot;
use serde_json::{Value, json};

use super::incidents::{figures, mean_ms, per_second, service, summary};
use super::{Query, running};
use crate::routes::Api;

const PAGE_SIZE: usize = 20;
const OPEN_INCIDENTS_IN_A_PAGE: usize = 5;
const CHART_COLUMNS: u32 = 60;
/// The lengths of time that charts can show, in seconds.
const SPANS: [u32; 3] = [120, 600, 3600];
const MOST_CONNECTIONS: usize = 100;
/// Where the filter looks in an incident.
const INCIDENT_TEXTS: [&str; 5] = ["/pool", "/route", "/upstream", "/cause/values", "/sentence"];

pub(crate) fn overview(engine: &Engine, api: &Api, query: &Query) -> Value {
    let running = engine.running.load();
    let uptime = api.started.elapsed().as_secs();
    let connections = running.spec.connections.iter().take(MOST_CONNECTIONS);
    let server = json!({
        "name": running.spec.name.as_ref().map_or_else(host_name, |it| format!("{it} on {}", host_name())),
        "version": env!("CARGO_PKG_VERSION"),
        "ready": !engine.shutdown.has_begun(),
        "uptime_seconds": uptime,
        "in_flight": engine.in_flight_anywhere(),
        "buttons": api.settings.buttons.iter().map(|it| it.label.as_str()).collect::<Value>(),
        "connections": connections.map(|it| it.name.as_str()).collect::<Value>(),
    });
    let parts = [
        server,
        traffic(engine, api, query),
        running::requests(&engine.threads(), query),
        levers(engine, api, query),
    ];

    let own = running.spec.pools().map(|spec| Pool::of(&spec, &running));
    let all_pools = own.chain(engine.registered.iter().map(Pool::registered)).collect();
    let (journal, now, span) = (api.sampler.journal(), api.sampler.now(), span(query, uptime));
    let story =
        [incidents(&journal, now, span, query), pools(all_pools, &journal, now, span, query)];
    let objects = parts.into_iter().chain(story).filter_map(|part| match part {
        Value::Object(object) => Some(object),
        _ => None,
    });
    Value::Object(objects.flatten().collect())
}

fn traffic(engine: &Engine, api: &Api, query: &Query) -> Value {
    let routes = query.search(super::routes(engine), &["/pool", "/route"], |it| json!(it));
    let mut upstreams = super::upstreams(engine);
    upstreams.retain(|it| it.state != "removed" || it.busy > 0);
    let (count, up) = (upstreams.len(), upstreams.iter().filter(|it| it.state == "up").count());
    upstreams.retain(|it| query.matches(&[&it.address]));
    upstreams.sort_by_key(|upstream| upstream.state == "up");
    json!({
        "routes": query.page("routes", PAGE_SIZE, &routes, |route| json!(route)),
        "clients": table("clients", &super::clients(engine, api), "/client", query),
        "upstream_count": count,
        "upstreams_up": up,
        "upstreams": query.page("upstreams", PAGE_SIZE, &upstreams, describe_upstream),
    })
}

fn levers(engine: &Engine, api: &Api, query: &Query) -> Value {
    let levers = api.levers.view(engine);
    let mut changes = changes(engine);
    changes.retain(|it| query.matches(&[it]));
    json!({
        "observe": levers["observe"],
        "rule_count": levers["rules"].as_array().map(Vec::len),
        "rules": table("rules", &levers, "/target", query),
        "record": table("record", &levers, "/description", query),
        "changes": query.page("changes", PAGE_SIZE, &changes, |change| json!(change)),
    })
}

/// Returns a page of the array `name` of another view, filtered by the text at `path`.
fn table(name: &str, view: &Value, path: &str, query: &Query) -> Value {
    let rows = view[name].as_array().into_iter().flatten();
    let describe = |row: &&Value| (*row).clone();
    query.page(name, PAGE_SIZE, &query.search(rows, &[path], describe), describe)
}

/// The filter never hides an open incident from the first screen.
fn incidents(journal: &Journal, now: Duration, span: u32, query: &Query) -> Value {
    let describe = |it: &&Incident| summary(it, now);
    let mut open: Vec<_> = journal.incidents().filter(|it| it.ended.is_none()).collect();
    // The oldest first, so that a new one moves no other.
    open.reverse();
    let mut all = query.search(journal.incidents(), &INCIDENT_TEXTS, describe);
    all.sort_by_key(|incident| incident.ended.is_some());
    json!({
        "service": service(journal, now, span),
        "open": query.page("open", OPEN_INCIDENTS_IN_A_PAGE, &open, describe),
        "incidents": query.page("incidents", PAGE_SIZE, &all, describe),
    })
}

fn pools(
    mut pools: Vec<Pool>,
    journal: &Journal,
    now: Duration,
    span: u32,
    query: &Query,
) -> Value {
    pools.sort_by_key(|pool| Reverse(pool.snapshot.health));
    let describe = |pool: &&Pool| pool.describe(journal);
    let is_troubled = |pool: &&Pool| pool.snapshot.health != Health::Well;
    let listed: Vec<_> =
        pools.iter().filter(|it| query.matches(&[&it.snapshot.id, &it.serves])).collect();
    let trouble: Vec<_> = listed.iter().copied().filter(is_troubled).collect();
    let opened = pools.iter().find(|it| query.get("pool") == Some(&it.snapshot.id));
    // Sorting describes every pool, so the charts are added to the page afterwards.
    let mut page = query.page("pools", PAGE_SIZE, &listed, describe);
    for pool in page["items"].as_array_mut().into_iter().flatten() {
        let history = pool["id"].as_str().and_then(|id| journal.history(id));
        pool["history"] = history.map(|it| charts(it, now, span)).into();
    }
    json!({
        "pool_count": pools.len(),
        "worst": pools.first().filter(is_troubled).as_ref().map(describe),
        "pool": opened.as_ref().map(describe),
        "trouble": query.page("trouble", PAGE_SIZE, &trouble, describe),
        "pools": page,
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
}

impl Pool {
    fn of(spec: &PoolSpec<'_>, running: &Running) -> Self {
        let snapshot = snapshot(&running.bulkheads[&spec.id]);
        Self { snapshot, serves: Self::serves(spec) }
    }

    fn registered(pool: &Registered) -> Self {
        let serves = format!("a {} of the program", pool.level);
        Self { snapshot: pool.snapshot(), serves }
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

    fn describe(&self, journal: &Journal) -> Value {
        let PoolSnapshot { id, health, busy, blocked, .. } = &self.snapshot;
        let mut answer = json!(self.snapshot);
        answer["serves"] = self.serves.as_str().into();
        answer["severity"] = (*health as u8).into();
        answer["running"] = (busy + blocked).into();
        answer["recent"] =
            journal.history(id).and_then(History::latest).as_ref().map(figures).into();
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
        "served": series(|it| per_second(it, it.served()).into()),
        "lost": series(|it| per_second(it, it.lost()).into()),
        "mean_ms": series(|it| mean_ms(it).into()),
    })
}
