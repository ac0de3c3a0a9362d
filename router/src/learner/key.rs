//! Keys that name the start of a template.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::sync::LazyLock;

/// Random for each process, so that a client cannot choose a path with another route's key.
static SECRET: LazyLock<[u64; 2]> =
    LazyLock::new(|| [0u8, 1].map(|index| RandomState::new().hash_one(index)));

/// A bit in the middle, because hash maps use those at the ends.
const SHARED: u64 = 1 << 40;

/// A hash of every part of a template up to some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key(pub(super) u64);

impl Key {
    /// The key of the template with no part.
    pub(super) const ROOT: Key = Key(0);

    /// The key of this template followed by `text`. `tag` tells a segment from a method or value.
    ///
    /// SipHash would take most of the time that a request may spend in the learner.
    pub(super) fn then(self, tag: u8, text: &[u8]) -> Key {
        let [first, second] = *SECRET;
        let mix = |state: u64, word: u64| {
            let product = u128::from(state ^ first) * u128::from(word ^ second);
            product as u64 ^ (product >> 64) as u64
        };
        let (words, rest) = text.as_chunks::<8>();
        let mut state = mix(self.0, (text.len() as u64) << 8 | u64::from(tag));
        for word in words {
            state = mix(state, u64::from_le_bytes(*word));
        }
        let mut last = 0;
        for &byte in rest {
            last = last << 8 | u64::from(byte);
        }
        Key(mix(state, last) & !SHARED)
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
pub(super) type KeyMap<T> = HashMap<Key, T, BuildHasherDefault<KeyHasher>>;

#[derive(Default)]
pub(super) struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = Key(self.0).then(0, bytes).0;
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
