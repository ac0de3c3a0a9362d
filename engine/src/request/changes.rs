//! Wakes the requests that wait for a rare change: a new routing, a drain or the end of a grace period.

use event_listener::Event;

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
