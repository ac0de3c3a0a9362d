//! How some requests ended, and how long they took.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use cofferdam_engine::request::Finished;
use cofferdam_monitor::journal::Fate;
use http::StatusCode;

use super::Load;

/// The buckets of a route's times. They are few, because each is a series for every route.
pub(crate) const TIME_BOUNDS: [Duration; 6] = {
    let ms = Duration::from_millis;
    [ms(10), ms(50), ms(250), ms(1_000), ms(5_000), ms(30_000)]
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts {
    pub(crate) load: Load,
    pub(crate) failed: u64,
    pub(crate) refused: u64,
    pub(crate) given_up: u64,
    /// The sum of the times from arrival to answer. A refusal is no answer.
    pub(crate) answer_time: Duration,
    /// The answers that took no longer than each of `TIME_BOUNDS`.
    pub(crate) within: [u64; TIME_BOUNDS.len()],
}

impl Counts {
    pub(crate) fn of(request: &Finished<'_>) -> Self {
        let (fate, time) = (request.fate(), request.timing.until_answer());
        let is_answered = matches!(fate, None | Some(Fate::Failed));
        Self {
            load: Load::of_one(request.timing.service),
            failed: (fate == Some(Fate::Failed)).into(),
            refused: (fate == Some(Fate::Refused)).into(),
            given_up: (fate == Some(Fate::GivenUp)).into(),
            answer_time: if is_answered { time } else { Duration::ZERO },
            within: TIME_BOUNDS.map(|bound| (is_answered && time <= bound).into()),
        }
    }

    /// The answers of a handler or an upstream, failed ones included.
    pub(crate) fn answered(&self) -> u64 {
        self.load.requests - self.refused - self.given_up
    }

    /// Their time on workers, and a millisecond each, so that a flood of refused ones counts too.
    pub(super) fn weight(&self) -> Duration {
        self.load.worker_time + Duration::from_millis(self.load.requests)
    }
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        self.load += other.load;
        self.failed += other.failed;
        self.refused += other.refused;
        self.given_up += other.given_up;
        self.answer_time += other.answer_time;
        self.within.iter_mut().zip(other.within).for_each(|(sum, count)| *sum += count);
    }
}

/// Counts answers by the class of their status.
#[derive(Default)]
pub(crate) struct Answers([AtomicU64; 5]);

impl Answers {
    pub(crate) fn count(&self, status: Option<StatusCode>) {
        if let Some(status) = status {
            // RFC 9110, section 15: a status from 600 up is to be treated as a 5xx.
            self.0[usize::from(status.as_u16() / 100).min(5) - 1].fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn by_class(&self) -> [(&'static str, u64); 5] {
        let classes = ["1xx", "2xx", "3xx", "4xx", "5xx"];
        std::array::from_fn(|index| (classes[index], self.0[index].load(Relaxed)))
    }
}
