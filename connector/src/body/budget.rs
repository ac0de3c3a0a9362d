//! The memory that all buffered bodies share.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

use super::BodyError;

/// Decides whether a [`Budget`] may hold more. Selectors call it, so it must not block.
pub trait Account: Send + Sync + 'static {
    /// Takes `bytes` if they fit, and returns whether they did.
    fn try_take(&self, bytes: usize) -> bool;
    /// Returns bytes that were taken.
    fn give_back(&self, bytes: usize);
}

/// A limit on the bytes that buffered bodies hold together. Clones share it.
#[derive(Clone)]
pub struct Budget(Arc<Counter>);

struct Counter {
    limit: AtomicUsize,
    used: AtomicUsize,
    account: Option<Arc<dyn Account>>,
}

// A panic cannot leave a counter half updated.
impl UnwindSafe for Budget {}
impl RefUnwindSafe for Budget {}

impl Budget {
    /// The limit of a default budget: 64 MiB.
    pub const DEFAULT_LIMIT: usize = 64 << 20;

    /// Makes a budget of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Counter { limit: limit.into(), used: 0.into(), account: None }))
    }

    /// Makes a budget that charges `account`, and has no limit of its own.
    pub fn backed_by(account: Arc<dyn Account>) -> Self {
        Self(Arc::new(Counter { limit: usize::MAX.into(), used: 0.into(), account: Some(account) }))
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

    /// Starts a charge of no bytes.
    pub fn charge(&self) -> Charge {
        Charge { budget: self.clone(), bytes: 0 }
    }

    fn try_take(&self, bytes: usize) -> bool {
        let Counter { limit, used, account } = &*self.0;
        let limit = limit.load(Relaxed);
        let add = |used: usize| used.checked_add(bytes).filter(|sum| *sum <= limit);
        if used.fetch_update(Relaxed, Relaxed, add).is_err() {
            return false;
        }
        let fits = account.as_ref().is_none_or(|account| account.try_take(bytes));
        if !fits {
            used.fetch_sub(bytes, Relaxed);
        }
        fits
    }

    fn give_back(&self, bytes: usize) {
        if let Some(account) = &self.0.account {
            account.give_back(bytes);
        }
        self.0.used.fetch_sub(bytes, Relaxed);
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(Self::DEFAULT_LIMIT)
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("limit", &self.0.limit).field("used", &self.0.used).finish()
    }
}

/// A part of a budget, given back on drop.
#[derive(Debug)]
pub struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    /// Returns whether `more` fitted.
    pub fn grow(&mut self, more: usize) -> bool {
        self.resize(self.bytes.saturating_add(more))
    }

    /// Makes the charge `bytes` in all. Returns false, and changes nothing, if they do not fit.
    pub fn resize(&mut self, bytes: usize) -> bool {
        if bytes < self.bytes {
            self.budget.give_back(self.bytes - bytes);
        } else if bytes > self.bytes && !self.budget.try_take(bytes - self.bytes) {
            return false;
        }
        self.bytes = bytes;
        true
    }

    /// Keeps the charge until the last slice of `bytes` is dropped.
    pub fn attach(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Charged { bytes, _charge: self })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(0);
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

/// A growing buffer whose whole capacity is charged to a budget.
pub(crate) struct ChargedBuffer {
    bytes: Vec<u8>,
    charge: Charge,
    /// Capacity doubles up to this size, and beyond it grows only as needed.
    expected: usize,
}

impl ChargedBuffer {
    pub(crate) fn new(budget: &Budget, expected: usize) -> Self {
        Self { bytes: Vec::new(), charge: budget.charge(), expected }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn append(&mut self, chunk: &[u8]) -> Result<(), BodyError> {
        let needed = self.bytes.len() + chunk.len();
        if needed > self.bytes.capacity() {
            let doubled = (2 * self.bytes.capacity()).min(self.expected).max(needed);
            let fitting = [doubled, needed].into_iter().find(|size| self.charge.resize(*size));
            self.bytes.reserve_exact(fitting.ok_or(BodyError::OverBudget)? - self.bytes.len());
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    pub(crate) fn freeze(mut self) -> Bytes {
        self.charge.resize(self.bytes.len());
        self.charge.attach(self.bytes.into_boxed_slice().into())
    }
}
