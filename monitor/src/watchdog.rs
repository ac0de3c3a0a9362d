//! The thread that checks every watched pool in turn.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io, mem, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::alert::Origin;
use crate::outbox::{Flushed, Outbox};
use crate::report::one_line;
use crate::watch::WatchedEntry;
use crate::{Alert, Policy, Sink, Watch, Watched};

/// How long a stop waits for the log and the sinks.
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// The settings of a [`Watchdog`].
#[must_use]
pub struct WatchdogBuilder {
    sinks: Vec<Box<dyn Sink>>,
    interval: Duration,
    takes_stack_traces: bool,
}

impl WatchdogBuilder {
    /// Adds a sink for the alerts of every pool.
    pub fn sink(mut self, sink: impl Sink) -> Self {
        self.sinks.push(Box::new(sink));
        self
    }

    /// Sets the pause between checks, at least 1 ms. Default: 50 ms.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval: interval.max(Duration::from_millis(1)), ..self }
    }

    /// Whether each report has a [`Stack`](crate::Stack). Default: no.
    ///
    /// To trace a thread that is running, and not asleep, it installs a handler for `SIGURG`.
    #[cfg(feature = "stack-traces")]
    pub fn stack_traces(self, takes_stack_traces: bool) -> Self {
        Self { takes_stack_traces, ..self }
    }

    /// Starts one thread for the checks, one for the log, and one for each sink.
    ///
    /// # Errors
    /// If a thread cannot start.
    pub fn start(self) -> io::Result<Watchdog> {
        let (outbox, flushed) = Outbox::start(self.sinks)?;
        let state = State {
            running: Some((outbox, flushed)),
            takes_stack_traces: self.takes_stack_traces,
            ..State::default()
        };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let patrolled = Arc::clone(&shared);
        let thread = thread::Builder::new().name("watchdog".to_owned());
        thread.spawn(move || patrolled.run(self.interval))?;
        Ok(Watchdog(shared))
    }
}

impl fmt::Debug for WatchdogBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchdogBuilder").field("interval", &self.interval).finish_non_exhaustive()
    }
}

/// Watches any number of pools from one thread, which sleeps while there are none.
///
/// Dropping it [stops](Self::stop) it.
pub struct Watchdog(Arc<Shared>);

impl Watchdog {
    /// Begins the settings of a watchdog that alerts only the log.
    pub fn builder() -> WatchdogBuilder {
        WatchdogBuilder {
            sinks: Vec::new(),
            interval: Duration::from_millis(50),
            takes_stack_traces: false,
        }
    }

    /// Watches a pool, which alerts call `pool_id`, until the returned guard is dropped.
    ///
    /// After [`stop`](Self::stop), the guard does nothing.
    pub fn watch(&self, pool_id: impl AsRef<str>, pool: impl Watched, policy: Policy) -> Watch {
        let mut state = self.0.state.lock();
        let outbox = state.running.as_ref().map(|(outbox, _)| outbox.clone());
        let entry = Arc::new(WatchedEntry::new(
            pool_id.as_ref(),
            pool,
            policy,
            outbox,
            state.takes_stack_traces,
        ));
        if state.running.is_some() {
            state.last_key += 1;
            let key = state.last_key;
            state.entries.insert(key, Arc::clone(&entry));
            self.0.changed.notify_one();
        }
        Watch(entry)
    }

    /// Names the machine and the server in every later alert, to tell copies of a program apart.
    pub fn set_origin(&self, host: &str, server: Option<&str>) {
        if let Some((outbox, _)) = &self.0.state.lock().running {
            outbox.set_origin(Origin { host: Some(one_line(host)), server: server.map(one_line) });
        }
    }

    /// Returns a handle that sends other alerts to this watchdog's log and sinks.
    pub fn alert_sender(&self) -> AlertSender {
        AlertSender(Arc::clone(&self.0))
    }

    /// Ends every watch, and gives the log and the sinks up to a second to deliver what is left.
    pub fn stop(&self) {
        let State { running, entries, .. } = mem::take(&mut *self.0.state.lock());
        self.0.changed.notify_one();
        for entry in entries.values() {
            entry.close();
        }
        if let Some((outbox, flushed)) = running {
            drop(outbox);
            flushed.wait_until(Instant::now() + FLUSH_TIME);
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watchdog").finish_non_exhaustive()
    }
}

/// Sends alerts through a [`Watchdog`], until that stops.
#[derive(Clone)]
pub struct AlertSender(Arc<Shared>);

impl AlertSender {
    /// Queues one line for the log, and the alert for each sink. It waits for none of them.
    pub fn send(&self, alert: Alert) {
        if let Some((outbox, _)) = &self.0.state.lock().running {
            outbox.post(alert);
        }
    }
}

impl fmt::Debug for AlertSender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AlertSender").finish_non_exhaustive()
    }
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` once stopped.
    running: Option<(Outbox, Flushed)>,
    entries: BTreeMap<u64, Arc<WatchedEntry>>,
    last_key: u64,
    takes_stack_traces: bool,
}

impl Shared {
    fn run(&self, interval: Duration) {
        let mut state = self.state.lock();
        while state.running.is_some() {
            if state.entries.is_empty() {
                self.changed.wait(&mut state);
                continue;
            }
            let mut ended = state.entries.clone();
            MutexGuard::unlocked(&mut state, || ended.retain(|_, entry| !entry.check()));
            state.entries.retain(|key, _| !ended.contains_key(key));
            self.changed.wait_while_for(&mut state, |state| state.running.is_some(), interval);
        }
    }
}
