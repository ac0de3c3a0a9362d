//! Keeps a request's place in its pool after nobody waits for it, because its upstream still works.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

/// How soon a held worker notices that the server is stopping.
const GLANCE: Duration = Duration::from_millis(100);

/// Waits for `future`, for at most `limit` and until `stopping`.
///
/// It is deaf to interrupts, since ending it would not free the upstream's thread.
pub(super) fn hold<F: Future>(
    future: F,
    limit: Duration,
    stopping: impl Fn() -> bool,
) -> Option<F::Output> {
    let (mut future, began) = (pin!(future), Instant::now());
    let (parker, unparker) = parking::pair();
    let waker = Waker::from(unparker);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        let left = limit.checked_sub(began.elapsed()).filter(|_| !stopping())?;
        parker.park_timeout(left.min(GLANCE));
    }
}
