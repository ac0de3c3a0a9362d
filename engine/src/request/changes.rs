//! Wakes the requests that wait for a rare change: a new routing, a drain or the end of a grace period.

use std::task::Context;

use event_listener::{Event, EventListener};
use futures_lite::FutureExt;

/// One for the process. A request that another server's change wakes goes on waiting.
static CHANGES: Event = Event::new();

/// Call it after the change has been stored.
pub fn announce() {
    CHANGES.notify(usize::MAX);
}

/// Waits until `condition` holds. It is checked now, and after each [`announce`].
pub async fn until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        let changed = CHANGES.listen();
        if !condition() {
            changed.await;
        }
    }
}

/// Like [`until`], for a future that is written by hand.
#[derive(Default)]
pub struct Listener(Option<EventListener>);

impl Listener {
    /// Has the task woken at the next [`announce`]. Call it before looking at what may change.
    pub fn listen(&mut self, cx: &mut Context<'_>) {
        self.listen_to(&CHANGES, cx);
    }

    /// The same for another event. One listener serves one event.
    pub fn listen_to(&mut self, event: &Event, cx: &mut Context<'_>) {
        while self.0.get_or_insert_with(|| event.listen()).poll(cx).is_ready() {
            self.0 = None;
        }
    }
}
