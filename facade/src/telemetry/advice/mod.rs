//! Suggests sizes from observed arrivals and service times. It changes nothing.

use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::prefixes::{Entry, Load};
use super::traffic::{Traffic, Window};
use crate::bulkhead::Bulkhead;
use crate::request::RequestState;
use crate::runtime::{Running, with_request};
use crate::spec::ServerSpec;

/// Fewer served requests say too little.
const ENOUGH: u64 = 20;
const SMALLEST_MAX: usize = 4;
const LONGEST_QUEUE: usize = 1024;
/// What is left is plain both in XML and in a list of URIs.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Serialize)]
pub(crate) struct Advice {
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

pub(crate) fn advise(running: &Running) -> Vec<Advice> {
    let pools = running.spec.pools();
    pools.map(|pool| Advice::of(&running.bulkheads[&pool.id], &running.spec)).collect()
}

impl Advice {
    fn of(bulkhead: &Bulkhead, spec: &ServerSpec) -> Self {
        let (now, settings) = (Instant::now(), bulkhead.settings.load());
        let (min, max) = settings.size.clone().into_inner();
        let current = Sizes { min, max, max_queue: settings.max_queue };
        let pool = bulkhead.id().to_owned();
        let mut advice =
            Self { pool, current, suggested: None, reasons: Vec::new(), crowding: None };

        let window = observed(bulkhead, now);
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

        let mut load = window.load;
        if let Some(entry) = window.prefixes.crowding(load).filter(|_| is_pressed && !is_pinned) {
            advice.isolate(entry, load, demand(entry.load).sizes(max), spec);
            load = load - entry.load;
        }
        if unserved > 0 {
            advice.reasons.push(format!("{unserved} requests never reached a worker."));
        }
        let blocked = bulkhead.status().blocked_tasks().len();
        if blocked > 0 && advice.crowding.is_none() {
            advice.reasons.push(format!(
                "{blocked} workers are blocked, and more would block too. See what they wait on."
            ));
        } else if load.served < ENOUGH {
            advice
                .reasons
                .push(format!("Under {ENOUGH} recent requests are too few to size it by."));
        } else {
            advice.size_for(demand(load), seconds);
        }
        advice
    }

    fn isolate(&mut self, entry: &Entry, all: Load, sizes: Sizes, spec: &ServerSpec) {
        let prefix = utf8_percent_encode(&entry.prefix, ESCAPED).to_string();
        let share = entry.load.worker_time.div_duration_f64(all.worker_time);
        self.reasons.push(format!(
            "{prefix} in application {} takes {:.0}% of the worker time, at {} a request against {} \
             for the rest. Give it a service group, and list it in no other. What follows is for the rest.",
            entry.app,
            share * 100.0,
            shown(entry.load.service_time()),
            shown((all - entry.load).service_time()),
        ));
        let words =
            prefix.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let mut name = words.collect::<Vec<_>>().join("-");
        let taken = spec.apps.iter().filter(|app| app.id == entry.app).flat_map(|app| &app.pools);
        while name.is_empty() || taken.clone().any(|pool| pool.name == name) {
            name.insert_str(0, "slow-");
        }
        let Sizes { min, max, max_queue } = sizes;
        let service_group = format!(
            "<service-group>\n  <name>{name}</name>\n  <uri>{prefix}</uri>\n  <min>{min}</min>\n  \
             <max>{max}</max>\n  <max-queue>{}</max-queue>\n</service-group>",
            max_queue.unwrap_or_default()
        );
        self.crowding =
            Some(Crowding { application: entry.app.clone(), prefix, share, service_group });
    }

    fn size_for(&mut self, demand: Demand, seconds: f64) {
        // Clients that retry a refusal at once look like a demand without end.
        let ceiling = self.current.max.saturating_mul(2);
        let (Demand { rate, peak_rate, service_time }, sizes) = (demand, demand.sizes(ceiling));
        let (usual, peak) = (rate * service_time, peak_rate * service_time);
        self.reasons.push(format!(
            "Over {seconds:.0} s, {rate:.1} requests a second at {} each need {usual:.1} workers: min {}.",
            shown(service_time),
            sizes.min
        ));
        let rule = match sizes.max {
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
    fn sizes(self, ceiling: usize) -> Sizes {
        let (usual, peak) = (self.rate * self.service_time, self.peak_rate * self.service_time);
        let max = ((peak + 2.0 * peak.sqrt()).ceil() as usize).max(SMALLEST_MAX).min(ceiling);
        let max_queue = ((max as f64 / self.service_time) as usize).clamp(1, LONGEST_QUEUE);
        Sizes { min: (usual.ceil() as usize).clamp(1, max), max, max_queue: Some(max_queue) }
    }
}

/// The recent requests, and those that run now: one that is stuck may never finish.
fn observed(bulkhead: &Bulkhead, now: Instant) -> Window {
    let mut window = Traffic::of(bulkhead).recent(now);
    for task in bulkhead.pool.workers().iter().filter_map(|worker| worker.task()) {
        with_request(&task, |visit| window.add(visit, Load::of_one(Some(task.age(now)))));
    }
    for held in bulkhead.held.all() {
        if let (Some(place), Some(state)) = (held.sample(now), RequestState::of(&*held.subject)) {
            window.add(state, Load::of_one(Some(place.age)));
        }
    }
    window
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
