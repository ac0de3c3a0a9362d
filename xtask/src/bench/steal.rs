//! The processor time that a virtual machine's host gives to others, which disturbs a measurement.

use std::fs;

use anyhow::{Context, Result};

/// The machine's ticks since it started.
pub(super) struct Ticks {
    stolen: u64,
    all: u64,
}

impl Ticks {
    pub(super) fn now() -> Result<Self> {
        Self::parse(&fs::read_to_string("/proc/stat")?).context("no steal time in /proc/stat")
    }

    /// Steal is the eighth count. The two after it are already part of the first two.
    fn parse(stat: &str) -> Option<Self> {
        let counts = stat.split_whitespace().skip(1).take(8).map(|count| count.parse().ok());
        let counts: Vec<u64> = counts.collect::<Option<_>>()?;
        Some(Self { stolen: *counts.get(7)?, all: counts.iter().sum() })
    }

    pub(super) fn percent_stolen_since(&self, earlier: &Self) -> f64 {
        100.0 * (self.stolen - earlier.stolen) as f64 / (self.all - earlier.all).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_is_of_the_ticks_between_two_readings() {
        let [earlier, later] = ["cpu  5 0 5 90 0 0 0 7 3 0\n", "cpu  55 0 45 180 0 0 0 27 9 0\n"]
            .map(|stat| Ticks::parse(stat).unwrap());
        assert_eq!(later.percent_stolen_since(&earlier), 10.0);
    }
}
