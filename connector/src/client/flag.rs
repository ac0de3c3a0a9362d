//! A flag that is set once, and that one task at a time watches.

use std::task::{Context, Poll, Waker};

use super::Mutex;

#[derive(Debug, Default)]
pub(super) struct Flag(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    is_set: bool,
    watcher: Option<Waker>,
}

impl Flag {
    pub(super) fn set(&self) {
        let mut state = self.0.lock();
        state.is_set = true;
        let watcher = state.watcher.take();
        drop(state);
        if let Some(watcher) = watcher {
            watcher.wake();
        }
    }

    /// Replaces the previous watcher, so only the task that holds a call may watch it.
    pub(super) fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        if state.is_set {
            return Poll::Ready(());
        }
        if !state.watcher.as_ref().is_some_and(|watcher| watcher.will_wake(cx.waker())) {
            state.watcher = Some(cx.waker().clone());
        }
        Poll::Pending
    }
}
