//! The graceful shutdown, step by step, and what it reports.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use cofferdam_pool::Pool;
use parking_lot::{Condvar, Mutex};

use super::threads::with_request;
use super::{Engine, RunningListener, run_in_background};
use crate::bulkhead::Bulkhead;
use crate::request::CutOff;

/// How often a wait looks whether it was aborted.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long what was cut off or interrupted gets to unwind.
pub(crate) const UNWIND_TIME: Duration = Duration::from_millis(200);
/// How long closing connections by force may take, and stopping the handlers, whatever the grace.
const FORCED_STEP_TIMEOUT: Duration = Duration::from_secs(2);

/// How a shutdown ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every request was finished.
    Idle,
    /// The grace period ended, or the wait was aborted, before these were.
    RequestsActive(Vec<CutOff>),
}

#[derive(Default)]
struct Progress {
    begun: bool,
    aborted: bool,
    /// The process that has taken over, if the shutdown is the end of an upgrade.
    successor: Option<u32>,
    /// Whether the process has been told to stop since then.
    leaves_successor: bool,
    outcome: Option<Outcome>,
}

#[derive(Default)]
pub struct Shutdown {
    progress: Mutex<Progress>,
    changed: Condvar,
}

impl Shutdown {
    /// Turns readiness off. Returns whether the caller is the first, and so must `shut_down`.
    pub fn begin(&self) -> bool {
        !std::mem::replace(&mut self.progress.lock().begun, true)
    }

    /// Like [`begin`](Self::begin), because the process `pid` has taken over.
    pub fn begin_for_successor(&self, pid: u32) -> bool {
        let mut progress = self.progress.lock();
        if !progress.begun {
            progress.successor = Some(pid);
        }
        !std::mem::replace(&mut progress.begun, true)
    }

    pub fn successor(&self) -> Option<u32> {
        self.progress.lock().successor
    }

    /// After an upgrade, makes the shutdown end once the requests are answered, as any other does.
    /// Returns false if it does that already.
    pub fn leave_successor(&self) -> bool {
        let mut progress = self.progress.lock();
        progress.successor.is_some() && !std::mem::replace(&mut progress.leaves_successor, true)
    }

    pub fn has_begun(&self) -> bool {
        self.progress.lock().begun
    }

    pub fn abort(&self) {
        self.progress.lock().aborted = true;
        self.changed.notify_all();
    }

    pub fn wait(&self) -> Outcome {
        let mut progress = self.progress.lock();
        loop {
            match &progress.outcome {
                Some(outcome) => return outcome.clone(),
                None => self.changed.wait(&mut progress),
            }
        }
    }

    /// Repeats `step` until it succeeds, `limit` passes or the shutdown is aborted. Each step must
    /// wait for at most `POLL_INTERVAL`.
    fn retry_until(&self, began: Instant, limit: Duration, mut step: impl FnMut() -> bool) {
        while !self.progress.lock().aborted && began.elapsed() < limit && !step() {}
    }
}

impl Engine {
    pub fn shutdown_then(self: &Arc<Self>, report: impl FnOnce(Outcome) + Send + 'static) {
        let (engine, (tell, told)) = (Arc::clone(self), oneshot::channel());
        thread::spawn(move || {
            if told.recv() == Ok(true) {
                engine.shut_down();
            }
            report(engine.shutdown.wait());
        });
        // Only now, so that a refused thread leaves no shutdown that nobody runs.
        _ = tell.send(self.shutdown.begin());
    }

    /// Shuts down on a new thread, unless that has begun. If the system refuses the thread,
    /// `instead` must call [`shut_down`](Self::shut_down).
    pub fn begin_shutdown(self: Arc<Self>, instead: impl FnOnce(Arc<Self>)) {
        let engine = Arc::clone(&self);
        if self.shutdown.begin()
            && thread::Builder::new().spawn(move || engine.shut_down()).is_err()
        {
            instead(self);
        }
    }

    /// Runs the shutdown that the caller has begun.
    pub fn shut_down(&self) {
        let (shutdown, settings) = (&self.shutdown, &self.settings);
        tracing::info!(in_flight = self.shared.in_flight.load(Relaxed), "shutting down");
        shutdown.changed.wait_while_for(
            &mut shutdown.progress.lock(),
            |it| !it.aborted && it.successor.is_none(),
            settings.shutdown_delay,
        );

        // A change that was under way finishes first. Later ones are refused.
        let began = Instant::now();
        shutdown.retry_until(began, settings.grace, || {
            self.changing.try_lock_for(POLL_INTERVAL).is_some()
        });
        let (running, draining) = (self.running.load_full(), self.retirement.take());
        self.shared.draining.store(true, Relaxed);
        crate::request::changes::announce();
        for listener in &running.connections {
            listener.close();
        }

        let replaced_listeners = draining.iter().flat_map(|it| &it.connections);
        let listeners: Vec<_> = running.connections.iter().chain(replaced_listeners).collect();
        let replaced_pools = draining.iter().flat_map(|it| &it.bulkheads);
        let bulkheads: Vec<_> = running.bulkheads.values().chain(replaced_pools).collect();
        let mut cut_off = self.drain(&listeners, &bulkheads, began);
        cut_off.extend(self.stop_pools(&bulkheads, began));

        self.stop_handlers(began);
        self.sampler.stop();
        self.watchdog.stop();
        self.wait_for_upstreams(&bulkheads);
        if let Some(upgrades) = &settings.upgrades {
            upgrades.close();
        }
        drop(self.reactor.lock().take());

        let outcome = log_outcome(cut_off);
        for extension in &settings.extensions {
            extension.close(&outcome);
        }
        shutdown.progress.lock().outcome = Some(outcome);
        shutdown.changed.notify_all();
    }

