//! Drains the listeners, pools and application versions that a change replaced, then stops them.
//!
//! A part is finished when its counts of connections and requests reach zero. Handlers are stopped
//! on a thread of their own, because a stop is the user's code and may hang.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::shutdown::UNWIND_TIME;
use super::{Deployment, Running, RunningListener, run_in_background};
use crate::bulkhead::Bulkhead;
use crate::request::{RequestState, changes};

const CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// Once the grace period is over, only stuck workers are left, and they may stay for good.
const OVERDUE_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// What one change replaced, and is still in use.
#[derive(Clone)]
pub struct Draining {
    pub since: Instant,
    /// Whether the grace period has passed, and the rest was told to stop.
    pub overdue: bool,
    pub connections: Vec<Arc<RunningListener>>,
    pub bulkheads: Vec<Arc<Bulkhead>>,
    pub deployments: Vec<Arc<Deployment>>,
    /// Every pool that may have a request of `deployments`, whether it was replaced or not.
    pools_in_use: Vec<Weak<Bulkhead>>,
}

#[derive(Default)]
struct DrainList {
    entries: Vec<Draining>,
    has_reaper: bool,
}

pub struct Retirement {
    list: Arc<Mutex<DrainList>>,
    grace: Duration,
}

impl Retirement {
    pub(super) fn new(grace: Duration) -> Self {
        Self { list: Arc::default(), grace }
    }

    pub fn draining(&self) -> Vec<Draining> {
        self.list.lock().entries.clone()
    }

    pub(super) fn retire(&self, old: Running, new: &Running) {
        let pools = old.bulkheads.values().chain(new.bulkheads.values());
        let replaced = Draining {
            since: Instant::now(),
            overdue: false,
            pools_in_use: pools.map(Arc::downgrade).collect(),
            connections: missing_from(old.connections, &new.connections),
            bulkheads: missing_from(old.bulkheads.into_values(), new.bulkheads.values()),
            deployments: missing_from(old.deployments, &new.deployments),
        };
        if replaced.is_empty() {
            return;
        }
        for listener in &replaced.connections {
            listener.close();
        }
        for bulkhead in &replaced.bulkheads {
            bulkhead.retired.store(true, Relaxed);
        }
        for deployment in &replaced.deployments {
            deployment.context.retired.store(true, Relaxed);
        }
        changes::announce();
        let mut list = self.list.lock();
        list.entries.push(replaced);
        if !list.has_reaper {
            let (shared_list, grace) = (Arc::clone(&self.list), self.grace);
            let reaper = thread::Builder::new().name("retirement".into());
            // If the system refuses the thread, the next change tries again.
            list.has_reaper = reaper.spawn(move || reap(&shared_list, grace)).is_ok();
        }
    }

    /// Hands all that is left to a shutdown.
    pub(super) fn take(&self) -> Vec<Draining> {
        std::mem::take(&mut self.list.lock().entries)
    }
}

fn missing_from<'a, T: 'a>(
    old: impl IntoIterator<Item = Arc<T>>,
    new: impl IntoIterator<Item = &'a Arc<T>>,
) -> Vec<Arc<T>> {
    let kept: HashSet<_> = new.into_iter().map(Arc::as_ptr).collect();
    old.into_iter().filter(|part| !kept.contains(&Arc::as_ptr(part))).collect()
}

/// Stops what has finished and cuts off what is overdue, until the list is empty.
fn reap(list: &Mutex<DrainList>, grace: Duration) {
    let mut pause = Some(CHECK_INTERVAL);
    while let Some(duration) = pause {
        thread::sleep(duration);
        let mut list = list.lock();
        let finished: Vec<_> = list.entries.iter_mut().map(Draining::take_finished).collect();
        list.entries.retain(|entry| !entry.is_empty());
        let due = list.entries.iter_mut().filter(|it| !it.overdue && it.since.elapsed() >= grace);
        let overdue: Vec<_> = due.map(Draining::mark_overdue).collect();
        let interval =
            |it: &Draining| if it.overdue { OVERDUE_CHECK_INTERVAL } else { CHECK_INTERVAL };
        pause = list.entries.iter().map(interval).min();
        list.has_reaper = pause.is_some();
        drop(list);
        for finished in finished.into_iter().filter(|it| !it.is_empty()) {
            run_in_background(move || finished.stop());
        }
        for overdue in overdue {
            run_in_background(move || overdue.cut_off());
        }
    }
}

impl Draining {
    fn is_empty(&self) -> bool {
        self.connections.is_empty() && self.bulkheads.is_empty() && self.deployments.is_empty()
    }

    fn take_finished(&mut self) -> Self {
        let connections = self.connections.extract_if(.., |it| it.count() == 0).collect();
        // A connection that is still open can bring its listener's pool another request.
        let no_more_come = self.connections.is_empty();
        Self {
            connections,
            bulkheads: self.bulkheads.extract_if(.., |it| no_more_come && it.is_unused()).collect(),
            deployments: self.deployments.extract_if(.., |it| it.is_unused()).collect(),
            pools_in_use: Vec::new(),
            ..*self
        }
    }

    fn mark_overdue(&mut self) -> Self {
        self.overdue = true;
        self.clone()
    }

    fn stop(&self) {
        for bulkhead in &self.bulkheads {
            bulkhead.close();
        }
        self.stop_handlers();
    }

    fn stop_handlers(&self) {
        for deployment in self.deployments.iter().rev() {
            deployment.stop();
        }
    }

    fn cut_off(&self) {
        for connections in self.connections.iter().flat_map(|listener| &listener.connections) {
            connections.abort();
        }
        for mounted in self.deployments.iter().flat_map(|deployment| &deployment.mounts) {
            mounted.expired.store(true, Relaxed);
        }
        changes::announce();
        for bulkhead in &self.bulkheads {
            tracing::warn!(
                pool = bulkhead.id(),
                "a replaced pool has outlived the grace period; interrupting it"
            );
            bulkhead.refuse_queued();
            bulkhead.pool.shutdown_now();
        }
        for bulkhead in self.pools_in_use.iter().filter_map(Weak::upgrade) {
            interrupt_expired_requests(&bulkhead);
        }
        thread::sleep(UNWIND_TIME);
        self.stop_handlers();
    }
}

/// A request that is at an upstream needs nothing of the old version, so it is left to finish.
fn interrupt_expired_requests(bulkhead: &Bulkhead) {
    for task in bulkhead.pool.workers().iter().filter_map(|worker| worker.task()) {
        if let Some(state) = task.subject().as_deref().and_then(RequestState::of)
            && state.route.mounted.expired.load(Relaxed)
        {
            task.interrupt();
        }
    }
}
