//! What a request holds: a place, or a turn in the queue for one.

use std::fmt::{self, Debug};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use super::request::RequestId;
use super::state::Turn;
use super::{Admission, Ending, Label, Refusal};

/// The right to have one request worked on. Dropping it frees the place and teaches nothing.
#[must_use = "dropping a place frees it"]
pub struct Place {
    admission: Admission,
    /// `None` once the place has been freed.
    request: Option<RequestId>,
}

impl Place {
    pub(super) fn new(admission: Admission, request: RequestId) -> Self {
        Self { admission, request: Some(request) }
    }

    /// Frees the place, and says how its request ended.
    pub fn finish(mut self, ending: Ending, now: Instant) {
        if let Some(id) = self.request.take() {
            let _waker = self.admission.update_at(now, |state| state.end(id, Some(ending)));
        }
    }

    /// Frees the place of a request that the caller has closed without an answer. If it proves to
    /// be late, it counts as holding a worker until requests like it are answered in time again.
    pub fn abandon(self, now: Instant) {
        self.finish(Ending::Expired, now);
    }

    /// Says that part of the answer has arrived, so the request is not hung.
    pub fn progress(&self, now: Instant) {
        if let Some(id) = self.request {
            self.admission.update_at(now, |state| state.progress(id));
        }
    }

    /// Says that the request is late for a known reason, so that none of its labels is blamed for it.
    pub fn excuse(&self) {
        if let Some(id) = self.request {
            self.admission.update(|state| state.excuse(id));
        }
    }

    /// Adds a label that was found after the request had started. It can be blamed like any other.
    pub fn add_label(&self, label: Label, now: Instant) {
        if let Some(id) = self.request {
            self.admission.update_at(now, |state| state.add_label(id, label));
        }
    }

    /// Says that the answer is a stream that may never end, which frees the place for another
    /// request. Keep this value while the stream is open, and [poll it](Self::poll_evicted).
    pub fn begin_stream(&self, now: Instant) {
        if let Some(id) = self.request {
            self.admission.update_at(now, |state| state.begin_stream(id));
        }
    }

    /// Is ready when the stream must be closed, because it holds a worker that other requests need.
    pub fn poll_evicted(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut waker = Some(context.waker().clone());
        let poll = |id| self.admission.0.lock().poll_evicted(id, &mut waker);
        self.request.map_or(Poll::Pending, poll)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(id) = self.request.take() {
            let _waker = self.admission.update(|state| state.end(id, None));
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
        Poll::Ready(outcome.map(|id| Place::new(self.admission.clone(), id)))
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
