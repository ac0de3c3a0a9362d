//! Writes one request into the records of a monitored layer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Instant;

use http::request::Parts;

use super::outcome::{Outcome, Protocol};
use super::records::{RequestLine, RunningRequest, RunningState};
use super::shared::{Shared, now};
use crate::admission::{Labels, Refusal};
use crate::sync::Mutex;

/// So few lost requests are kept between two readings that a flood of refusals stays cheap.
const SAMPLES: usize = 4;
/// What nginx logs when the client left before there was an answer.
const CLIENT_LEFT: u16 = 499;

pub(super) struct Tracker {
    shared: Arc<Shared>,
    line: RequestLine,
    labels: Labels,
    protocol: Protocol,
    arrived: Instant,
    started: Option<Instant>,
    /// Its entry among the running requests. One that is answered at its first poll never has one.
    listing: Option<Arc<RunningRequest>>,
}

impl Tracker {
    /// Returns `None` if nobody monitors the layer.
    pub(super) fn new(
        shared: &Arc<Shared>,
        head: &Parts,
        labels: &Labels,
        now: Instant,
    ) -> Option<Box<Self>> {
        shared.records.is_monitored().then(|| {
            Box::new(Self {
                shared: Arc::clone(shared),
                line: RequestLine {
                    method: head.method.clone(),
                    uri: head.uri.clone(),
                    route: labels.route(),
                },
                labels: *labels,
                protocol: Protocol::of(&head.headers),
                arrived: now,
                started: None,
                listing: None,
            })
        })
    }

    pub(super) fn start(&mut self, now: Instant) {
        self.started = Some(now);
    }

    pub(super) fn wait_on_client(&self) {
        if let Some(listing) = &self.listing {
            listing.state.lock().busy_since = None;
        }
    }

    /// Lists a request that has a place as running, and is ready once it has been interrupted.
    pub(super) fn poll_interrupt(&mut self, context: &Context<'_>) -> Poll<Protocol> {
        let Some(started) = self.started else { return Poll::Pending };
        let listing = self.listing.get_or_insert_with(|| {
            let (records, waker) = (&self.shared.records, context.waker().clone());
            let state = RunningState { busy_since: Some(started), is_interrupted: false, waker };
            let (id, line, state) = (records.next_id(), self.line.clone(), Mutex::new(state));
            let listing = Arc::new(RunningRequest { id, line, started, state });
            records.running.lock().insert(id, Arc::clone(&listing));
            listing
        });
        let mut state = listing.state.lock();
        state.busy_since.get_or_insert_with(now);
        state.waker.clone_from(context.waker());
        if state.is_interrupted { Poll::Ready(self.protocol) } else { Poll::Pending }
    }

    pub(super) fn finish(&self, outcome: Outcome, now: Instant) {
        let records = &self.shared.records;
        if let Some(listing) = &self.listing {
            records.running.lock().remove(&listing.id);
        }
        if let Some(started) = self.started {
            records.service_time.record((now - started).as_nanos() as u64);
            if started > self.arrived {
                records.queue_wait.record((started - self.arrived).as_nanos() as u64);
            }
        }
        let status = match outcome {
            Outcome::Answered(status) => status.as_u16(),
            Outcome::Failed | Outcome::Panicked => 500,
            Outcome::Refused(_) | Outcome::Interrupted => 503,
            Outcome::Abandoned => return self.record_loss(outcome, CLIENT_LEFT),
        };
        records.answers[usize::from(status / 100).min(5) - 1].fetch_add(1, Relaxed);
        if status >= 500 {
            self.record_loss(outcome, status);
        }
    }

    #[cold]
    fn record_loss(&self, outcome: Outcome, status: u16) {
        let records = &self.shared.records;
        let is_fenced = outcome == Outcome::Refused(Refusal::Fenced);
        let blamed = is_fenced.then(|| self.shared.admission.blamed_among(self.labels)).flatten();
        let losses = &mut *records.losses.lock();
        if let Some(label) = blamed {
            *losses.recent.fenced_by_label.entry(label).or_default() += 1;
        }
        let totals = &mut losses.totals;
        match outcome {
            Outcome::Refused(Refusal::Fenced) => totals.fenced += 1,
            Outcome::Refused(Refusal::WaitedTooLong) => totals.waited_too_long += 1,
            Outcome::Refused(_) => totals.full += 1,
            Outcome::Abandoned => totals.abandoned += 1,
            _ => totals.failed += 1,
        }
        totals.panicked += u64::from(outcome == Outcome::Panicked);
        if losses.recent.samples.len() < SAMPLES {
            let id = self.listing.as_ref().map_or_else(|| records.next_id(), |it| it.id);
            losses.recent.samples.push((id, self.line.clone(), status));
        }
    }
}
