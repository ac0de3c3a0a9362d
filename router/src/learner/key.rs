//! Keys that name the start of a template.

use std::collections::HashMap;
use std::hash::BuildHasherDefault;

use crate::hash::{self, Prehashed};

/// A bit in the middle, because hash maps use those at the ends.
const SHARED: u64 = 1 << 40;

/// A hash of every part of a template up to some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key(pub(super) u64);

impl Key {
    /// The key of the template with no part.
    pub(super) const ROOT: Key = Key(0);

    /// The key of this template followed by `text`. `tag` tells a segment from a method or value.
    pub(super) fn then(self, tag: u8, text: &[u8]) -> Key {
        Key(hash::quick(self.0, tag, text) & !SHARED)
    }

    /// The key of the route for unknown paths below this prefix.
    pub(super) fn shared(self) -> Key {
        Key(self.0 | SHARED)
    }

    pub(super) fn is_shared(self) -> bool {
        self.0 & SHARED != 0
    }

    /// The reverse of [`shared`](Self::shared).
    pub(super) fn prefix(self) -> Key {
        Key(self.0 & !SHARED)
    }
}

/// A map that does not hash its keys a second time.
pub(super) type KeyMap<T> = HashMap<Key, T, BuildHasherDefault<Prehashed>>;
