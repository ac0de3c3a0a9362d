//! What the admin API says of the server. Nothing here waits for a pool or for a change.

use std::sync::atomic::Ordering::Relaxed;

use cofferdam_monitor::kernel_wait;
use serde::Serialize;
use serde_json::{Value, json};

use super::routes::Api;
use crate::runtime::{Engine, threads_of};
use crate::telemetry::PoolSnapshot;
use crate::{Explanation, ServerError, ThreadInfo};

/// The kernel is asked about no more threads than this, the longest running ones.
const KERNEL_WAITS: usize = 100;

pub(super) fn status(engine: &Engine, api: &Api) -> Value {
    let running = engine.running.load();
    let connections =
        running.spec.connections.iter().zip(&running.connections).map(|(it, open)| {
            let address = match it.port() {
                Some(_) => open.address.map(|address| address.to_string()),
                None => Some(it.address().to_owned()),
            };
            json!({ "name": it.name, "type": it.kind(), "address": address, "open": open.count() })
        });
    let hosts = running.spec.hosts.iter();
    let applications = running.deployments.iter().map(|it| {
        json!({
            "id": it.spec.id,
            "context_path": it.context.context_path,
            "host": it.spec.host,
            "in_flight": it.in_flight(),
        })
    });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ready": !engine.shutdown.has_begun(),
        "uptime_seconds": api.started.elapsed().as_secs(),
        "in_flight": engine.shared.in_flight.load(Relaxed),
        "connections": connections.collect::<Value>(),
        "hosts": hosts.map(|it| json!({ "name": it.name, "host_names": it.host_names })).collect::<Value>(),
        "applications": applications.collect::<Value>(),
        "changes": *engine.changes.lock(),
        "draining": draining(engine),
        "buttons": api.settings.buttons.iter().map(|it| it.label.as_str()).collect::<Value>(),
    })
}

/// The pools that a change has replaced, with the threads that keep them alive.
fn draining(engine: &Engine) -> Value {
    let mut pools = Vec::new();
    for retirees in engine.retirement.draining() {
        pools.extend(retirees.bulkheads.iter().map(|bulkhead| {
            let busy = threads_of(bulkhead).into_iter().filter(|it| it.request.is_some());
            json!({
                "pool": bulkhead.id(),
                "seconds": retirees.since.elapsed().as_secs(),
                "overdue": retirees.overdue,
                "threads": describe_threads(busy),
            })
        }));
    }
    pools.into()
}

#[derive(Serialize)]
struct PlacedPool<'a> {
    #[serde(flatten)]
    snapshot: PoolSnapshot,
    #[serde(flatten)]
    place: Place<'a>,
}

/// Where a pool stands in the hierarchy.
#[derive(Serialize)]
struct Place<'a> {
    level: &'static str,
    host: Option<&'a str>,
    application: Option<&'a str>,
    uris: &'a [String],
}

pub(super) fn pools(engine: &Engine) -> Value {
    let running = engine.running.load();
    let pools = running.spec.pools().map(|pool| PlacedPool {
        snapshot: PoolSnapshot::of(&running.bulkheads[&pool.id]),
        place: Place {
            level: pool.level,
            host: pool.host,
            application: pool.application,
            uris: pool.uris,
        },
    });
    json!({ "pools": pools.collect::<Vec<_>>() })
}

pub(super) fn threads(engine: &Engine) -> Value {
    json!({ "threads": describe_threads(engine.threads()) })
}

fn describe_threads(threads: impl IntoIterator<Item = ThreadInfo>) -> Value {
    let describe = |(rank, thread): (usize, ThreadInfo)| {
        let request = thread.request.as_ref();
        let state = request.map_or("idle", |it| if it.blocked { "blocked" } else { "busy" });
        let worth_asking = request.is_some() && rank < KERNEL_WAITS;
        json!({
            "name": thread.name,
            "pool": thread.pool,
            "state": state,
            "request_id": request.map(|it| &it.id),
            "method": request.map(|it| it.method.as_str()),
            "url": request.map(|it| &it.url),
            "activity": request.map(|it| &it.activity),
            "age_ms": request.map(|it| it.age.as_millis() as u64),
            "kernel_wait": thread.os_thread_id.filter(|_| worth_asking).and_then(kernel_wait),
        })
    };
    threads.into_iter().enumerate().map(describe).collect()
}

pub(super) fn explain(engine: &Engine, query: &str) -> Result<Explanation, ServerError> {
    let query: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    let values =
        |name| query.iter().filter(move |it| it.0 == name && !it.1.is_empty()).map(|it| &*it.1);
    let value = |name| values(name).next_back();
    let url = value("url").ok_or_else(|| ServerError::server("the query needs a `url`"))?;
    let head =
        crate::explain::request_head(value("method").unwrap_or("GET"), url, values("header"))?;
    Explanation::on_running_server(&engine.running.load(), &head, value("connection"))
}
