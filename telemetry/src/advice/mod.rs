//! Suggests sizes from observed arrivals and service times. It changes nothing.

mod crowding;
mod demand;
mod routes;
mod upstream;

use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::lifecycle::{Engine, Running};
use cofferdam_engine::spec::ServerSpec;
use cofferdam_monitor::journal::{Health, Incident, Symptom};
use crowding::Selection;
use demand::{Demand, LONGEST_QUEUE, SMALLEST_MAX};
use serde::Serialize;
use upstream::Backend;

use crate::traffic::Load;

/// Fewer served requests say too little.
const MIN_REQUESTS: u64 = 20;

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

/// Suggests sizes and service groups for each pool, from its recent traffic.
pub fn advise(engine: &Engine) -> Vec<Advice> {
    // More places or a group can help only with a hang or an overload of some of a pool's requests.
    let is_incurable = |it: &&Incident| it.upstream().is_some() || it.symptom == Symptom::Fail;
    let journal = engine.sampler.journal();
    let open = journal.incidents().filter(|it| it.ended.is_none());
    let incurable: Vec<_> = open.filter(is_incurable).map(|it| it.pool.clone()).collect();
    drop(journal);
    let Running { spec, bulkheads, .. } = &*engine.running.load_full();
    let advise = |id: String| Advice::of(&bulkheads[&id], spec, incurable.contains(&id));
    spec.pools().map(|pool| advise(pool.id)).collect()
}

impl Advice {
    fn of(bulkhead: &Bulkhead, spec: &ServerSpec, is_incurable: bool) -> Self {
        let (now, settings) = (Instant::now(), bulkhead.settings.load());
        let (min, max) = settings.size.clone().into_inner();
        let current = Sizes { min, max, max_queue: settings.max_queue };
        let pool = bulkhead.id().to_owned();
        let mut advice =
            Self { pool, current, suggested: None, reasons: Vec::new(), crowding: None };

        let health = bulkhead.health();
        if is_incurable
            || matches!(health, Health::Failing | Health::Fenced)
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
        if settings.auto_fence && matches!(backend, Backend::Upstreams(_)) {
            let reason = "The upstream's workers set its size, and fences share them out. \
                          To serve more at once, give the application more workers.";
            advice.reasons.push(reason.into());
            return advice;
        }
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
            let is_short = is_pressed || health != Health::Well;
            if advice.suggested.take_if(|it| is_short && it.max < max).is_some() {
                advice.reasons.truncate(known_reasons);
                advice.reasons.push("It is short of places, so it should not shrink.".into());
            } else if let Some(sizes) = &mut advice.suggested
                && is_short
                && current.max_queue.is_none_or(|length| Some(length) > sizes.max_queue)
            {
                sizes.max_queue = current.max_queue;
                advice.reasons.pop();
                advice.reasons.push("A shorter queue would refuse more, so it stays.".into());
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
