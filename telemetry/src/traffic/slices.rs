//! The recent past, in slices of a few seconds.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SLICE: Duration = Duration::from_secs(5);

/// Each slice has the time at which it began. The oldest is first.
pub(super) struct Slices<T>(VecDeque<(Instant, T)>);

impl<T: Default> Default for Slices<T> {
    fn default() -> Self {
        Self([(Instant::now(), T::default())].into())
    }
}

impl<T: Default> Slices<T> {
    pub(super) fn newest(&mut self) -> &mut T {
        &mut self.0.back_mut().expect("there is always a slice").1
    }

    /// Begins a slice if that is due, and forgets those that began over `kept` ago.
    pub(super) fn advance(&mut self, now: Instant, kept: Duration) {
        if self.0.back().is_some_and(|(began, _)| now >= *began + SLICE) {
            self.0.push_back((now, T::default()));
        }
        self.0.retain(|(began, _)| now <= *began + kept);
    }

    /// Returns those that began within `span`.
    pub(super) fn last(&self, now: Instant, span: Duration) -> impl Iterator<Item = &(Instant, T)> {
        self.0.iter().filter(move |(began, _)| now <= *began + span)
    }

    /// Returns the time that [`last`](Self::last) covers. Under a second, a rate would be noise.
    pub(super) fn covered(&self, now: Instant, span: Duration) -> Duration {
        let oldest = self.last(now, span).next().map_or(now, |(began, _)| *began);
        (now - oldest).max(Duration::from_secs(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_flow_has_a_steady_rate_and_old_slices_are_forgotten() {
        let (mut slices, span) = (Slices::<u32>::default(), 3 * SLICE);
        let start = slices.0[0].0;
        for second in 1..100 {
            let now = start + Duration::from_secs(second);
            *slices.newest() += 7;
            slices.advance(now, span);
            let count: u32 = slices.last(now, span).map(|(_, count)| count).sum();
            assert_eq!(u64::from(count), 7 * slices.covered(now, span).as_secs());
            assert!(slices.0.len() <= 4);
        }
    }
}
