//! A place that a request's selector, its task and its upload all report on.

use std::sync::Arc;
use std::task::{Context, Poll};

use cofferdam_pool::admission::Ending;
use parking_lot::Mutex;

use crate::bulkhead::PlaceGuard;

/// Empty once the place has been given back.
#[derive(Clone, Default)]
pub(super) struct SharedPlace(Arc<Mutex<Option<PlaceGuard>>>);

impl SharedPlace {
    pub(super) fn new(place: PlaceGuard) -> Self {
        Self(Arc::new(Mutex::new(Some(place))))
    }

    pub(super) fn with(&self, action: impl FnOnce(&PlaceGuard)) {
        if let Some(place) = &*self.0.lock() {
            action(place);
        }
    }

    pub(super) fn poll_interrupt(&self, cx: &Context<'_>) -> Poll<()> {
        self.0.lock().as_ref().map_or(Poll::Pending, |place| place.poll_interrupt(cx).map(drop))
    }

    pub(super) fn finish(&self, ending: Ending) {
        if let Some(place) = self.take() {
            place.finish(ending);
        }
    }

    fn take(&self) -> Option<PlaceGuard> {
        self.0.lock().take()
    }
}

/// The task owns this, so the place stays taken until the service's future is really gone. A future
/// that blocks its thread cannot be dropped, and so goes on counting against its pool.
pub(super) struct ReleaseOnDrop(pub(super) SharedPlace);

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        if let Some(place) = self.0.take() {
            place.abandon();
        }
    }
}
