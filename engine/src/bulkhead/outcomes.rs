//! What became of one pool's requests since the sampler last looked, and its verdict then.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cofferdam_monitor::journal::{Fate, Health, Loss, Reading, RequestSample};
use cofferdam_pool::admission::Label;
use parking_lot::Mutex;

use super::fences::label_key;
use super::{Bulkhead, Refusal};
use crate::request::{Finished, RequestState};

/// So few are described in a second that a flood of refusals stays cheap.
const SAMPLES: usize = 4;
/// A route's good answers are counted for this long after a failure.
const WATCHED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Outcomes {
    answered: AtomicU64,
    answer_micros: AtomicU64,
    /// A bit for each route in `failed_routes`, so that other routes' answers take no lock.
    failed_route_bits: AtomicU64,
    details: Mutex<Details>,
    /// How many requests had given up their places at the last look.
    finished_before: AtomicU64,
    pub(crate) health: Mutex<Health>,
}

#[derive(Default)]
struct Details {
    /// How many of each sort were lost, and when the first of them arrived.
    losses: HashMap<LossKey, (u64, Instant)>,
    samples: Vec<RequestSample>,
    /// When each last failed, and its good answers since the last look.
    failed_routes: HashMap<u64, (Instant, u64)>,
}

#[derive(PartialEq, Eq, Hash)]
struct LossKey {
    fate: Fate,
    route: u64,
    label: Option<Label>,
    upstream: Option<Arc<str>>,
}

impl Outcomes {
    pub(crate) fn record(&self, state: &RequestState, request: &Finished<'_>) {
        // The operator asked for it, so it is no incident.
        if request.refusal.is_some_and(Refusal::is_by_rule) {
            return;
        }
        let (route, fate) = (state.route.key, request.fate());
        if matches!(fate, None | Some(Fate::Failed)) {
            self.answered.fetch_add(1, Relaxed);
            self.answer_micros.fetch_add(request.timing.until_answer().as_micros() as u64, Relaxed);
        }
        let Some(fate) = fate else { return self.count_success(route) };
        let key = LossKey { fate, route, label: state.blamed_label(), upstream: state.upstream() };
        let mut details = self.details.lock();
        let (count, first) = details.losses.entry(key).or_insert((0, state.meta.at));
        (*count, *first) = (*count + 1, state.meta.at.min(*first));
        if fate == Fate::Failed {
            let now = request.timing.finished;
            details.failed_routes.entry(route).or_insert((now, 0)).0 = now;
            self.failed_route_bits.fetch_or(bit(route), Relaxed);
        }
        if details.samples.len() < SAMPLES {
            let status = request.status.filter(|_| fate != Fate::GivenUp);
            details
                .samples
                .push(state.sample(Some(status.map_or(Finished::CLIENT_LEFT, u16::from))));
        }
    }

    fn count_success(&self, route: u64) {
        if self.failed_route_bits.load(Relaxed) & bit(route) != 0
            && let Some((_, successes)) = self.details.lock().failed_routes.get_mut(&route)
        {
            *successes += 1;
        }
    }
}

fn bit(route: u64) -> u64 {
    1 << (route % 61)
}

impl RequestState {
    /// `status` is `None` while it runs.
    pub(crate) fn sample(&self, status: Option<u16>) -> RequestSample {
        RequestSample {
            id: self.meta.id.to_string(),
            request: format!("{} {}", self.meta.method, self.url()),
            route: self.route.bulkhead.learned_name(self.route.key),
            upstream: self.upstream().map(|name| name.to_string()),
            status,
        }
    }
}

impl Bulkhead {
    /// Returns the verdict that the sampler last gave.
    pub fn health(&self) -> Health {
        *self.outcomes.health.lock()
    }

    /// A route such as `* /shop/*` stands for all paths that are not learned yet, so it says
    /// nothing about an incident.
    fn learned_name(&self, route: u64) -> Option<String> {
        self.route_name(route).filter(|name| !name.starts_with('*'))
    }

    /// Returns the counts so far, and starts counting afresh.
    pub(crate) fn take_counts(&self, now: Instant) -> Reading {
        let (outcomes, finished) = (&self.outcomes, self.counters.service_time.snapshot().count());
        let mut details = outcomes.details.lock();
        details.failed_routes.retain(|_, (failed_at, _)| now < *failed_at + WATCHED_FOR);
        let bits = details.failed_routes.keys().fold(0, |bits, route| bits | bit(*route));
        outcomes.failed_route_bits.store(bits, Relaxed);
        let successes: Vec<_> =
            details.failed_routes.iter_mut().map(|(id, it)| (*id, mem::take(&mut it.1))).collect();
        let (losses, samples) = (mem::take(&mut details.losses), mem::take(&mut details.samples));
        drop(details);

        let total = |fate| losses.iter().filter(|it| it.0.fate == fate).map(|it| it.1.0).sum();
        let describe = |(key, (count, first)): (&LossKey, &(u64, Instant))| Loss {
            fate: key.fate,
            count: *count,
            age: now - *first,
            route: self.learned_name(key.route),
            label: key.label.map(label_key),
            upstream: key.upstream.as_deref().map(str::to_owned),
        };
        let named = |(route, count)| Some((self.learned_name(route)?, count));
        Reading {
            finished: finished.saturating_sub(outcomes.finished_before.swap(finished, Relaxed)),
            answered: outcomes.answered.swap(0, Relaxed),
            answer_time: Duration::from_micros(outcomes.answer_micros.swap(0, Relaxed)),
            failed: total(Fate::Failed),
            refused: total(Fate::Refused),
            abandoned: total(Fate::GivenUp),
            losses: losses.iter().map(describe).collect(),
            successes: successes.into_iter().filter_map(named).collect(),
            lost_requests: samples,
            ..Reading::default()
        }
    }
}
