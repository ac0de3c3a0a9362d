//! The slowest rate at which a peer may send or receive.

use std::task::Poll;
use std::time::{Duration, Instant};

use crate::reactor::{after, now, poll_deadline};

/// An allowance of time that waiting for the peer spends, and that bytes earn back.
#[derive(Clone, Debug)]
pub(crate) struct MinRate {
    allowance: Duration,
    stall_timeout: Duration,
    /// Bytes a second. At zero, any byte restores the whole allowance.
    bytes_per_second: u32,
    waiting_since: Option<Instant>,
}

impl MinRate {
    pub(crate) fn new(stall_timeout: Duration, bytes_per_second: u32) -> Self {
        Self { allowance: stall_timeout, stall_timeout, bytes_per_second, waiting_since: None }
    }

    /// Call it while waiting for the peer. Ready once the allowance is spent.
    pub(crate) fn poll_spent(&mut self) -> Poll<()> {
        poll_deadline(self.deadline(now()))
    }

    pub(crate) fn moved(&mut self, bytes: usize) {
        if self.waiting_since.is_some() || self.allowance < self.stall_timeout {
            self.earn(bytes, now());
        }
    }

    /// Ends a wait at no cost, for when what it moved cannot be counted, as in a TLS flush.
    pub(crate) fn end_wait(&mut self) {
        self.waiting_since = None;
    }

    fn deadline(&mut self, now: Instant) -> Instant {
        after(*self.waiting_since.get_or_insert(now), self.allowance)
    }

    fn earn(&mut self, bytes: usize, now: Instant) {
        let spent = self.waiting_since.take().map_or(Duration::ZERO, |since| now - since);
        let earned = Duration::from_secs(bytes as u64)
            .checked_div(self.bytes_per_second)
            .unwrap_or(Duration::MAX);
        self.allowance =
            self.allowance.saturating_sub(spent).saturating_add(earned).min(self.stall_timeout);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the second in which a peer that moves `rate` bytes each second is cut off.
    fn cut_off(bytes_per_second: u32, rate: usize) -> Option<u64> {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let mut min_rate = MinRate::new(Duration::from_secs(10), bytes_per_second);
        (1..1000).find(|&second| {
            let spent = min_rate.deadline(at(second - 1)) <= at(second);
            min_rate.earn(rate, at(second));
            spent
        })
    }

    #[test]
    fn a_trickle_spends_the_allowance_and_the_minimum_rate_never_does() {
        assert_eq!(cut_off(100, 100), None);
        assert_eq!(cut_off(100, 50), Some(19));
        assert_eq!(cut_off(100, 1), Some(11));
        assert_eq!(cut_off(0, 1), None);
    }
}
