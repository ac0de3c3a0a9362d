//! Several short texts in one buffer.
//!
//! A request's state keeps copies of the texts that it needs. A slice of the head would keep
//! the connection's read buffer alive, and each request would need a new one.

use smallvec::SmallVec;

/// The texts of most requests fit, and then cost no allocation.
const INLINE: usize = 96;

pub(super) struct Fields<const N: usize> {
    bytes: SmallVec<[u8; INLINE]>,
    ends: [usize; N],
}

impl<const N: usize> Fields<N> {
    pub(super) fn new(fields: [&[u8]; N]) -> Self {
        let length: usize = fields.iter().map(|field| field.len()).sum();
        // SmallVec's `extend_from_slice` is several times slower than a copy into place.
        let (mut bytes, mut end) = (SmallVec::from_buf([0; INLINE]), 0);
        if length > INLINE {
            bytes = vec![0; length].into();
        }
        let ends = fields.map(|field| {
            bytes[end..][..field.len()].copy_from_slice(field);
            end += field.len();
            end
        });
        Self { bytes, ends }
    }

    pub(super) fn bytes(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }

    /// Returns a field that was made from a `str`.
    pub(super) fn text(&self, index: usize) -> &str {
        str::from_utf8(self.bytes(index)).expect("the field was made from text")
    }
}
