//! Reads every pool once a second into the journal, and sends the alerts of its incidents.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use cofferdam_monitor::Alert;
use cofferdam_monitor::journal::{Incident, Journal, Reading, Symptom};
use parking_lot::{Mutex, MutexGuard};

use super::{Engine, evidence};
use crate::bulkhead::Bulkhead;
use crate::request::RequestState;

/// The pools start meanwhile.
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// Keeps the journal of a server's health, incidents and history.
pub struct Sampler {
    journal: Mutex<Journal>,
    started: Instant,
    started_since_epoch: Duration,
    /// The thread ends when this is dropped.
    keep_running: Mutex<Option<mpsc::Sender<Infallible>>>,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            journal: Mutex::default(),
            started: Instant::now(),
            started_since_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            keep_running: Mutex::default(),
        }
    }
}

impl Sampler {
    /// It has a thread of its own, so that stuck pools do not hold it up.
    pub(super) fn start(&self, engine: &Arc<Engine>) -> io::Result<()> {
        let (keep_running, stopped) = mpsc::channel();
        *self.keep_running.lock() = Some(keep_running);
        let weak = Arc::downgrade(engine);
        thread::Builder::new().name("sampler".into()).spawn(move || {
            let mut pause = FIRST_PAUSE;
            while let Err(RecvTimeoutError::Timeout) = stopped.recv_timeout(pause)
                && let Some(engine) = weak.upgrade()
            {
                let sampler = &engine.sampler;
                sampler.sample(&engine);
                pause = Duration::from_secs(1) - Duration::new(0, sampler.now().subsec_nanos());
            }
        })?;
        Ok(())
    }

    pub(super) fn stop(&self) {
        self.keep_running.lock().take();
    }

    /// The time since the Unix epoch. Setting the system's clock does not move it.
    pub fn now(&self) -> Duration {
        self.started_since_epoch + self.started.elapsed()
    }

    /// Returns the pools' health, incidents and history.
    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    fn sample(&self, engine: &Engine) {
        let (now, extensions) = (self.now(), &engine.settings.extensions);
        extensions.iter().for_each(|extension| extension.tick(engine));
        let upstreams: Vec<_> = extensions.iter().flat_map(|it| it.upstreams(engine)).collect();
        let upstreams_of = |pool: &str| -> Vec<_> {
            let own = upstreams.iter().filter(|(_, pools)| pools.iter().any(|it| it == pool));
            own.map(|(upstream, _)| upstream.clone()).collect()
        };
        let blamed = engine.fences.blamed();
        let record = |pool: &str, mut reading: Reading| {
            reading.upstreams = upstreams_of(pool);
            let own = blamed.iter().filter(|it| it.pool == pool);
            reading.blamed = own.map(evidence::of_label).collect();
            let mut journal = self.journal();
            // What a shutdown refuses is no incident, and the open ones go to the next process.
            if engine.is_ending() {
                journal.stop_incidents();
            }
            journal.record(now, pool, &reading)
        };
        for bulkhead in engine.running.load_full().bulkheads.values() {
            let has_blame = blamed.iter().any(|it| it.pool == bulkhead.id());
            let health = record(bulkhead.id(), evidence::of_pool(bulkhead, has_blame));
            *bulkhead.outcomes.health.lock() = health;
        }
        for pool in &engine.registered {
            pool.set_health(record(&pool.id, evidence::of_registered(pool)));
        }

        let mut journal = self.journal();
        let changed = journal.finish_round(now);
        let is_hang = |it: &&Incident| it.ended.is_none() && it.symptom == Symptom::Hang;
        let hangs = journal.incidents().filter(is_hang);
        let frozen: Vec<_> = hangs.filter_map(|it| it.upstream().map(str::to_owned)).collect();
        drop(journal);
        extensions.iter().for_each(|extension| extension.mark_frozen(engine, &frozen));
        for bulkhead in engine.running.load().bulkheads.values().filter(|_| !frozen.is_empty()) {
            if upstreams_of(bulkhead.id()).iter().any(|it| !frozen.contains(&it.address)) {
                excuse_requests_at(&frozen, bulkhead);
            }
        }
        for incident in changed {
            engine.watchdog.alert_sender().send(Alert::of_incident(incident));
        }
    }
}

/// Their routes would otherwise be held back from the upstreams that answer them.
fn excuse_requests_at(frozen: &[String], bulkhead: &Bulkhead) {
    for place in bulkhead.held.all() {
        let upstream = RequestState::of(&*place.subject).and_then(RequestState::upstream);
        if upstream.is_some_and(|name| frozen.iter().any(|it| **it == *name)) {
            place.excuse();
        }
    }
}

impl Engine {
    /// Whether it is shutting down, or has handed over to a new process.
    pub fn is_ending(&self) -> bool {
        self.shutdown.has_begun() || self.shared.has_successor()
    }
}
