//! Hashes whose keys are random for each process, so that a client cannot choose a collision.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

static SIP: LazyLock<RandomState> = LazyLock::new(RandomState::new);
static SECRET: LazyLock<[u64; 2]> =
    LazyLock::new(|| [0u8, 1].map(|index| RandomState::new().hash_one(index)));

/// Continues the hash `state` with `text`. `tag` tells one kind of text from another.
///
/// SipHash would take most of the time that a request may spend on its route and its labels.
#[inline]
pub(crate) fn quick(state: u64, tag: u8, text: &[u8]) -> u64 {
    let [first, second] = *SECRET;
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ first) * u128::from(word ^ second);
        product as u64 ^ (product >> 64) as u64
    };
    let (words, rest) = text.as_chunks::<8>();
    let mut state = mix(state, (text.len() as u64) << 8 | u64::from(tag));
    for word in words {
        state = mix(state, u64::from_le_bytes(*word));
    }
    mix(state, rest.iter().fold(0, |last, &byte| last << 8 | u64::from(byte)))
}

/// SipHash, for credentials and for any hash that is shown.
pub(crate) fn strong(value: impl Hash) -> u64 {
    SIP.hash_one(value)
}

/// Six hex digits that stand for a value which may be a secret.
pub(crate) fn short(value: impl Hash) -> impl fmt::Display {
    let hash = strong(value) >> 40;
    fmt::from_fn(move |f| write!(f, "{hash:06x}"))
}

/// For a map whose keys are hashes already.
#[derive(Default)]
pub(crate) struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = quick(self.0, 0, bytes);
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