    /// After an upgrade, stays while the new process counts on this one.
    fn wait_for_upstreams(&self, bulkheads: &[&Arc<Bulkhead>]) {
        let may_end = || {
            self.shutdown.progress.lock().leaves_successor
                || !self.is_needed_by_successor(bulkheads)
        };
        if self.shutdown.successor().is_some() && !may_end() {
            tracing::info!("upgrade: staying until the upstreams have finished the old requests");
            self.shutdown.retry_until(Instant::now(), Duration::MAX, || {
                thread::sleep(POLL_INTERVAL);
                may_end()
            });
        }
    }

    /// Waits for the connections to close, and returns the requests on those that had to be closed.
    fn drain(
        &self,
        listeners: &[&Arc<RunningListener>],
        bulkheads: &[&Arc<Bulkhead>],
        began: Instant,
    ) -> Vec<CutOff> {
        let all: Vec<_> = listeners.iter().flat_map(|listener| &listener.connections).collect();
        // The requests of a test server come over no connection.
        let have_closed = || match self.uses_sockets {
            true => all.iter().all(|connections| connections.wait_closed(POLL_INTERVAL)),
            false => self.wait_for_in_flight(0, POLL_INTERVAL),
        };
        self.shutdown.retry_until(began, self.settings.grace, have_closed);
        self.refuse_queued(bulkheads);
        *self.shared.cut_off.lock() = Some(Vec::new());
        for connections in &all {
            connections.abort();
        }
        for connections in &all {
            connections.wait_closed(FORCED_STEP_TIMEOUT);
        }
        // A connection may count as closed a moment before its requests have reported.
        self.wait_for_in_flight(0, FORCED_STEP_TIMEOUT);
        let mut cut_off = self.shared.cut_off.lock().take().unwrap_or_default();
        cut_off.extend(listeners.iter().flat_map(|listener| still_arriving(listener)));
        cut_off
    }

    /// A request that never started gets a 503, which tells its client that a retry is safe.
    fn refuse_queued(&self, bulkheads: &[&Arc<Bulkhead>]) {
        let queued: usize = bulkheads.iter().map(|bulkhead| bulkhead.queued()).sum();
        let others = self.shared.in_flight.load(Relaxed).saturating_sub(queued);
        for bulkhead in bulkheads {
            bulkhead.refuse_queued();
        }
        self.wait_for_in_flight(others, FORCED_STEP_TIMEOUT);
    }

    fn wait_for_in_flight(&self, at_most: usize, limit: Duration) -> bool {
        let (began, are_few) = (Instant::now(), || self.shared.in_flight.load(Relaxed) <= at_most);
        while !are_few() && began.elapsed() < limit {
            thread::sleep(Duration::from_millis(1));
        }
        are_few()
    }

    /// A stop may wait for what a stuck request holds, so it is not waited for without end.
    fn stop_handlers(&self, began: Instant) {
        let Some(stops) = run_in_background(self.handlers.stop_all_job()) else { return };
        let Err(stops) = stops.join_timeout(FORCED_STEP_TIMEOUT) else { return };
        self.shutdown.retry_until(began, self.settings.grace, || {
            thread::sleep(POLL_INTERVAL);
            stops.is_finished()
        });
        if !stops.is_finished() {
            tracing::warn!("a handler has not stopped within the grace period; leaving it");
        }
    }

    /// Waits for handlers that outlast their clients, and returns those that had to be interrupted.
    fn stop_pools(&self, bulkheads: &[&Arc<Bulkhead>], began: Instant) -> Vec<CutOff> {
        let pools = || bulkheads.iter().map(|bulkhead| &bulkhead.pool);
        let have_ended = || pools().all(|pool| pool.await_termination(POLL_INTERVAL));
        self.shutdown.retry_until(began, self.settings.grace, have_ended);
        let tasks = pools().flat_map(Pool::workers).filter_map(|worker| worker.task());
        let unfinished = tasks.filter_map(|task| {
            with_request(&task, |state| (!state.has_returned()).then(|| CutOff::of(state)))?
        });
        let unfinished = unfinished.collect();
        for bulkhead in bulkheads.iter().filter(|it| !it.pool.is_terminated()) {
            let pool = bulkhead.pool.clone();
            bulkhead.interrupt_in_background(move || drop(pool.shutdown_now()));
        }
        let interrupted = Instant::now();
        for pool in pools() {
            pool.await_termination(UNWIND_TIME.saturating_sub(interrupted.elapsed()));
        }
        unfinished
    }
}

fn still_arriving(listener: &RunningListener) -> impl Iterator<Item = CutOff> {
    let clients = listener.connections.iter().flat_map(|connections| connections.cut_short());
    clients.map(|client| CutOff {
        request: format!("a request still arriving from {client}"),
        pool: listener.dispatcher.pool_id(),
    })
}

fn log_outcome(mut cut_off: Vec<CutOff>) -> Outcome {
    let mut seen = HashSet::new();
    cut_off.retain(|it| seen.insert(it.request.clone()));
    if cut_off.is_empty() {
        tracing::info!("stopped: Idle");
        return Outcome::Idle;
    }
    cut_off.iter().for_each(|request| tracing::warn!("cut off: {request}"));
    tracing::warn!("stopped: RequestsActive, {} cut off", cut_off.len());
    Outcome::RequestsActive(cut_off)
}
