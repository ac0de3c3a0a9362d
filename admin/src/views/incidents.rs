//! `/api/incidents` and `/api/history`.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use cofferdam_engine::ServerError;
use cofferdam_monitor::journal::{CauseKind, Incident, Journal, Point};
use cofferdam_telemetry::Sampler;
use serde_json::{Value, json};

use super::Query;

const COLUMNS: u32 = 60;
const RECENT_SECONDS: u32 = 5;
const MOST_OPEN: usize = 20;
/// Every site has a few errors, and clients that leave.
const NOTABLE_LOSS: f64 = 0.05;

pub(crate) fn incidents(sampler: &Sampler, query: &Query) -> Value {
    let is_wanted =
        |it: &&Incident| query.allows("id", &it.id.to_string()) && query.allows("pool", &it.pool);
    let incidents: Vec<_> = sampler.journal().incidents().filter(is_wanted).cloned().collect();
    json!({ "incidents": incidents.iter().map(|it| details(it, sampler.now())).collect::<Value>() })
}

pub(super) fn summary(incident: &Incident, now: Duration) -> Value {
    let (peak, losses) = (incident.peak, incident.losses);
    json!({
        "id": incident.id,
        "pool": incident.pool,
        "route": incident.route(),
        "upstream": incident.upstream(),
        "kind": incident.kind().label(),
        "began": timestamp(incident.began),
        "ended": incident.ended.map(timestamp),
        "seconds": incident.ended.unwrap_or(now).saturating_sub(incident.began).as_secs(),
        "peak": { "running": peak.running, "blocked": peak.blocked, "queued": peak.queued },
        "sentence": incident.sentence(),
        "cause": {
            "kind": incident.cause(),
            "value": incident.values().next(),
            "values": incident.values().collect::<Value>(),
            "symptom": incident.symptom,
        },
        "fenced": incident.is_fenced,
        "observed": incident.is_observed,
        "lost": incident.lost(),
        "losses": losses,
        "saved": incident.saved,
    })
}

/// Says whether users are being served, in all pools together.
pub(super) fn service(journal: &Journal, now: Duration, span_seconds: u32) -> Value {
    let step = (span_seconds / COLUMNS).max(1);
    let columns = rates(journal, now, step, COLUMNS);
    let recent: Vec<_> = rates(journal, now, 1, RECENT_SECONDS).into_iter().flatten().collect();
    let [served, lost] = [0, 1].map(|index| {
        recent.iter().fold(0.0, |sum, it| sum + it[index]) / recent.len().max(1) as f64
    });
    let open: Vec<_> =
        journal.incidents().filter(|it| it.ended.is_none()).take(MOST_OPEN).collect();
    let is_whole = |it: &&Incident| matches!(it.cause(), CauseKind::Upstream | CauseKind::Pool);
    let state = if served == 0.0 && !open.is_empty() && (lost > 0.0 || open.iter().any(is_whole)) {
        "down"
    } else if !open.is_empty() || lost > NOTABLE_LOSS * (served + lost) {
        "degraded"
    } else if served > 0.0 {
        "well"
    } else {
        "idle"
    };
    let series = |index: usize| -> Value {
        columns.iter().map(|column| column.map(|it| rounded(it[index]))).collect()
    };
    json!({
        "state": state,
        "served": rounded(served),
        "lost": rounded(lost),
        "step_seconds": step,
        "history": { "served": series(0), "lost": series(1) },
        "incidents": open.iter().map(|it| summary(it, now)).collect::<Value>(),
    })
}

/// Returns the requests that were served and lost in a second, for each step up to `now`.
fn rates(journal: &Journal, now: Duration, step: u32, count: u32) -> Vec<Option<[f64; 2]>> {
    let mut sums = vec![None; count as usize];
    for history in journal.histories() {
        for (sum, point) in sums.iter_mut().zip(history.columns(now, step, count)) {
            let Some(point) = point else { continue };
            let [served, lost] = sum.get_or_insert([0.0; 2]);
            *served += f64::from(point.served()) / f64::from(point.seconds);
            *lost += f64::from(point.lost()) / f64::from(point.seconds);
        }
    }
    sums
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
