//! What a request holds: a place, or a turn in the queue for one.

use std::fmt::{self, Debug};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use super::route::Grant;
use super::state::Turn;
use super::{Admission, Ending, Refusal};

/// The right to have one request worked on. Dropping it frees the place and teaches nothing.
#[must_use = "dropping a place frees it"]
pub struct Place {
    admission: Admission,
    /// `None` once the place has been freed.
    grant: Option<Grant>,
}

impl Place {
    pub(super) fn new(admission: Admission, grant: Grant) -> Self {
        Self { admission, grant: Some(grant) }
    }

    /// Frees the place, and says how its request ended.
    pub fn finish(mut self, ending: Ending, now: Instant) {
        if let Some(grant) = self.grant.take() {
            self.admission.update_at(now, |state| match ending {
                Ending::NotFound => state.end_not_found(grant),
                Ending::ClientLeft => state.end(grant, None),
                _ => state.end(grant, Some(ending)),
            });
        }
    }

    /// Says that part of the answer has arrived, so the request is not hung.
    pub fn progress(&self, now: Instant) {
        if let Some(grant) = &self.grant {
            self.admission.update_at(now, |state| state.progress(grant));
        }
    }
}

#[cfg(feature = "tower")]
impl Place {
    /// Frees the place of a request that was dropped. If it looked hung, it counts as expired.
    #[doc(hidden)]
    pub fn abandon(mut self, now: Instant) {
        if let Some(grant) = self.grant.take() {
            self.admission.update_at(now, |state| state.abandon(grant));
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(grant) = self.grant.take() {
            self.admission.update(|state| state.end(grant, None));
        }
    }
}

impl Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Place").finish_non_exhaustive()
    }
}

/// A turn in the queue. Dropping it withdraws the request, and passes on a place that it was given.
#[must_use = "dropping a waiter gives up its turn"]
pub struct Waiter {
    admission: Admission,
    turn: Turn,
    finished: bool,
}

impl Waiter {
    pub(super) fn new(admission: Admission, turn: Turn) -> Self {
        Self { admission, turn, finished: false }
    }

    /// Takes the place or the refusal, or arranges for a wake-up when there is one.
    ///
    /// The caller must also poll at the [`deadline`](Self::deadline).
    ///
    /// # Panics
    /// If it has already returned `Ready`.
    pub fn poll(
        &mut self,
        context: &mut Context<'_>,
        now: Instant,
    ) -> Poll<Result<Place, Refusal>> {
        assert!(!self.finished, "a waiter was polled after it had given its result");
        // Wakers are cloned and dropped outside the lock, because both may run any code.
        let mut waker = Some(context.waker().clone());
        let outcome = ready!(self.admission.update_at(now, |state| state.poll(
            &mut self.turn,
            &mut waker,
            now
        )));
        self.finished = true;
        Poll::Ready(outcome.map(|grant| Place::new(self.admission.clone(), grant)))
    }

    /// When to poll again, even without a wake-up. Read it after each poll, which may change it.
    pub fn deadline(&self) -> Instant {
        self.turn.deadline
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if !self.finished {
            let _waker = self.admission.update(|state| state.withdraw(&self.turn));
        }
    }
}

impl Debug for Waiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiter").field("deadline", &self.deadline()).finish_non_exhaustive()
    }
}
