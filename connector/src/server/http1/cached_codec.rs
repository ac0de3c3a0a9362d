//! Bounds the codecs that a selector's connections keep between two requests.
//!
//! Each holds 16 KiB of buffers, and the allocator keeps a peak. Without a bound, a burst of clients
//! that ask once and fall silent would cost that for every one of them that came within a lull.

use std::rc::Rc;

const CACHED_PER_SELECTOR: usize = 512;

thread_local! {
    static TALLY: Rc<()> = Rc::new(());
}

pub(super) struct CachedCodec<T> {
    value: T,
    _counted: Rc<()>,
}

impl<T> CachedCodec<T> {
    /// Drops `value` instead if this selector has its fill.
    pub(super) fn keep(value: T) -> Option<Self> {
        TALLY.with(|tally| {
            let has_room = Rc::strong_count(tally) <= CACHED_PER_SELECTOR;
            has_room.then(|| Self { value, _counted: Rc::clone(tally) })
        })
    }

    pub(super) fn into_inner(self) -> T {
        self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_are_kept_and_using_one_makes_room() {
        let mut kept: Vec<_> = (0..1000).filter_map(CachedCodec::keep).collect();
        assert_eq!(kept.len(), CACHED_PER_SELECTOR);
        let used = kept.pop().map(CachedCodec::into_inner);
        assert!(CachedCodec::keep(used).is_some());
    }
}
