//! The median and spread of repeated measurements.

use std::fmt;

use super::report::figure;

/// One figure from each round. With no rounds, every statistic is NaN, which meets no target.
#[derive(Clone, Debug, Default)]
pub(super) struct Samples(Vec<f64>);

impl Samples {
    pub(super) fn of<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> Self {
        rounds.iter().map(figure).collect()
    }

    pub(super) fn push(&mut self, sample: f64) {
        let place = self.0.partition_point(|other| other.total_cmp(&sample).is_lt());
        self.0.insert(place, sample);
    }

    /// The value below which this share of the samples lies, between neighbours if need be.
    pub(super) fn quantile(&self, share: f64) -> f64 {
        let Some(last) = self.0.len().checked_sub(1) else { return f64::NAN };
        let place = share * last as f64;
        let (below, above) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        if below == above { below } else { below + (above - below) * place.fract() }
    }

    pub(super) fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// A 95% confidence interval for the median. The number of samples below the true median is
    /// binomial, with a standard deviation of half the square root of their count.
    pub(super) fn median_interval(&self) -> [f64; 2] {
        let reach = (1.96 * 0.5 / (self.0.len() as f64).sqrt()).min(0.5);
        [self.quantile(0.5 - reach), self.quantile(0.5 + reach)]
    }

    /// Half of the range, as a share of the median.
    pub(super) fn spread(&self) -> f64 {
        let range = self.quantile(1.0) - self.quantile(0.0);
        if range == 0.0 { 0.0 } else { range / 2.0 / self.median().abs() }
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        let mut sorted = Vec::from_iter(samples);
        sorted.sort_by(f64::total_cmp);
        Self(sorted)
    }
}

/// The median and its spread, such as `29,400 ±4%`.
impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&figure(self.median()))?;
        if self.0.len() > 1 && self.spread().is_finite() {
            write!(f, " ±{:.0}%", self.spread() * 100.0)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_order_and_outliers() {
        assert_eq!(Samples::from_iter([900.0, 1.0, 3.0]).median(), 3.0);
        let mut even = Samples::default();
        [4.0, 1.0, 900.0, 2.0].into_iter().for_each(|sample| even.push(sample));
        assert_eq!(even.median(), 3.0);
        assert!(Samples::default().median().is_nan());
    }

    #[test]
    fn the_interval_of_a_hundred_samples_spans_the_middle_twenty() {
        let samples: Samples = (1..=100).map(f64::from).collect();
        assert_eq!(samples.median_interval().map(f64::round), [41.0, 60.0]);
    }

    #[test]
    fn the_spread_is_half_the_range_and_needs_two_samples() {
        assert_eq!(Samples::from_iter([2200.0, 1800.0, 2000.0]).to_string(), "2,000 ±10%");
        assert_eq!(Samples::from_iter([0.0, 0.0]).to_string(), "0 ±0%");
        assert_eq!(Samples::from_iter([2.5]).to_string(), "2.50");
    }
}
