//! Deadlines. Each task has one alarm, set for the earliest deadline that it waited on.
//!
//! So a timeout costs nothing to start or cancel. In return, a task must poll all that it waits on
//! whenever it wakes, which rules out combinators that give each child a waker of its own.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;

/// Far enough to mean never, and near enough to add to an `Instant`.
const FOREVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

thread_local! {
    static NOW: Cell<Option<Instant>> = const { Cell::new(None) };
    static EARLIEST: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Returns the time at which this selector last looked at its sockets. Elsewhere, the present.
pub fn now() -> Instant {
    NOW.get().unwrap_or_else(Instant::now)
}

pub(super) fn advance() -> Instant {
    let now = Instant::now();
    NOW.set(Some(now));
    now
}

/// Returns the earliest deadline of the task that was just polled.
pub(super) fn take_earliest() -> Option<Instant> {
    EARLIEST.take()
}

/// Adds without overflow, so that `Duration::MAX` can stand for no limit.
pub(crate) fn after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(FOREVER)
}

pub(crate) fn poll_deadline(deadline: Instant) -> Poll<()> {
    if NOW.get().expect("timers need a selector thread") >= deadline {
        return Poll::Ready(());
    }
    EARLIEST.set(Some(EARLIEST.get().map_or(deadline, |earliest| earliest.min(deadline))));
    Poll::Pending
}

/// Waits until `deadline`.
///
/// # Panics
/// When polled off a selector thread, as do [`sleep`] and [`timeout`].
pub fn sleep_until(deadline: Instant) -> impl Future<Output = ()> + Unpin {
    poll_fn(move |_| poll_deadline(deadline))
}

/// Waits for `duration`, counted from this call.
pub fn sleep(duration: Duration) -> impl Future<Output = ()> + Unpin {
    sleep_until(after(now(), duration))
}

/// Runs `future` for at most `limit`. Returns `None` if the time ran out.
pub async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    let expiry = sleep(limit);
    async { Some(future.await) }
        .or(async {
            expiry.await;
            None
        })
        .await
}
