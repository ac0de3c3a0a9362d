//! Counts the good answers of parts that are not in the table yet.

use super::key::{Key, KeyMap};

const GENERATION_SIZE: usize = 14_000;

/// Bounded: a count is forgotten once two generations of other keys have come since its last use.
#[derive(Debug, Default)]
pub(super) struct Tally {
    current: KeyMap<u8>,
    previous: KeyMap<u8>,
}

impl Tally {
    /// Adds one to the key's count, and returns the sum.
    pub(super) fn add(&mut self, key: Key) -> u8 {
        if self.current.len() >= GENERATION_SIZE {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.clear();
        }
        let earlier = || self.previous.get(&key).copied().unwrap_or(0);
        let count = self.current.entry(key).or_insert_with(earlier);
        *count = count.saturating_add(1);
        *count
    }
}
