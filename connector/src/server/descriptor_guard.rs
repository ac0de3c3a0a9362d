//! One descriptor's part in the count of open ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// One descriptor, counted until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct DescriptorGuard(Arc<AtomicUsize>);

impl DescriptorGuard {
    pub(super) fn new(used: &Arc<AtomicUsize>) -> Self {
        used.fetch_add(1, Relaxed);
        Self(Arc::clone(used))
    }
}

impl Drop for DescriptorGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
