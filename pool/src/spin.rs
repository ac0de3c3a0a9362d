//! Yielding for a moment before sleeping, for as long as that helps.
//!
//! On a quiet machine a yield returns at once, and spares a wake-up. On one that is short of
//! processors it gives away a whole time slice, where a sleeper would have been woken ahead of the
//! others. So a yield that cost a slice suspends spinning, for longer each time in a row.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::shared::Shared;
use crate::sync::{may_spin, yield_now};

const LOST_SLICE_NANOS: u64 = 1_000_000;
const LONGEST_PAUSE_NANOS: u64 = 1_000_000_000;
/// If tasks come at least this often, the slices are going to the pool's own producers.
const BUSY_POOL_NANOS_PER_TASK: u64 = 100_000;

/// When spinning may resume. Times are on the pool's clock.
#[derive(Default)]
pub(crate) struct Pause {
    until: AtomicU64,
    length: AtomicU64,
    /// The time and the count of tasks when a slice was last lost.
    last_loss: AtomicU64,
    last_tasks: AtomicU64,
}

impl Pause {
    fn covers(&self, now: u64) -> bool {
        now < self.until.load(Relaxed)
    }

    #[cold]
    fn note_lost_slice(&self, lost_from: u64, now: u64, tasks: u64) {
        let span = now.saturating_sub(self.last_loss.swap(now, Relaxed));
        let new_tasks = tasks.saturating_sub(self.last_tasks.swap(tasks, Relaxed));
        // What the pool did during a pause says nothing about spinning.
        if self.follows_pause(lost_from) || new_tasks < span / BUSY_POOL_NANOS_PER_TASK {
            self.impose(lost_from, now);
        }
    }

    fn follows_pause(&self, time: u64) -> bool {
        time < self.until.load(Relaxed) + self.length.load(Relaxed)
    }

    fn impose(&self, lost_from: u64, now: u64) {
        let in_a_row = self.follows_pause(lost_from);
        let length = if in_a_row { self.length.load(Relaxed) * 4 } else { now - lost_from };
        let length = length.min(LONGEST_PAUSE_NANOS);
        self.length.store(length, Relaxed);
        self.until.store(now + length, Relaxed);
    }
}

impl Shared {
    /// Yields and calls `poll` in turn, until it gives a value or `limit` has passed since `start`.
    pub(crate) fn spin<T>(
        &self,
        start: Instant,
        limit: Duration,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let mut before = self.clock.nanos(start);
        if !may_spin() || self.spin_pause.covers(before) {
            return None;
        }
        let end = before.saturating_add(limit.as_nanos().try_into().unwrap_or(u64::MAX));
        while before < end {
            yield_now();
            let now = self.clock.now();
            if now - before > LOST_SLICE_NANOS {
                let tasks = self.capacity.completed() + self.capacity.counts().load;
                self.spin_pause.note_lost_slice(before, now, tasks);
            }
            if let Some(value) = poll() {
                return Some(value);
            }
            before = now;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn pauses_grow_while_slices_are_lost_in_a_row_and_then_start_over() {
        let pause = Pause::default();
        let mut now = 0;
        for length in [4, 16, 64, 256, 1000, 1000] {
            pause.impose(now, now + 4 * MS);
            now += (4 + length) * MS;
            assert!(pause.covers(now - 1) && !pause.covers(now), "{length} ms");
        }
        pause.impose(now + 5000 * MS, now + 5002 * MS);
        assert!(!pause.covers(now + 5004 * MS));
    }

    #[test]
    fn slices_that_go_to_a_busy_pools_producers_are_no_loss() {
        for (tasks, pauses) in [(2, true), (5000, false)] {
            let pause = Pause::default();
            pause.note_lost_slice(MS, 5 * MS, tasks);
            assert_eq!(pause.covers(5 * MS), pauses, "{tasks} tasks");
        }
    }
}
