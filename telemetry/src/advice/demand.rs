//! The size that a flow of requests needs.

use super::Sizes;

pub(super) const SMALLEST_MAX: usize = 4;
pub(super) const LONGEST_QUEUE: usize = 1024;

/// Requests a second, on average and at the peak, and the seconds that each holds a worker.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) rate: f64,
    pub(super) peak_rate: f64,
    pub(super) service_time: f64,
}

impl Demand {
    /// Little's law gives the busy workers, and square-root staffing the margin.
    pub(super) fn places_at_peak(self) -> usize {
        let peak = self.peak_rate * self.service_time;
        (peak + 2.0 * peak.sqrt()).ceil() as usize
    }

    pub(super) fn sizes(self, ceiling: usize) -> Sizes {
        let usual = self.rate * self.service_time;
        let max = self.places_at_peak().max(SMALLEST_MAX).min(ceiling);
        let max_queue = ((max as f64 / self.service_time) as usize).clamp(1, LONGEST_QUEUE);
        Sizes { min: (usual.ceil() as usize).clamp(1, max), max, max_queue: Some(max_queue) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_littles_law_within_their_bounds() {
        for ((rate, peak_rate, service_time), ceiling, (min, max, queue)) in [
            ((64.0, 128.0, 0.125), 100, (8, 24, 192)),
            ((64.0, 128.0, 0.125), 16, (8, 16, 128)),
            ((50_000.0, 60_000.0, 0.000_005), 100, (1, 4, 1024)),
            ((10.0, 10.0, 30.0), 8, (8, 8, 1)),
            ((10.0, 10.0, 0.0), 1, (1, 1, 1024)),
        ] {
            let sizes = Demand { rate, peak_rate, service_time }.sizes(ceiling);
            assert_eq!(sizes, Sizes { min, max, max_queue: Some(queue) }, "{rate} a second");
        }
    }
}
