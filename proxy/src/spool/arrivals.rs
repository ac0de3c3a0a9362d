//! The uploads of one pool that are still arriving, so that one that trickles can be made to yield.

use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use parking_lot::Mutex;

/// An upload that takes longer than this to fill its buffer trickles.
pub(super) const TRICKLE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Arrivals(Mutex<Vec<Weak<Arrival>>>);

pub(super) struct Arrival(Mutex<State>);

struct State {
    on_disk: u64,
    moved_at: Instant,
    is_evicted: bool,
    task: Option<Waker>,
}

impl Arrivals {
    pub(super) fn add(&self) -> Arc<Arrival> {
        let state = State { on_disk: 0, moved_at: now(), is_evicted: false, task: None };
        let (arrival, mut all) = (Arc::new(Arrival(Mutex::new(state))), self.0.lock());
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&arrival));
        arrival
    }

    /// Refuses the largest upload that trickles, if it has more than `bytes` on disk.
    pub(super) fn evict_one_above(&self, bytes: u64) {
        let sized = |arrival: Arc<Arrival>| {
            let State { on_disk, moved_at, .. } = *arrival.0.lock();
            (on_disk > bytes && now() >= moved_at + TRICKLE).then_some((on_disk, arrival))
        };
        let all = self.0.lock();
        let largest = all.iter().filter_map(|it| sized(it.upgrade()?)).max_by_key(|it| it.0);
        if let Some((_, arrival)) = largest {
            let mut state = arrival.0.lock();
            state.is_evicted = true;
            state.task.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl Arrival {
    pub(super) fn record_full_buffer(&self, on_disk: u64) {
        let mut state = self.0.lock();
        (state.on_disk, state.moved_at) = (on_disk, now());
    }

    pub(super) fn poll_evicted(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        state.task = Some(cx.waker().clone());
        if state.is_evicted { Poll::Ready(()) } else { Poll::Pending }
    }
}
