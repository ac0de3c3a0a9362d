//! What one request holds until it ends: its place, and its record for a monitor.

use std::mem;
use std::task::{Context, Poll};
use std::time::Instant;

use super::outcome::{Outcome, Protocol};
use super::shared::now;
use super::tracker::Tracker;
use crate::admission::{Ending, Place};

pub(super) struct Permit {
    /// `None` while it waits, after it has ended, and if it is exempt.
    place: Option<Place>,
    /// `None` unless the layer is monitored.
    tracker: Option<Box<Tracker>>,
    /// What is recorded if it is dropped now.
    outcome: Outcome,
    /// Whether it is the client's turn: a part of the response is ready and no more was asked for.
    waits_on_client: bool,
    pub(super) holds_streams: bool,
}

impl Permit {
    pub(super) fn new(tracker: Option<Box<Tracker>>, holds_streams: bool) -> Self {
        let outcome = Outcome::Abandoned;
        Self { place: None, tracker, outcome, waits_on_client: false, holds_streams }
    }

    pub(super) fn admit(&mut self, place: Place, now: Instant) {
        self.place = Some(place);
        if let Some(tracker) = &mut self.tracker {
            tracker.start(now);
        }
    }

    /// Runs the user's code. If that panics, the drop that follows records a panic.
    pub(super) fn note_panic<T>(&mut self, poll: impl FnOnce() -> T) -> T {
        let outcome = mem::replace(&mut self.outcome, Outcome::Panicked);
        let result = poll();
        self.outcome = outcome;
        result
    }

    /// Call it whenever the request is pending. It is ready if the request is to be ended.
    pub(super) fn poll_interrupt(&mut self, context: &Context<'_>) -> Poll<Protocol> {
        self.waits_on_client = false;
        self.tracker.as_mut().map_or(Poll::Pending, |tracker| tracker.poll_interrupt(context))
    }

    /// Moves the place to a body that is still being made. The head has this `outcome`.
    pub(super) fn pass_to_body(&mut self, outcome: Outcome) -> Box<Self> {
        let (place, tracker) = (self.place.take(), self.tracker.take());
        Box::new(Self { place, tracker, outcome, waits_on_client: true, holds_streams: true })
    }

    /// Says that part of the body has come, so the request is not hung.
    pub(super) fn progress(&mut self) {
        self.waits_on_client = true;
        if let Some(place) = &self.place {
            place.progress(now());
        }
        if let Some(tracker) = &self.tracker {
            tracker.wait_on_client();
        }
    }

    /// The outcome of the head, once the permit belongs to a body.
    pub(super) fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Frees the place, and records how the request ended.
    pub(super) fn finish(&mut self, outcome: Outcome) {
        let now = now();
        if let Some(place) = self.place.take() {
            match outcome {
                Outcome::Answered(status) => {
                    place.finish(Ending::of(Some(status.as_u16()), false), now)
                }
                Outcome::Interrupted | Outcome::Abandoned => place.abandon(now),
                _ => place.finish(Ending::of(None, false), now),
            }
        }
        if let Some(tracker) = self.tracker.take() {
            tracker.finish(outcome, now);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        // A body that was dropped half way counts as an answer, but its time teaches nothing.
        if let Some(place) = self.place.take_if(|_| self.outcome != Outcome::Panicked)
            && !self.waits_on_client
        {
            place.abandon(now());
        }
        if self.place.is_some() || self.tracker.is_some() {
            self.finish(self.outcome);
        }
    }
}
