//! The memory that all buffered bodies share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

/// A limit on the bytes that buffered bodies hold together. Clones share it.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: AtomicUsize,
    used: AtomicUsize,
}

impl Budget {
    /// The limit of a default budget: 64 MiB.
    pub const DEFAULT_LIMIT: usize = 64 << 20;

    /// Makes a budget of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit: limit.into(), used: 0.into() }))
    }

    /// Changes the limit. Bytes that are already held stay.
    pub fn set_limit(&self, limit: usize) {
        self.0.limit.store(limit, Relaxed);
    }

    /// Returns the bytes held now.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// Returns the same bytes, counted until their last slice is dropped, or `None` if they do not fit.
    pub fn hold(&self, bytes: &Bytes) -> Option<Bytes> {
        let mut charge = self.charge();
        charge.grow(bytes.len()).then(|| charge.attach(bytes.clone()))
    }

    pub(crate) fn charge(&self) -> Charge {
        Charge { account: Arc::clone(&self.0), bytes: 0 }
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(Self::DEFAULT_LIMIT)
    }
}

/// A share of a budget, given back on drop.
pub(crate) struct Charge {
    account: Arc<Account>,
    bytes: usize,
}

impl Charge {
    /// Returns whether `more` fitted.
    pub(crate) fn grow(&mut self, more: usize) -> bool {
        let limit = self.account.limit.load(Relaxed);
        let add = |used: usize| used.checked_add(more).filter(|sum| *sum <= limit);
        let fits = self.account.used.fetch_update(Relaxed, Relaxed, add).is_ok();
        self.bytes += if fits { more } else { 0 };
        fits
    }

    pub(crate) fn attach(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Charged { bytes, _charge: self })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.used.fetch_sub(self.bytes, Relaxed);
    }
}

struct Charged {
    bytes: Bytes,
    _charge: Charge,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
