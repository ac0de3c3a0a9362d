//! What became of one pool's requests since the sampler last looked, and its verdict then.

use std::collections::HashMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use cofferdam_engine::bulkhead::{Bulkhead, Refusal};
use cofferdam_engine::request::{Finished, RequestState};
use cofferdam_monitor::journal::{Health, Reading, RequestSample};
use cofferdam_pool::admission::Label;
use http::StatusCode;
use parking_lot::Mutex;

use super::Traffic;

/// So few are described in a second that a flood of refusals stays cheap.
const SAMPLES: usize = 4;
/// What nginx logs when the client left before there was an answer.
const CLIENT_LEFT: u16 = 499;

#[derive(Default)]
pub(crate) struct Outcomes {
    answered: AtomicU64,
    answer_micros: AtomicU64,
    losses: Mutex<Losses>,
    /// How many requests had given up their places at the last look.
    finished_before: AtomicU64,
    pub(crate) health: Mutex<Health>,
}

#[derive(Default)]
struct Losses {
    failed: u64,
    refused: u64,
    abandoned: u64,
    fenced_by_label: HashMap<Label, u64>,
    samples: Vec<RequestSample>,
}

impl Outcomes {
    pub(crate) fn of(bulkhead: &Bulkhead) -> &Self {
        &Traffic::of(bulkhead).outcomes
    }

    /// `status` is `None` if the client left first.
    pub(crate) fn record(
        &self,
        state: &RequestState,
        status: Option<StatusCode>,
        request: &Finished<'_>,
    ) {
        if let (Some(status), None) = (status, request.refusal) {
            let time = request.timing.queue_wait + request.timing.service.unwrap_or_default();
            self.answered.fetch_add(1, Relaxed);
            self.answer_micros.fetch_add(time.as_micros() as u64, Relaxed);
            if status.as_u16() < 500 {
                return;
            }
        }
        let blamed = (request.refusal == Some(Refusal::Fenced)).then(|| state.blamed_label());
        let mut losses = self.losses.lock();
        match (status, request.refusal) {
            (None, _) => losses.abandoned += 1,
            (_, None) => losses.failed += 1,
            (_, Some(_)) => losses.refused += 1,
        }
        if let Some(label) = blamed.flatten() {
            *losses.fenced_by_label.entry(label).or_default() += 1;
        }
        if losses.samples.len() < SAMPLES {
            losses.samples.push(RequestSample {
                id: state.meta.id.to_string(),
                request: format!("{} {}", state.meta.method, state.url()),
                route: state.route.bulkhead.route_name(state.route.key),
                upstream: state.upstream().map(|name| name.to_string()),
                status: Some(status.map_or(CLIENT_LEFT, |status| status.as_u16())),
            });
        }
    }

    /// Starts counting afresh. Returns the counts so far, and each fenced label's refusals.
    pub(crate) fn take(&self, finished_in_all: u64) -> (Reading, HashMap<Label, u64>) {
        let losses = mem::take(&mut *self.losses.lock());
        let finished_before = self.finished_before.swap(finished_in_all, Relaxed);
        let reading = Reading {
            finished: finished_in_all.saturating_sub(finished_before),
            answered: self.answered.swap(0, Relaxed),
            answer_time: Duration::from_micros(self.answer_micros.swap(0, Relaxed)),
            failed: losses.failed,
            refused: losses.refused,
            abandoned: losses.abandoned,
            lost_requests: losses.samples,
            ..Reading::default()
        };
        (reading, losses.fenced_by_label)
    }
}
