//! Suggests sizes from observed arrivals and service times. It changes nothing.

mod crowding;
mod routes;
mod upstream;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::spec::ServerSpec;
use cofferdam_monitor::journal::Health;
use crowding::Selection;
use serde::Serialize;
use upstream::Backend;

use super::load::Load;

/// Fewer served requests say too little.
const MIN_REQUESTS: u64 = 20;
const SMALLEST_MAX: usize = 4;
const LONGEST_QUEUE: usize = 1024;

/// What is advised for one pool, as the admin API sends it.
#[derive(Serialize)]
pub struct Advice {
    pool: String,
    current: Sizes,
    suggested: Option<Sizes>,
    reasons: Vec<String>,
    crowding: Option<Crowding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Sizes {
    min: usize,
    max: usize,
    max_queue: Option<usize>,
}

#[derive(Serialize)]
struct Crowding {
    application: String,
    /// The URI of the heaviest route in `service_group`.
    prefix: String,
    /// Of the pool's worker time.
    share: f64,
    service_group: String,
}

/// Requests a second, on average and at the peak, and the seconds that each holds a worker.
#[derive(Clone, Copy)]
struct Demand {
    rate: f64,
    peak_rate: f64,
    service_time: f64,
}

/// Suggests sizes and service groups for each pool, from its recent traffic.
pub fn advise(spec: &ServerSpec, bulkheads: &BTreeMap<String, Arc<Bulkhead>>) -> Vec<Advice> {
    spec.pools().map(|pool| Advice::of(&bulkheads[&pool.id], spec)).collect()
}

impl Advice {
    fn of(bulkhead: &Bulkhead, spec: &ServerSpec) -> Self {
        let (now, settings) = (Instant::now(), bulkhead.settings.load());
        let (min, max) = settings.size.clone().into_inner();
        let current = Sizes { min, max, max_queue: settings.max_queue };
        let pool = bulkhead.id().to_owned();
        let mut advice =
            Self { pool, current, suggested: None, reasons: Vec::new(), crowding: None };

        let health = bulkhead.health();
        if matches!(health, Health::Failing | Health::Fenced)
            || !bulkhead.admission.blamed(now).is_empty()
        {
            let reason = "Its requests hang or fail, which no size would cure. See the incidents.";
            advice.reasons.push(reason.into());
            return advice;
        }

        let (window, routes) = routes::observe(bulkhead, now);
        let seconds = (now - window.began).as_secs_f64().max(1.0);
        let burst = window.peak_rate as f64 * seconds / window.load.requests.max(1) as f64;
        let demand = |load: Load| {
            let rate = load.requests as f64 / seconds;
            Demand { rate, peak_rate: rate * burst.max(1.0), service_time: load.service_time() }
        };
        let stats = bulkhead.usage();
        let unserved = window.load.requests - window.load.served;
        let is_pressed = unserved > 0
            || stats.queued > 0
            || window.load.worker_time.as_secs_f64() / seconds > 0.7 * max as f64;
        // No service group takes a request from a pinned connection.
        let is_pinned =
            spec.connections.iter().any(|it| it.is_pinned() && it.pool_id() == advice.pool);

        let heaviest = routes.iter().max_by_key(|(_, load)| load.worker_time);
        let backend = heaviest.map_or(Backend::Local, |(route, _)| {
            Backend::of(spec, &route.app, &format!("/{}", route.segments.join("/")))
        });
        let (mut load, mut fenced_off) = (window.load, 0);
        // Fences hold back only the requests that hang. A group would put their whole route behind them.
        let may_split = is_pressed && !is_pinned && !settings.auto_fence;
        if let Some(group) = crowding::select(&routes, load).filter(|_| may_split) {
            let limit = advice.limit_for_group(backend, demand(load - group.load));
            let sizes = demand(group.load).sizes(limit);
            advice.isolate(&group, load, sizes, spec);
            (load, fenced_off) = (load - group.load, sizes.max);
        }
        if unserved > 0 {
            advice.reasons.push(format!("{unserved} requests never reached a worker."));
        }
        let blocked = bulkhead.status().blocked_tasks().len();
        if blocked > 0 && advice.crowding.is_none() {
            advice.reasons.push(format!(
                "{blocked} workers are blocked, and more would block too. See what they wait on."
            ));
        } else if load.served < MIN_REQUESTS {
            advice
                .reasons
                .push(format!("Under {MIN_REQUESTS} recent requests are too few to size it by."));
        } else {
            let upstream_room = match backend {
                Backend::Upstreams(Some(workers)) => workers.saturating_sub(fenced_off).max(1),
                _ => usize::MAX,
            };
            let known_reasons = advice.reasons.len();
            advice.size_for(demand(load), seconds, upstream_room);
            let is_troubled = health != Health::Well && advice.crowding.is_none();
            if advice.suggested.take_if(|it| is_troubled && it.max < max).is_some() {
                advice.reasons.truncate(known_reasons);
                advice.reasons.push("It is short of places, so it should not shrink.".into());
            }
        }
        advice
    }

