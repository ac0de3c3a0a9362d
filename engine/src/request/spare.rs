//! Reuses the memory of request states that nothing refers to any more.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use cofferdam_connector::reactor::Handle;

use super::RequestState;

const MOST_KEPT: usize = 256;

thread_local! {
    /// This selector's latest requests, oldest first.
    static RECENT: RefCell<VecDeque<Arc<RequestState>>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) fn allocate(state: RequestState) -> Arc<RequestState> {
    RECENT.with_borrow_mut(|recent| {
        let shared = match recent.front_mut().and_then(Arc::get_mut) {
            Some(unused) => {
                *unused = state;
                recent.pop_front().expect("it was at the front")
            }
            None => Arc::new(state),
        };
        if recent.len() == MOST_KEPT {
            recent.pop_front();
        }
        recent.push_back(Arc::clone(&shared));
        shared
    })
}

/// Forgets the kept states after a change, so that they keep nothing that it replaced.
pub(super) fn clear(reactor: &Handle) {
    for selector in 0..reactor.io_threads() {
        reactor.spawn_on(selector, || async { drop(RECENT.take()) });
    }
}
