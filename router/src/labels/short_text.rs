//! A text that is kept without an allocation.

use crate::hash;

const CAPACITY: usize = 47;

/// The hash of a whole text, and as much of it as an operator needs to recognize it.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShortText {
    pub(super) hash: u64,
    bytes: [u8; CAPACITY],
    length: u8,
}

impl ShortText {
    /// Keeps the start of `shown`.
    pub(super) fn new(whole: &[u8], shown: &[u8]) -> Self {
        let (mut bytes, length) = ([0; CAPACITY], shown.len().min(CAPACITY));
        bytes[..length].copy_from_slice(&shown[..length]);
        Self { hash: hash::quick(0, 0, whole), bytes, length: length as u8 }
    }

    pub(super) fn shown(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}
