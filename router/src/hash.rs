//! Hashes whose key is secret, so that a client cannot choose a collision.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::OnceLock;

/// Two words for the quick hash, and two for the strong one.
static KEY: OnceLock<[u64; 4]> = OnceLock::new();

/// Returns the secret key of this process's routes, labels and shown hashes.
///
/// If nothing has been hashed yet, `earlier` becomes the key, so that they stay what they were in
/// the process that had it.
#[inline]
pub fn hash_key(earlier: Option<[u64; 4]>) -> [u64; 4] {
    let random = || [0u8, 1, 2, 3].map(|index| RandomState::new().hash_one(index));
    *KEY.get_or_init(|| earlier.unwrap_or_else(random))
}

/// Continues the hash `state` with `text`. `tag` tells one kind of text from another.
///
/// SipHash would take most of the time that a request may spend on its route and its labels.
#[inline]
pub(crate) fn quick(state: u64, tag: u8, text: &[u8]) -> u64 {
    let [first, second, ..] = hash_key(None);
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
    let [.., first, second] = hash_key(None);
    #[expect(deprecated, reason = "no other hasher of std takes a key")]
    let mut hasher = std::hash::SipHasher::new_with_keys(first, second);
    value.hash(&mut hasher);
    hasher.finish()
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
