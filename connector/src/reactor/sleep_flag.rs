//! Lets a thread that posts to a selector skip the system call while the selector is awake.

use super::atomic::Ordering::{Relaxed, SeqCst};
use super::atomic::{AtomicBool, fence};

/// Its two fences pair up: a poster sees the flag, or the selector sees the message.
///
/// Every write is a swap. The loom model reports a false deadlock with plain stores.
#[derive(Default)]
pub(super) struct SleepFlag(AtomicBool);

impl SleepFlag {
    /// The selector calls it before its last look at the messages.
    pub(super) fn announce_sleep(&self) {
        self.0.swap(true, Relaxed);
        fence(SeqCst);
    }

    /// A poster calls it after adding a message. If it returns true, it must wake the selector.
    pub(super) fn claim_wake(&self) -> bool {
        fence(SeqCst);
        self.0.load(Relaxed) && self.0.swap(false, Relaxed)
    }

    pub(super) fn clear(&self) {
        self.0.swap(false, Relaxed);
    }

    pub(super) fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}
