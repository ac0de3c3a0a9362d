//! Keeps a stuck pool's queue from taking all the workers of an AJP front server.
//!
//! Each queued request holds one of them, and we are not told how many there are. So a pool with no
//! `max-queue` keeps only a short queue over AJP while it finishes nothing.

use std::future::pending;
use std::time::Duration;

use cofferdam_connector::reactor::{now, sleep};

use super::RequestState;
use crate::bulkhead::Refusal;

/// This many requests may always wait.
const SHORT_QUEUE: usize = 16;
const STALLED_AFTER: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Whether the request is about to join a queue that is no longer short.
pub(super) fn is_long(state: &RequestState) -> bool {
    let bulkhead = &state.route.bulkhead;
    state.listener.settings().is_ajp
        && bulkhead.queued() >= SHORT_QUEUE
        && bulkhead.settings.load().max_queue.is_none()
}

/// Ready if the pool stalls before the request starts, which it then never does.
pub(super) async fn stalled(state: &RequestState) -> Refusal {
    while state.route.bulkhead.stalled_for(now()) < STALLED_AFTER {
        sleep(CHECK_INTERVAL).await;
    }
    if !state.withdraw() {
        pending::<()>().await;
    }
    Refusal::NoConnection
}
