//! Durations counted in buckets that double in width.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Up to 1 µs, 2 µs and so on to 2^28 µs (four and a half minutes), and one for the rest.
const BUCKETS: usize = 30;

/// Counts durations for a [`Histogram`], from any thread and with no lock.
#[derive(Debug, Default)]
pub struct Recorder {
    counts: [AtomicU64; BUCKETS],
    /// Nanoseconds would wrap within a year on a pool of a thousand busy workers.
    sum_micros: AtomicU64,
}

impl Recorder {
    /// Counts one duration.
    pub fn record(&self, nanos: u64) {
        let bucket = nanos.div_ceil(1000).next_power_of_two().ilog2() as usize;
        self.counts[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        self.sum_micros.fetch_add(nanos.saturating_add(500) / 1000, Relaxed);
    }

    /// The counts so far.
    pub fn snapshot(&self) -> Histogram {
        Histogram {
            counts: self.counts.each_ref().map(|count| count.load(Relaxed)),
            sum: Duration::from_micros(self.sum_micros.load(Relaxed)),
        }
    }
}

/// How long tasks took, in buckets that double from 1 µs to about four minutes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    sum: Duration,
}

impl Histogram {
    /// Adds the durations of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count += more;
        }
        self.sum += other.sum;
    }

    /// Counts this many durations of zero.
    #[cfg(feature = "tower")]
    pub(crate) fn add_zeros(&mut self, count: u64) {
        self.counts[0] += count;
    }

    /// The number of durations.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their total, with each rounded to a microsecond.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// Each bucket's inclusive upper bound and its own count, which is not cumulative. The last
    /// bound is [`Duration::MAX`].
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> + use<> {
        let bounds = (0..BUCKETS - 1).map(|power| Duration::from_micros(1 << power));
        bounds.chain([Duration::MAX]).zip(self.counts)
    }

    /// The first bound that covers this share of the durations (0.99 for p99), if there are any.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let rank = ((self.count() as f64 * share.clamp(0.0, 1.0)).ceil() as u64).max(1);
        let mut seen = 0;
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen >= rank).then_some(bound)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_falls_in_the_first_bucket_that_covers_it() {
        let micros = Duration::from_micros;
        let cases = [(0, micros(1)), (1000, micros(1)), (1001, micros(2)), (4001, micros(8))];
        for (nanos, bound) in cases.into_iter().chain([(u64::MAX, Duration::MAX)]) {
            let recorder = Recorder::default();
            recorder.record(nanos);
            assert_eq!(recorder.snapshot().quantile(0.5), Some(bound), "{nanos} ns");
        }
    }

    #[test]
    fn merging_is_the_same_as_recording_together() {
        let [short, long, both] = [(); 3].map(|()| Recorder::default());
        for (recorder, nanos) in [(&short, 1000), (&long, 9000), (&both, 1000), (&both, 9000)] {
            recorder.record(nanos);
        }
        let mut merged = short.snapshot();
        merged.merge(&long.snapshot());
        assert_eq!(merged, both.snapshot());
    }

    #[test]
    fn quantiles_count_from_the_shortest() {
        let recorder = Recorder::default();
        assert_eq!(recorder.snapshot().quantile(0.5), None);
        (0..99).for_each(|_| recorder.record(1000));
        recorder.record(1_000_000);
        let histogram = recorder.snapshot();
        assert_eq!(histogram.quantile(0.99), Some(Duration::from_micros(1)));
        assert_eq!(histogram.quantile(1.0), Some(Duration::from_micros(1024)));
        assert_eq!((histogram.count(), histogram.sum()), (100, Duration::from_micros(1099)));
    }
}
