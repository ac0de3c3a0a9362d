//! Finds the labels that are blamed again soon after a cure.

use std::collections::HashMap;
use std::time::Duration;

use super::BlamedLabel;

/// Longer than admission keeps the evidence against a label.
const REMEMBERED: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(super) struct ReturningLabels(HashMap<u64, Record>);

#[derive(Debug)]
struct Record {
    blamed_at: Duration,
    /// `None` while it has been blamed in every reading.
    returned_at: Option<Duration>,
    is_blamed: bool,
}

impl ReturningLabels {
    pub(super) fn update(&mut self, now: Duration, blamed: &[BlamedLabel]) {
        for label in blamed {
            let first = Record { blamed_at: now, returned_at: None, is_blamed: true };
            let record = self.0.entry(label.label).or_insert(first);
            record.blamed_at = now;
            if !record.is_blamed {
                record.returned_at = Some(now);
            }
        }
        self.0.retain(|_, record| {
            record.is_blamed = record.blamed_at == now;
            now.saturating_sub(record.blamed_at) < REMEMBERED
        });
    }

    /// Returns the age of a label's present trouble. The blame itself may date from the last one.
    pub(super) fn age(&self, now: Duration, label: &BlamedLabel) -> Duration {
        let returned_at = self.0.get(&label.label).and_then(|record| record.returned_at);
        returned_at.map_or(label.age, |at| label.age.min(now.saturating_sub(at)))
    }
}
