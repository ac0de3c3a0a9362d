//! Gathers what the journal needs to know of a pool. A pool that is well costs little.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_monitor::journal::{BlamedLabel, CauseKind, LateRequest, Reading, RequestSample};
use cofferdam_pool::admission::{LabelKind, RouteStats};
use cofferdam_router::RouteId;

use super::{Registered, ThreadInfo, threads_of};
use crate::bulkhead::{Blamed, Bulkhead, label_key};
use crate::request::RequestState;

/// How many of a pool's running requests are shown as examples.
const SAMPLES: usize = 3;
const MOST_LATE: usize = 256;

pub(super) fn of_pool(bulkhead: &Bulkhead, has_blame: bool) -> Reading {
    let now = Instant::now();
    let (workers, usage) = (bulkhead.pool.stats(), bulkhead.usage());
    let mut reading = Reading {
        places: workers.max + workers.replacements,
        running: usage.active,
        // The watchdog's last check may be older than a return.
        blocked: bulkhead.status().blocked_tasks().len().min(usage.active),
        queued: usage.queued,
        is_observed: bulkhead.settings.load().observe,
        ..bulkhead.take_counts(now)
    };
    let stats = bulkhead.admission.stats();
    if stats.streams_take_places {
        let routes = bulkhead.admission.routes(now).into_iter().filter(|it| it.streams > 0);
        let busiest = routes.max_by_key(|it| (RouteId::from(it.route).is_learned(), it.streams));
        reading.streaming_route = busiest.and_then(|it| bulkhead.route_name(it.route));
    }
    if stats.late > 0 || has_blame || reading.failed > 0 {
        let routes = bulkhead.admission.routes(now);
        let is_timely = |it: &&RouteStats| it.late == 0 && !it.fenced && is_known(it);
        reading.timely_routes = routes.iter().filter(is_timely).count();
        reading.late_requests = late_requests(bulkhead, &routes, now);
    }
    if reading.queued > 0 {
        reading.heaviest_client = heaviest_client(bulkhead, reading.queued, now);
    }
    with_oldest_requests(reading, || threads_of(bulkhead))
}

pub(super) fn of_registered(pool: &Registered) -> Reading {
    let snapshot = pool.snapshot();
    let reading = Reading {
        places: snapshot.max + snapshot.replacements,
        running: snapshot.busy + snapshot.blocked,
        blocked: snapshot.blocked,
        queued: snapshot.queued,
        ..pool.take_counts()
    };
    with_oldest_requests(reading, || pool.threads())
}

pub(super) fn of_label(Blamed { words, route, blame, .. }: &Blamed) -> BlamedLabel {
    BlamedLabel {
        label: label_key(blame.label),
        kind: match blame.label.kind {
            LabelKind::Route => CauseKind::Route,
            LabelKind::Prefix => CauseKind::Prefix,
            LabelKind::Url => CauseKind::Url,
            LabelKind::Parameter => CauseKind::Parameter,
            LabelKind::Operation => CauseKind::Operation,
            LabelKind::Host => CauseKind::Host,
            _ => CauseKind::Client,
        },
        value: words.clone(),
        route: route.clone(),
        age: blame.since.elapsed(),
        running: blame.running,
        refused: blame.refused,
        is_fenced: blame.fenced,
    }
}

fn is_known(route: &RouteStats) -> bool {
    route.usual_time.is_some() && RouteId::from(route.route).is_learned()
}

/// Admission says how many of a route's requests are late. They are its oldest.
fn late_requests(bulkhead: &Bulkhead, routes: &[RouteStats], now: Instant) -> Vec<LateRequest> {
    let late = routes.iter().filter(|it| it.late > 0);
    let mut left: HashMap<_, _> = late.map(|it| (it.route, (it.late, it))).collect();
    if left.is_empty() {
        return Vec::new();
    }
    let tasks = bulkhead.pool.workers().into_iter().filter_map(|worker| worker.task());
    let mut running: Vec<_> = tasks.filter_map(|it| Some((it.age(now), it.subject()?))).collect();
    let held = bulkhead.held.all();
    running
        .extend(held.iter().filter_map(|it| Some((it.sample(now)?.age, Arc::clone(&it.subject)))));
    running.sort_by_key(|(age, _)| Reverse(*age));
    let late = running.iter().filter_map(|(age, subject)| {
        let state = RequestState::of(&**subject)?;
        // Admission may have moved it there already.
        let own_route = state.route.likely_route.map(u64::from).filter(|it| left.contains_key(it));
        let (count, route) = left.get_mut(&own_route.unwrap_or(state.route.key))?;
        *count = count.checked_sub(1)?;
        let label = state.blamed_label().map(label_key);
        let (is_unusual, sample) = (is_known(route), state.sample(None));
        let is_quick = is_unusual && route.usual_time < Some(Duration::from_secs(1));
        Some(LateRequest { sample, age: *age, is_unusual, is_quick, label })
    });
    late.take(MOST_LATE).collect()
}

fn heaviest_client(bulkhead: &Bulkhead, queued: usize, now: Instant) -> Option<String> {
    let clients = bulkhead.admission.clients(now);
    let heaviest = clients.first().filter(|it| clients.len() > 1 && 4 * it.queued > 3 * queued)?;
    heaviest.name.as_deref().map(str::to_owned)
}

/// If any request is blocked, the others are not suspects.
fn with_oldest_requests(reading: Reading, threads: impl FnOnce() -> Vec<ThreadInfo>) -> Reading {
    if reading.running < reading.places && reading.blocked == 0 {
        return reading;
    }
    let mut requests: Vec<_> = threads().into_iter().filter_map(|it| it.request).collect();
    if requests.iter().any(|request| request.blocked) {
        requests.retain(|request| request.blocked);
    }
    requests.sort_by_key(|request| Reverse(request.age));
    let samples = requests.into_iter().take(SAMPLES).map(|request| RequestSample {
        request: format!("{} {}", request.method, request.url),
        id: request.id,
        route: request.route.filter(|route| !route.starts_with('*')),
        upstream: request.upstream,
        status: None,
    });
    Reading { oldest_requests: samples.collect(), ..reading }
}
