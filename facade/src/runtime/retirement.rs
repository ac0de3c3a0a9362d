//! Sees out what a change has replaced: connections, pools and versions of applications.
//!
//! Requests keep what they were routed to, so a part is finished when nothing else refers to it. It
//! is then dropped as a chore, because a handler's stop and drop must not run on a selector.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::shutdown::UNWIND;
use super::{Deployment, Running, RunningListener, Shared};
use crate::bulkhead::Bulkhead;
use crate::request::RequestState;

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// What one change replaced, and is still in use.
#[derive(Clone)]
pub(crate) struct Draining {
    pub(crate) since: Instant,
    /// Whether the grace period has passed, and the rest was told to stop.
    pub(crate) overdue: bool,
    pub(crate) connections: Vec<Arc<RunningListener>>,
    pub(crate) bulkheads: Vec<Arc<Bulkhead>>,
    pub(crate) deployments: Vec<Arc<Deployment>>,
    /// Every pool that may run a request of `deployments`, whether it was replaced or not.
    hosts: Vec<Weak<Bulkhead>>,
}

#[derive(Default)]
struct DrainList {
    retirees: Vec<Draining>,
    tended: bool,
}

pub(crate) struct Retirement {
    ward: Arc<Mutex<DrainList>>,
    grace: Duration,
}

fn left_out<T>(
    old: impl IntoIterator<Item = Arc<T>>,
    new: &mut dyn Iterator<Item = &Arc<T>>,
) -> Vec<Arc<T>> {
    let kept: std::collections::HashSet<_> = new.map(Arc::as_ptr).collect();
    old.into_iter().filter(|part| !kept.contains(&Arc::as_ptr(part))).collect()
}

impl Retirement {
    pub(super) fn new(grace: Duration) -> Self {
        Self { ward: Arc::default(), grace }
    }

    pub(crate) fn retirees(&self) -> Vec<Draining> {
        self.ward.lock().retirees.clone()
    }

    pub(super) fn retire(&self, old: Running, new: &Running, shared: &Arc<Shared>) {
        let hosts = old.bulkheads.values().map(Arc::downgrade).collect();
        let retirees = Draining {
            since: Instant::now(),
            overdue: false,
            connections: left_out(old.connections, &mut new.connections.iter()),
            bulkheads: left_out(old.bulkheads.into_values(), &mut new.bulkheads.values()),
            deployments: left_out(old.deployments, &mut new.deployments.iter()),
            hosts,
        };
        if retirees.is_empty() {
            return;
        }
        retirees.connections.iter().for_each(|open| open.close());
        retirees
            .deployments
            .iter()
            .for_each(|deployment| deployment.context.retired.store(true, Relaxed));
        let mut ward = self.ward.lock();
        ward.retirees.push(retirees);
        if !ward.tended {
            let (own, shared, grace) = (Arc::clone(&self.ward), Arc::clone(shared), self.grace);
            // If the system refuses the thread, the next change tries again.
            ward.tended = thread::Builder::new()
                .name("retirement".into())
                .spawn(move || tend(&own, &shared, grace))
                .is_ok();
        }
    }

    /// Hands all that is left to a shutdown.
    pub(super) fn take(&self) -> Vec<Draining> {
        std::mem::take(&mut self.ward.lock().retirees)
    }
}

fn tend(ward: &Mutex<DrainList>, shared: &Shared, grace: Duration) {
    let mut tended = true;
    while tended {
        thread::sleep(CHECK_INTERVAL);
        let mut ward = ward.lock();
        let finished: Vec<_> = ward.retirees.iter_mut().map(Draining::take_finished).collect();
        ward.retirees.retain(|retirees| !retirees.is_empty());
        let overdue =
            ward.retirees.iter_mut().filter(|it| !it.overdue && it.since.elapsed() >= grace);
        let overdue: Vec<_> = overdue.map(Draining::mark_overdue).collect();
        tended = !ward.retirees.is_empty();
        ward.tended = tended;
        drop(ward);
        // Both run the user's code, which must hold up no other retirement.
        for finished in finished.into_iter().filter(|it| !it.is_empty()) {
            shared.run_in_background(move || drop(finished));
        }
        for overdue in overdue {
            shared.run_in_background(move || overdue.cut_off());
        }
    }
}

impl Draining {
    fn is_empty(&self) -> bool {
        self.connections.is_empty() && self.bulkheads.is_empty() && self.deployments.is_empty()
    }

    fn take_finished(&mut self) -> Self {
        Self {
            connections: self.connections.extract_if(.., |open| open.count() == 0).collect(),
            bulkheads: self
                .bulkheads
                .extract_if(.., |bulkhead| Arc::strong_count(bulkhead) == 1)
                .collect(),
            deployments: self
                .deployments
                .extract_if(.., |deployment| !deployment.is_in_use())
                .collect(),
            hosts: Vec::new(),
            ..*self
        }
    }

    fn mark_overdue(&mut self) -> Self {
        self.overdue = true;
        self.clone()
    }

    fn cut_off(&self) {
        self.connections.iter().flat_map(|open| &open.connections).for_each(|it| it.abort());
        let mounts = self.deployments.iter().flat_map(|deployment| &deployment.mounts);
        mounts.for_each(|mounted| mounted.expired.store(true, Relaxed));
        for bulkhead in &self.bulkheads {
            tracing::warn!(
                pool = bulkhead.id(),
                "a replaced pool has outlived the grace period; interrupting it"
            );
            bulkhead.pool.shutdown_now();
        }
        self.interrupt_expired_requests();
        thread::sleep(UNWIND);
        self.deployments.iter().rev().for_each(|deployment| deployment.stop());
    }

    fn interrupt_expired_requests(&self) {
        let workers = self.hosts.iter().filter_map(Weak::upgrade).flat_map(|it| it.pool.workers());
        for task in workers.filter_map(|worker| worker.task()) {
            if let Some(visit) = task.subject().as_deref().and_then(RequestState::of)
                && visit.route.mounted.expired.load(Relaxed)
            {
                task.interrupt();
            }
        }
    }
}
