//! The view of a layer that the `cofferdam` crate's watchdog, metrics and dashboard read.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::records::{LossTotals, RecentLosses, RunningRequest};
use super::shared::{Shared, now};
use crate::Histogram;
use crate::admission::{Admission, Blame, FenceEvent, RouteStats, Stats};

/// While one lives, the layer keeps records, and leaves it to the monitor to report fences.
pub struct Monitor(Arc<Shared>);

/// A layer's counts since it was first monitored.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Answers by the class of their status, from 1xx to 5xx, with the refusals.
    pub answers: [u64; 5],
    /// The requests that got no good answer.
    pub losses: LossTotals,
    /// The time from arrival to a place.
    pub queue_wait: Histogram,
    /// The time in a place.
    pub service_time: Histogram,
}

impl Monitor {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        shared.records.monitors.fetch_add(1, Relaxed);
        Self(shared)
    }

    /// What admits the layer's requests.
    pub fn admission(&self) -> &Admission {
        &self.0.admission
    }

    /// The counts now.
    pub fn stats(&self) -> Stats {
        self.0.admission.stats()
    }

    /// How many requests may wait, if there is a limit.
    pub fn queue_limit(&self) -> Option<usize> {
        self.0.limits.lock().queue
    }

    /// Sets the number of places and the limit of the queue.
    pub fn resize(&self, places: usize, queue: Option<usize>) {
        self.0.configure(|limits| (limits.places, limits.queue) = (places, queue));
    }

    /// The counts so far.
    pub fn totals(&self) -> Totals {
        let records = &self.0.records;
        let (mut queue_wait, service_time) =
            (records.queue_wait.snapshot(), records.service_time.snapshot());
        queue_wait.add_zeros(service_time.count().saturating_sub(queue_wait.count()));
        Totals {
            answers: records.answers.each_ref().map(|count| count.load(Relaxed)),
            losses: records.losses.lock().totals,
            queue_wait,
            service_time,
        }
    }

    /// Each route's name, and what is known of it.
    pub fn routes(&self) -> Vec<(Arc<str>, RouteStats)> {
        let routes = self.0.admission.routes(now()).into_iter();
        routes.map(|stats| (self.route_name(stats.route), stats)).collect()
    }

    /// Each label that explains late requests, in words, and what is known of it.
    pub fn blamed(&self) -> Vec<(Arc<str>, Blame)> {
        let blamed = self.0.admission.blamed(now()).into_iter();
        blamed.map(|it| (self.0.label_name(it.label, it.name.as_deref(), it.route), it)).collect()
    }

    /// The name of the route with this number.
    pub fn route_name(&self, route: u64) -> Arc<str> {
        self.0.route_name(route)
    }

    /// The requests that hold a place and are waiting for something.
    pub fn running(&self) -> Vec<Arc<RunningRequest>> {
        self.0.records.running.lock().values().cloned().collect()
    }

    /// Takes the details of the losses since the last call.
    pub fn take_recent_losses(&self) -> RecentLosses {
        mem::take(&mut self.0.records.losses.lock().recent)
    }

    /// Checks the fences, and takes those that have changed. Call it a few times a second.
    pub fn take_fence_events(&self) -> Vec<(Arc<str>, FenceEvent)> {
        self.0.tick(now());
        mem::take(&mut self.0.records.fence_events.lock())
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.0.records.monitors.fetch_sub(1, Relaxed);
    }
}
