//! During an upgrade, a proxied request needs a place in the new process as well.

use super::Shared;
use crate::bulkhead::{HeldPlace, PlaceGuard};

/// The process that replaces this one. It counts the places of both.
pub trait Successor: Send + Sync {
    /// Returns what to wait for, if anything. The place there is freed together with `place`.
    fn ask_for_place(&self, place: &HeldPlace) -> Option<oneshot::Receiver<()>>;

    fn is_running(&self) -> bool;
}

impl Shared {
    pub fn has_successor(&self) -> bool {
        self.successor.load().as_ref().is_some_and(|it| it.is_running())
    }

    /// Call it when the request has its upstream, and before it is sent there.
    pub fn ask_successor(&self, place: &PlaceGuard) -> Option<oneshot::Receiver<()>> {
        self.successor.load().as_ref()?.ask_for_place(place.held())
    }
}
