//! The part of a body that is in memory.

use std::{io, mem};

use bytes::Bytes;
use cofferdam_connector::{BUFFERED_BODY, Budget, Charge};

/// What an empty buffer may hold when the budget is used up, so that its body still moves.
const UNCOUNTED: usize = 4096;

/// Up to [`BUFFERED_BODY`] bytes, whose allocation is charged to a budget.
///
/// It copies small pieces, since a slice would keep a whole read buffer alive, uncounted.
pub(super) struct Buffer {
    bytes: Vec<u8>,
    charge: Charge,
    budget: Budget,
}

impl Buffer {
    pub(super) fn new(budget: &Budget) -> Self {
        Self { bytes: Vec::new(), charge: budget.charge(), budget: budget.clone() }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Moves as much as fits from the front of `source`.
    pub(super) fn fill(&mut self, source: &mut &[u8]) {
        let (fitting, rest) = source.split_at(self.reserve(source.len()));
        self.bytes.extend_from_slice(fitting);
        *source = rest;
    }

    /// Adds up to `wanted` bytes, which `read` must write.
    pub(super) fn fill_with(
        &mut self,
        wanted: usize,
        read: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (start, room) = (self.len(), self.reserve(wanted));
        self.bytes.resize(start + room, 0);
        read(&mut self.bytes[start..])
    }

    /// Empties the buffer. The bytes stay charged until they are dropped.
    pub(super) fn take(&mut self) -> Bytes {
        let charge = mem::replace(&mut self.charge, self.budget.charge());
        charge.attach(mem::take(&mut self.bytes).into())
    }

    /// Grows if it may, and returns how many of `wanted` bytes fit.
    fn reserve(&mut self, wanted: usize) -> usize {
        let (len, capacity) = (self.bytes.len(), self.bytes.capacity());
        let needed = len.saturating_add(wanted).min(BUFFERED_BODY);
        if needed > capacity {
            let grown = needed.max(capacity * 2).min(BUFFERED_BODY);
            if self.charge.grow(grown - capacity) {
                self.bytes.reserve_exact(grown - len);
            } else if capacity == 0 {
                self.bytes.reserve_exact(UNCOUNTED);
            }
        }
        wanted.min(self.bytes.capacity() - len)
    }
}
