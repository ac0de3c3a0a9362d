//! Shows a pool's workers and held places to the watchdog.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::time::Instant;

use cofferdam_connector::blocking::{Abort, WaitingOn};
use cofferdam_monitor::{PoolSample, TaskSample, Watchdog, Watched, WorkerSample};
use cofferdam_pool::{Worker, task};

use super::{Bulkhead, HeldPlace, Interrupt};

impl Bulkhead {
    /// Starts, changes or ends the watch, as the settings now say.
    pub(crate) fn update_watch(self: &Arc<Self>, watchdog: &Watchdog) {
        let mut watch = self.watch.lock();
        match (self.settings.load().policy.clone(), &*watch) {
            (None, _) => *watch = None,
            (Some(policy), Some(watch)) => watch.set_policy(policy),
            (Some(policy), None) => {
                let watched = WatchedBulkhead(Arc::downgrade(self));
                *watch = Some(watchdog.watch(self.id(), watched, policy));
            }
        }
    }

    /// Returns the worker threads. Each held place hides an idle one, because it takes its place.
    pub(crate) fn visible_workers(&self, held_places: usize) -> Vec<Worker> {
        let (mut workers, mut to_hide) = (self.pool.workers(), held_places);
        workers.retain(|worker| {
            let is_hidden = to_hide > 0 && worker.task().is_none();
            to_hide -= usize::from(is_hidden);
            !is_hidden
        });
        workers
    }
}

/// Weak, because the pool owns its watch.
struct WatchedBulkhead(Weak<Bulkhead>);

impl Watched for WatchedBulkhead {
    fn sample(&self, now: Instant) -> PoolSample {
        let Some(bulkhead) = self.0.upgrade() else { return PoolSample::new(0, 0, []) };
        let (size, held) = (bulkhead.settings.load().size.clone(), bulkhead.held.all());
        let workers = bulkhead.visible_workers(held.len());
        let workers = workers.iter().map(|worker| sample_worker(worker, now));
        let places = held.iter().filter_map(|place| sample_place(place, now));
        PoolSample::new(*size.start(), *size.end(), workers.chain(places))
    }

    fn interrupt(&self, id: u64) {
        let Some(bulkhead) = self.0.upgrade() else { return };
        let has_id = |it: &&Arc<HeldPlace>| it.sample(Instant::now()).is_some_and(|it| it.id == id);
        match bulkhead.held.all().iter().find(has_id) {
            Some(place) => place.interrupt(Interrupt::GiveUp),
            None => bulkhead.pool.interrupt(id),
        }
    }

    fn set_replacements(&self, count: usize) {
        let Some(bulkhead) = self.0.upgrade() else { return };
        bulkhead.pool.set_replacements(count);
        if bulkhead.capacity.lock().replacements != count {
            bulkhead.update_capacity(|capacity| capacity.replacements = count);
        }
    }
}

fn sample_worker(worker: &Worker, now: Instant) -> WorkerSample {
    let task = worker.task().map(|task| {
        let mut sample = TaskSample::new(task.id(), task.busy_for(now));
        if let Some(subject) = task.subject() {
            sample = sample.subject(subject);
        }
        with_activity(sample, task.activity())
    });
    WorkerSample::new(worker.thread_name()).os_thread_id(worker.os_thread_id()).task(task)
}

/// A held place gets no replacement, because the pool's size is what protects the upstream.
fn sample_place(held: &HeldPlace, now: Instant) -> Option<WorkerSample> {
    let place = held.sample(now)?;
    let task = TaskSample::new(place.id, place.busy_for).subject(Arc::clone(&held.subject));
    Some(WorkerSample::new(place.name).task(with_activity(task.replaceable(false), place.activity)))
}

fn with_activity(task: TaskSample, activity: Option<String>) -> TaskSample {
    match activity {
        Some(label) => task.activity(label),
        None => task,
    }
}

/// Lets an interrupt end the connector's waits, and keeps a slow client off the watchdog's clock.
pub(super) fn supervise_wait(on: WaitingOn, abort: Abort) -> Box<dyn Any> {
    Box::new((
        task::on_interrupt(move || abort.abort()),
        (on == WaitingOn::Client).then(task::unwatched),
    ))
}
