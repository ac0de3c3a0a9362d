//! What the admin API says of the server. Nothing here waits for a pool or for a change.

mod filter;
mod incidents;
mod overview;
mod query;
mod routes;
mod running;
mod threads;

pub(crate) use incidents::{history, incidents};
pub(crate) use overview::overview;
pub(crate) use query::Query;
pub(crate) use routes::routes;
use serde::Serialize;
use serde_json::{Value, json};
use threads::describe_threads;
pub(crate) use threads::{stacks, threads};

use super::routes::Api;
use cofferdam_engine::lifecycle::PoolSnapshot;
use cofferdam_engine::lifecycle::{Engine, threads_of};
use cofferdam_engine::{Explanation, ServerError};
use cofferdam_proxy::{Proxies, UpstreamView};
use cofferdam_telemetry::{ClientRates, advise, snapshot};

pub(crate) fn status(engine: &Engine, api: &Api) -> Value {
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
        "pid": std::process::id(),
        "ready": !engine.shutdown.has_begun(),
        "uptime_seconds": api.started.elapsed().as_secs(),
        "in_flight": engine.in_flight_anywhere(),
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
            let mut busy = threads_of(bulkhead);
            busy.retain(|it| it.request.is_some());
            json!({
                "pool": bulkhead.id(),
                "seconds": retirees.since.elapsed().as_secs(),
                "overdue": retirees.overdue,
                "threads": describe_threads(&busy),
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

pub(crate) fn pools(engine: &Engine) -> Value {
    let running = engine.running.load();
    let pools = running.spec.pools().map(|pool| PlacedPool {
        snapshot: snapshot(&running.bulkheads[&pool.id]),
        place: Place {
            level: pool.level,
            host: pool.host,
            application: pool.application,
            uris: pool.uris,
        },
    });
    let registered = engine.registered.iter().map(|it| PlacedPool {
        snapshot: it.snapshot(),
        place: Place { level: it.level, host: None, application: None, uris: &[] },
    });
    json!({ "pools": pools.chain(registered).collect::<Vec<_>>() })
}

pub(crate) fn advice(engine: &Engine, query: &Query) -> Value {
    let advice = advise(engine).into_iter().map(|advice| json!(advice));
    let is_wanted = |it: &Value| query.allows("pool", it["pool"].as_str().unwrap_or_default());
    json!({ "advice": advice.filter(is_wanted).collect::<Value>() })
}

pub(crate) fn clients(engine: &Engine, api: &Api) -> Value {
    let describe = |client: ClientRates| {
        let mut row = json!(client);
        row["target"] = client.client.into();
        row
    };
    json!({ "clients": api.telemetry.clients(engine).into_iter().map(describe).collect::<Value>() })
}

pub(crate) fn upstreams(engine: &Engine) -> Vec<UpstreamView> {
    Proxies::of(&engine.shared).views()
}

pub(crate) fn explain(engine: &Engine, query: &Query) -> Result<Explanation, ServerError> {
    let url = query.get("url").ok_or_else(|| ServerError::server("the query needs a `url`"))?;
    let method = query.get("method").unwrap_or("GET");
    let head = cofferdam_engine::request_head(method, url, query.all("header"))?;
    Explanation::on_running_server(&engine.running.load(), &head, query.get("connection"))
}
