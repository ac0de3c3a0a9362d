//! A one-way switch that one task at a time watches.

use std::task::{Context, Poll, Waker};

use super::Mutex;

#[derive(Debug, Default)]
pub(super) struct Switch(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    flipped: bool,
    watcher: Option<Waker>,
}

impl Switch {
    pub(super) fn flip(&self) {
        let mut state = self.0.lock();
        state.flipped = true;
        let watcher = state.watcher.take();
        drop(state);
        watcher.into_iter().for_each(Waker::wake);
    }

    /// Replaces the previous watcher, so only the task that holds a call may watch it.
    pub(super) fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        if state.flipped {
            return Poll::Ready(());
        }
        if !state.watcher.as_ref().is_some_and(|watcher| watcher.will_wake(cx.waker())) {
            state.watcher = Some(cx.waker().clone());
        }
        Poll::Pending
    }
}
