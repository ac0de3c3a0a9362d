//! `/api/incidents` and `/api/history`.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use cofferdam_engine::ServerError;
use cofferdam_monitor::journal::{Incident, Point};
use cofferdam_telemetry::Sampler;
use serde_json::{Value, json};

use super::Query;

pub(crate) fn incidents(sampler: &Sampler, query: &Query) -> Value {
    let is_wanted =
        |it: &&Incident| query.allows("id", &it.id.to_string()) && query.allows("pool", &it.pool);
    let incidents: Vec<_> = sampler.journal().incidents().filter(is_wanted).cloned().collect();
    json!({ "incidents": incidents.iter().map(|it| details(it, sampler.now())).collect::<Value>() })
}

pub(super) fn summary(incident: &Incident, now: Duration) -> Value {
    let peak = incident.peak;
    json!({
        "id": incident.id,
        "pool": incident.pool,
        "route": incident.route,
        "upstream": incident.upstream,
        "kind": incident.kind.label(),
        "began": timestamp(incident.began),
        "ended": incident.ended.map(timestamp),
        "seconds": incident.ended.unwrap_or(now).saturating_sub(incident.began).as_secs(),
        "peak": { "running": peak.running, "blocked": peak.blocked, "queued": peak.queued },
        "lost": incident.lost,
    })
}

fn details(incident: &Incident, now: Duration) -> Value {
    let samples = incident.samples.iter().map(|it| {
        json!({ "request_id": it.id, "request": it.request, "upstream": it.upstream, "status": it.status })
    });
    let actions = incident.actions.iter();
    let actions =
        actions.map(|it| json!({ "at": timestamp(it.at), "description": it.description }));
    let mut answer = summary(incident, now);
    answer["samples"] = samples.collect();
    answer["actions"] = actions.collect();
    answer
}

pub(crate) fn history(sampler: &Sampler, query: &Query) -> Result<Value, ServerError> {
    let pool = query.get("pool").ok_or_else(|| ServerError::server("the query needs a `pool`"))?;
    let journal = sampler.journal();
    let history = journal.history(pool).ok_or_else(|| ServerError::unknown("pool", pool))?;
    let series = |points: &VecDeque<Point>| points.iter().map(figures).collect::<Value>();
    Ok(json!({
        "pool": pool,
        "last_minutes": series(history.last_minutes()),
        "last_hour": series(history.last_hour()),
    }))
}

pub(super) fn figures(point: &Point) -> Value {
    json!({
        "at": timestamp(Duration::from_secs(point.at.into())),
        "health": point.health.label(),
        "running": point.running,
        "queued": point.queued,
        "answered": per_second(point, point.answered),
        "failed": per_second(point, point.failed),
        "refused": per_second(point, point.refused),
        "mean_ms": mean_ms(point),
    })
}

pub(super) fn per_second(point: &Point, count: u32) -> f64 {
    rounded(f64::from(count) / f64::from(point.seconds))
}

pub(super) fn mean_ms(point: &Point) -> Option<f64> {
    let mean = || 1000.0 * f64::from(point.answer_seconds) / f64::from(point.answered);
    (point.answered > 0).then(|| rounded(mean()))
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn timestamp(since_epoch: Duration) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since_epoch).to_string()
}
