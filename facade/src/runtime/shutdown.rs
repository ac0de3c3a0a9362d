//! The graceful shutdown, step by step, and what it reports.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use cofferdam_pool::Pool;
use parking_lot::{Condvar, Mutex};

use super::{Engine, RunningListener};
use crate::request::RequestState;

/// How often a wait looks whether it was aborted.
const SLICE: Duration = Duration::from_millis(20);
/// How long what was cut off or interrupted gets to unwind.
pub(crate) const UNWIND: Duration = Duration::from_millis(200);
/// How long closing connections by force may take, and stopping the handlers, whatever the grace.
const LAST_STEP: Duration = Duration::from_secs(2);

/// How a shutdown ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every request was finished.
    Idle,
    /// The grace period ended, or the wait was aborted, before these were.
    RequestsActive(Vec<CutOff>),
}

/// A request that a shutdown did not let finish. It displays as method, URL, id and pool, or
/// as the client and the connection's pool if its head had not arrived whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CutOff {
    request: String,
    pool: String,
}

impl CutOff {
    pub(crate) fn of(visit: &RequestState) -> Self {
        Self { request: visit.to_string(), pool: visit.route.bulkhead.id().into() }
    }

    fn still_arriving(open: &RunningListener) -> impl Iterator<Item = Self> {
        let clients = open.connections.iter().flat_map(|connections| connections.cut_short());
        clients.map(|client| Self {
            request: format!("a request still arriving from {client}"),
            pool: open.dispatcher.pool_id(),
        })
    }

    /// Returns the id of its pool.
    pub fn pool(&self) -> &str {
        &self.pool
    }
}

impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.request, self.pool)
    }
}

#[derive(Default)]
struct Progress {
    begun: bool,
    aborted: bool,
    outcome: Option<Outcome>,
}

#[derive(Default)]
pub(crate) struct Shutdown {
    progress: Mutex<Progress>,
    changed: Condvar,
}

impl Shutdown {
    /// Turns readiness off. Returns whether the caller is the first, and so must `shut_down`.
    pub(crate) fn begin(&self) -> bool {
        !std::mem::replace(&mut self.progress.lock().begun, true)
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.progress.lock().begun
    }

    pub(crate) fn abort(&self) {
        self.progress.lock().aborted = true;
        self.changed.notify_all();
    }

    pub(crate) fn wait(&self) -> Outcome {
        let mut progress = self.progress.lock();
        loop {
            match &progress.outcome {
                Some(outcome) => return outcome.clone(),
                None => self.changed.wait(&mut progress),
            }
        }
    }

    /// Repeats `step`, which waits for up to a slice, until it succeeds, `limit` passes or an abort.
    fn retry_until(&self, began: Instant, limit: Duration, mut step: impl FnMut() -> bool) {
        while !self.progress.lock().aborted && began.elapsed() < limit && !step() {}
    }
}

impl Engine {
    pub(crate) fn shutdown_then(self: &Arc<Self>, report: impl FnOnce(Outcome) + Send + 'static) {
        let (engine, first) = (Arc::clone(self), self.shutdown.begin());
        thread::spawn(move || {
            if first {
                engine.shut_down();
            }
            report(engine.shutdown.wait());
        });
    }

    /// Shuts down on a new thread, unless that has begun. With no thread to be had, it falls to
    /// `instead` to call [`shut_down`](Self::shut_down).
    #[cfg(any(feature = "signals", feature = "admin"))]
    pub(crate) fn begin_shutdown(self: Arc<Self>, instead: impl FnOnce(Arc<Self>)) {
        let engine = Arc::clone(&self);
        if self.shutdown.begin()
            && thread::Builder::new().spawn(move || engine.shut_down()).is_err()
        {
            instead(self);
        }
    }