    /// Returns the most places that the slow routes can have without starving the `rest`.
    fn limit_for_group(&mut self, backend: Backend, rest: Demand) -> usize {
        // A group has threads of its own, but it shares its upstreams with this pool.
        let Backend::Upstreams(workers) = backend else { return self.current.max };
        let capacity = workers.unwrap_or(self.current.max);
        self.reasons.push(match workers {
            Some(workers) => format!("The upstream has {workers} workers for all pools together."),
            None => format!(
                "The <proxy> has no `workers`, so the upstream is taken to have {capacity}."
            ),
        });
        capacity.saturating_sub(rest.places_at_peak()).min(capacity / 2).max(1)
    }

    fn isolate(&mut self, group: &Selection, all: Load, sizes: Sizes, spec: &ServerSpec) {
        let share = group.load.share_of(all);
        self.reasons.push(format!(
            "{} in application {} takes {:.0}% of the worker time, at {} a request against {} \
             for the rest. Give it a service group, and list it in no other. What follows is for the rest.",
            group.uris.join(", "),
            group.app,
            share * 100.0,
            shown(group.load.service_time()),
            shown((all - group.load).service_time()),
        ));
        let (application, prefix) = (group.app.clone(), group.uris[0].clone());
        let service_group = service_group(group, &unused_name(group, spec), sizes);
        self.crowding = Some(Crowding { application, prefix, share, service_group });
    }

    fn size_for(&mut self, demand: Demand, seconds: f64, upstream_room: usize) {
        // Clients that retry a refusal at once look like a demand without end.
        let ceiling = self.current.max.saturating_mul(2).min(upstream_room);
        let (Demand { rate, peak_rate, service_time }, sizes) = (demand, demand.sizes(ceiling));
        let (usual, peak) = (rate * service_time, peak_rate * service_time);
        self.reasons.push(format!(
            "Over {seconds:.0} s, {rate:.1} requests a second at {} each need {usual:.1} workers: min {}.",
            shown(service_time),
            sizes.min
        ));
        let rule = match sizes.max {
            max if max == upstream_room => "The upstream has no more workers for it",
            max if max == ceiling => "One step at most doubles the pool",
            SMALLEST_MAX => "A few are kept for surprises",
            _ => "Twice the square root is added for bursts",
        };
        self.reasons
            .push(format!("The busiest second needs {peak:.1}. {rule}: max {}.", sizes.max));
        self.reasons.push(format!(
            "The queue holds what they clear in a second, up to {LONGEST_QUEUE}: max-queue {}.",
            sizes.max_queue.unwrap_or_default()
        ));
        self.suggested = Some(sizes);
    }
}

impl Demand {
    /// Little's law gives the busy workers, and square-root staffing the margin.
    fn places_at_peak(self) -> usize {
        let peak = self.peak_rate * self.service_time;
        (peak + 2.0 * peak.sqrt()).ceil() as usize
    }

    fn sizes(self, ceiling: usize) -> Sizes {
        let usual = self.rate * self.service_time;
        let max = self.places_at_peak().max(SMALLEST_MAX).min(ceiling);
        let max_queue = ((max as f64 / self.service_time) as usize).clamp(1, LONGEST_QUEUE);
        Sizes { min: (usual.ceil() as usize).clamp(1, max), max, max_queue: Some(max_queue) }
    }
}

fn unused_name(group: &Selection, spec: &ServerSpec) -> String {
    let words = group.uris[0].split(|it: char| !it.is_ascii_alphanumeric());
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let taken = spec.apps.iter().filter(|app| app.id == group.app).flat_map(|app| &app.pools);
    while name.is_empty() || taken.clone().any(|pool| pool.name == name) {
        name.insert_str(0, "slow-");
    }
    name
}

/// A template escapes all that is special in XML or in a list of URIs.
fn service_group(group: &Selection, name: &str, sizes: Sizes) -> String {
    let settings = [
        ("name", Some(name.to_owned())),
        ("uri", Some(group.uris.join(","))),
        ("method", group.method.clone()),
        ("query", group.query.clone()),
        ("min", Some(sizes.min.to_string())),
        ("max", Some(sizes.max.to_string())),
        ("max-queue", sizes.max_queue.map(|length| length.to_string())),
    ];
    let mut xml = "<service-group>\n".to_owned();
    for (element, value) in settings {
        if let Some(value) = value {
            xml += &format!("  <{element}>{value}</{element}>\n");
        }
    }
    xml + "</service-group>"
}

fn shown(seconds: f64) -> String {
    format!("{:.1?}", Duration::from_secs_f64(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_littles_law_within_their_bounds() {
        for ((rate, peak_rate, service_time), ceiling, (min, max, queue)) in [
            ((64.0, 128.0, 0.125), 100, (8, 24, 192)),
            ((64.0, 128.0, 0.125), 16, (8, 16, 128)),
            ((50_000.0, 60_000.0, 0.000_005), 100, (1, 4, 1024)),
            ((10.0, 10.0, 30.0), 8, (8, 8, 1)),
            ((10.0, 10.0, 0.0), 1, (1, 1, 1024)),
        ] {
            let sizes = Demand { rate, peak_rate, service_time }.sizes(ceiling);
            assert_eq!(sizes, Sizes { min, max, max_queue: Some(queue) }, "{rate} a second");
        }
    }
}
