//! Hands alerts to the log and the sinks, without ever waiting for one of them.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Instant;
use std::{io, thread};

use parking_lot::Mutex;

use crate::Alert;
use crate::alert::Origin;
use crate::coverage::Coverage;
use crate::log::Entry;
use crate::sink::{Sink, deliver, undelivered};

const SINK_QUEUE: usize = 256;
const LOG_QUEUE: usize = 4096;

/// The sending end of every queue. Once all its clones are dropped, the threads finish what is
/// queued and end.
#[derive(Clone)]
pub(crate) struct Outbox {
    log: SyncSender<Entry>,
    lost_log_entries: Arc<AtomicUsize>,
    sinks: Vec<SyncSender<Arc<Alert>>>,
    origin: Arc<Mutex<Origin>>,
    coverage: Arc<Mutex<Coverage>>,
}

/// Tells when the threads of an [`Outbox`] have ended: each holds a sender that it never uses.
pub(crate) struct Flushed {
    ended: Receiver<Infallible>,
    /// Dropping these ends each sink's pause between two attempts.
    pauses: Vec<Sender<Infallible>>,
}

impl Outbox {
    pub(crate) fn start(sinks: Vec<Box<dyn Sink>>) -> io::Result<(Self, Flushed)> {
        let (alive, ended) = mpsc::channel();
        let lost_log_entries = Arc::new(AtomicUsize::new(0));
        let lost = Arc::clone(&lost_log_entries);
        let log = serve("watchdog-log", LOG_QUEUE, alive.clone(), move |entry: Entry| {
            entry.write();
            if let lost @ 1.. = lost.swap(0, Ordering::Relaxed) {
                Entry::Error(format!("The log was too slow: {lost} entries were lost")).write();
            }
        })?;
        let mut pauses = Vec::new();
        let sinks = sinks.into_iter().map(|mut sink| {
            let (pause, stop) = mpsc::channel();
            pauses.push(pause);
            let deliver = move |alert: Arc<Alert>| deliver(&mut *sink, &alert, &stop);
            serve("watchdog-sink", SINK_QUEUE, alive.clone(), deliver)
        });
        let sinks = sinks.collect::<io::Result<_>>()?;
        Ok((
            Self { log, lost_log_entries, sinks, origin: Arc::default(), coverage: Arc::default() },
            Flushed { ended, pauses },
        ))
    }

    pub(crate) fn log(&self, entry: Entry) {
        if self.log.try_send(entry).is_err() {
            self.lost_log_entries.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(crate) fn set_origin(&self, origin: Origin) {
        *self.origin.lock() = origin;
    }

    pub(crate) fn post(&self, alert: Alert) {
        let (origin, posted) = (self.origin.lock().clone(), Some(Instant::now()));
        let is_covered = self.coverage.lock().note(&alert);
        let alert = Arc::new(Alert { origin, posted, is_covered, ..alert });
        self.log(Entry::Alert(Arc::clone(&alert)));
        if alert.incident().is_some_and(|incident| !incident.is_announced) {
            return;
        }
        for sink in &self.sinks {
            if sink.try_send(Arc::clone(&alert)).is_err() {
                self.log(undelivered(&alert, "the sink's queue is full"));
            }
        }
    }
}

impl Flushed {
    pub(crate) fn wait_until(self, deadline: Instant) {
        drop(self.pauses);
        // Either error ends the wait: every thread has ended, or the time is up.
        let Err(_) = self.ended.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    }
}

/// Starts a thread that gives each item of a bounded queue to `handle`.
fn serve<T: Send + 'static>(
    name: &str,
    capacity: usize,
    alive: Sender<Infallible>,
    handle: impl FnMut(T) + Send + 'static,
) -> io::Result<SyncSender<T>> {
    let (sender, queue) = mpsc::sync_channel(capacity);
    thread::Builder::new().name(name.to_owned()).spawn(move || {
        queue.into_iter().for_each(handle);
        drop(alive);
    })?;
    Ok(sender)
}