    /// Runs the shutdown that the caller has [begun](Shutdown::begin).
    pub(crate) fn shut_down(&self) {
        let (shutdown, settings) = (&self.shutdown, &self.settings);
        tracing::info!(in_flight = self.shared.in_flight.load(Relaxed), "shutting down");
        shutdown.changed.wait_while_for(
            &mut shutdown.progress.lock(),
            |it| !it.aborted,
            settings.shutdown_delay,
        );

        // A change that was under way finishes first. Later ones are refused.
        let began = Instant::now();
        shutdown.retry_until(began, settings.grace, || self.changing.try_lock_for(SLICE).is_some());
        let (running, retirees) = (self.running.load_full(), self.retirement.take());
        self.shared.draining.store(true, Relaxed);
        running.connections.iter().for_each(|open| open.close());

        let opens =
            running.connections.iter().chain(retirees.iter().flat_map(|it| &it.connections));
        let mut cut_off = self.drain(&opens.collect::<Vec<_>>(), began);
        let bulkheads =
            running.bulkheads.values().chain(retirees.iter().flat_map(|it| &it.bulkheads));
        cut_off.extend(self.stop_pools(&bulkheads.map(|it| &it.pool).collect::<Vec<_>>(), began));

        self.stop_handlers(began);
        self.alerts.watchdog.stop();
        drop(self.reactor.lock().take());

        let outcome = conclude(cut_off);
        #[cfg(feature = "admin")]
        self.admin.close(&outcome);
        shutdown.progress.lock().outcome = Some(outcome);
        shutdown.changed.notify_all();
    }

    /// Waits for the connections to close, and returns the requests on those that had to be closed.
    fn drain(&self, opens: &[&Arc<RunningListener>], began: Instant) -> Vec<CutOff> {
        let all: Vec<_> = opens.iter().flat_map(|open| &open.connections).collect();
        self.shutdown
            .retry_until(began, self.settings.grace, || all.iter().all(|it| it.wait_closed(SLICE)));
        *self.shared.cut_off.lock() = Some(Vec::new());
        all.iter().for_each(|connections| connections.abort());
        all.iter().for_each(|connections| _ = connections.wait_closed(LAST_STEP));
        // A connection may count as closed a moment before its requests have reported.
        let closed = Instant::now();
        while self.shared.in_flight.load(Relaxed) > 0 && closed.elapsed() < LAST_STEP {
            thread::sleep(Duration::from_millis(1));
        }
        let mut cut_off = self.shared.cut_off.lock().take().unwrap_or_default();
        cut_off.extend(opens.iter().flat_map(|open| CutOff::still_arriving(open)));
        cut_off
    }

    /// A stop may wait for what a stuck request holds, so it is not waited for without end.
    fn stop_handlers(&self, began: Instant) {
        let Some(stops) = self.shared.run_in_background(self.handlers.stopper()) else { return };
        let Err(stops) = stops.join_timeout(LAST_STEP) else { return };
        self.shutdown.retry_until(began, self.settings.grace, || {
            thread::sleep(SLICE);
            stops.is_finished()
        });
        if !stops.is_finished() {
            tracing::warn!("a handler has not stopped within the grace period; leaving it");
        }
    }

    /// Waits for handlers that outlast their clients, and returns those that had to be interrupted.
    fn stop_pools(&self, all: &[&Pool], began: Instant) -> Vec<CutOff> {
        all.iter().for_each(|pool| pool.shutdown());
        self.shutdown.retry_until(began, self.settings.grace, || {
            all.iter().all(|it| it.await_termination(SLICE))
        });
        let subjects = all
            .iter()
            .flat_map(|pool| pool.workers())
            .filter_map(|worker| worker.task()?.subject());
        let visits = subjects.filter_map(|subject| {
            RequestState::of(&*subject)
                .filter(|visit| visit.rendezvous.times().1.is_none())
                .map(CutOff::of)
        });
        let unfinished = visits.collect();
        // An interrupt runs the user's closers, which could hang.
        for pool in all.iter().filter(|pool| !pool.is_terminated()) {
            let pool = Pool::clone(pool);
            _ = self.shared.background.execute(move || drop(pool.shutdown_now()));
        }
        let interrupted = Instant::now();
        all.iter().for_each(|pool| {
            _ = pool.await_termination(UNWIND.saturating_sub(interrupted.elapsed()))
        });
        unfinished
    }
}

fn conclude(mut cut_off: Vec<CutOff>) -> Outcome {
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
