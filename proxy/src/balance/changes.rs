//! Wakes the requests that wait for an upstream, when the choice among upstreams may have changed.
//!
//! The events are for the whole process. A request that is woken for nothing goes on waiting.

use std::task::Context;

use event_listener::{Event, EventListener};
use futures_lite::FutureExt;

/// An upstream has failed, recovered, or been drained, added or removed.
pub(super) static RANKS: Event = Event::new();
/// A full upstream has freed a worker. That is frequent, so only a stalled one's clients listen.
pub(super) static ROOM: Event = Event::new();

/// Call it after a change of an upstream's state has been stored.
pub(crate) fn announce() {
    RANKS.notify(usize::MAX);
}

#[derive(Default)]
pub(super) struct Listener(Option<EventListener>);

impl Listener {
    /// Has the task woken at the next `event`. Call it before looking at the upstreams.
    pub(super) fn listen(&mut self, event: &Event, cx: &mut Context<'_>) {
        while self.0.get_or_insert_with(|| event.listen()).poll(cx).is_ready() {
            self.0 = None;
        }
    }
}
