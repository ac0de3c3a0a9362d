//! Wakes the requests that wait for an upstream, when the choice among upstreams may have changed.
//!
//! The events are for the whole process. A request that is woken for nothing goes on waiting.

pub(super) use cofferdam_engine::request::changes::Listener;
use event_listener::Event;

/// An upstream has failed, recovered, or been drained, added or removed.
pub(crate) static RANKS: Event = Event::new();
/// A full upstream has freed a worker. That is frequent, so only a stalled one's clients listen.
pub(super) static ROOM: Event = Event::new();

/// Call it after a change of an upstream's state has been stored.
pub(crate) fn announce() {
    RANKS.notify(usize::MAX);
}
