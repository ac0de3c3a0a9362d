//! An event stream or a tunnel, which has left its places but may still hold a worker.

use std::task::{Context, Poll};

use cofferdam_pool::admission::Place;

use super::places::Places;

/// Its entries in the admission of its upstream and of its pool.
#[derive(Default)]
pub(crate) struct OpenStream([Option<Place>; 2]);

impl OpenStream {
    pub(crate) fn begin(places: Places) -> Self {
        let at_upstream = places.slot.and_then(|slot| slot.begin_stream());
        drop(places.share);
        Self([at_upstream, places.pool.begin_stream()])
    }

    /// Ready once it must be closed, because it holds a worker that other requests need.
    pub(crate) fn poll_evicted(&self, cx: &Context<'_>) -> Poll<()> {
        let cx = &mut Context::from_waker(cx.waker());
        if !self.0.iter().flatten().any(|place| place.poll_evicted(cx).is_ready()) {
            return Poll::Pending;
        }
        tracing::warn!("closed a stream: streams hold all of the upstream's workers");
        Poll::Ready(())
    }
}
