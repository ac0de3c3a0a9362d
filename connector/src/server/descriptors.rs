//! One count of file descriptors for several listeners, and for what their requests open.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::registry::{WeakConnections, micros};
use super::{Connections, DescriptorGuard};
use crate::net::eviction;

/// A limit on the descriptors that listeners and their requests hold together. Clones share it.
///
/// At the limit, the longest idle connection closes, whether a listener's or one to an upstream.
#[derive(Clone, Debug)]
pub struct Descriptors(Arc<Counter>);

#[derive(Debug)]
struct Counter {
    limit: AtomicUsize,
    used: Arc<AtomicUsize>,
    listeners: Mutex<Vec<WeakConnections>>,
}

impl Descriptors {
    /// Makes a count with room for `limit`.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Counter {
            limit: limit.into(),
            used: Arc::default(),
            listeners: Mutex::default(),
        }))
    }

    /// Changes the limit. What is open stays open.
    pub fn set_limit(&self, limit: usize) {
        self.0.limit.store(limit, Relaxed);
    }

    /// Returns the limit.
    pub fn limit(&self) -> usize {
        self.0.limit.load(Relaxed)
    }

    /// Returns how many are counted now.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// Counts a file or an outgoing socket. Over the limit, it closes an idle connection for it.
    pub fn reserve(&self) -> DescriptorGuard {
        let guard = self.count_one();
        if self.used() > self.limit() {
            self.evict();
        }
        guard
    }

    pub(super) fn count_one(&self) -> DescriptorGuard {
        DescriptorGuard::new(&self.0.used)
    }

    /// Makes a listener's idle connections candidates for eviction.
    pub(super) fn add_listener(&self, connections: &Connections) {
        let mut listeners = self.0.listeners.lock();
        listeners.retain(|listener| listener.upgrade().is_some_and(|it| !it.is(connections)));
        listeners.push(connections.downgrade());
    }

    /// Tells the longest idle connection to close. Returns false if none can.
    pub(super) fn evict(&self) -> bool {
        let listeners = self.0.listeners.lock();
        let candidates = listeners.iter().filter_map(|listener| {
            let connections = listener.upgrade()?;
            Some((connections.longest_idle_since()?, connections))
        });
        let oldest = candidates.min_by_key(|(since, _)| *since);
        eviction::evict(|idle_since| oldest.as_ref().is_none_or(|it| micros(idle_since) < it.0))
            || oldest.is_some_and(|(_, oldest)| oldest.evict())
    }
}
