//! The number of workers, as slow requests show it when they take the last one: a quick request is
//! then answered only when one of them ends. All times are in seconds. The simulator's
//! `too_many_long_jobs` needs every number here.

use super::record::NEVER;

/// A number is not believed if it is below the proved one by more than one place in this many.
const TOLERANCE: usize = 4;
/// The number is tried again after this many times the wait that it caused, or the longest.
const KEPT_FOR_WAITS: f64 = 100.0;
const LONGEST_KEPT: f64 = 600.0;

pub(super) struct SlowLimit {
    slow_answer_at: f64,
    /// The number of workers, and until when it is kept to.
    workers: Option<(usize, f64)>,
}

impl SlowLimit {
    pub(super) fn new() -> Self {
        Self { slow_answer_at: NEVER, workers: None }
    }

    /// The places that requests which are not quick may fill, if quick ones need `kept`.
    pub(super) fn places(&self, kept: usize, now: f64) -> usize {
        match self.workers {
            Some((workers, until)) if now < until => workers.saturating_sub(kept),
            Some((workers, _)) => workers,
            None => usize::MAX,
        }
    }

    pub(super) fn note_slow_answer(&mut self, now: f64) {
        self.slow_answer_at = now;
    }

    /// An answer came while this many earlier requests were running.
    pub(super) fn note_overtaking(&mut self, overtaken: usize) {
        self.workers.take_if(|&mut (workers, _)| overtaken >= workers);
    }

    /// A quick request that no other has passed got one of `workers` after `wait`, and no sooner than
    /// `worked_since`. The number that was proved is `sure`.
    pub(super) fn note_wait(&mut self, workers: usize, sure: usize, wait: f64, worked_since: f64) {
        if self.slow_answer_at >= worked_since && workers + sure / TOLERANCE >= sure {
            let until = self.slow_answer_at + LONGEST_KEPT.min(KEPT_FOR_WAITS * wait);
            (self.workers, self.slow_answer_at) = (Some((workers, until)), NEVER);
        }
    }
}
