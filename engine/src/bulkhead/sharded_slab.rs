//! A slab with a part for each thread, so that selectors which add to it share no lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use slab::Slab;

/// Further threads take turns at the same parts.
const SHARDS: usize = 16;

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS;
}

pub(super) struct ShardedSlab<T>(Box<[CachePadded<Mutex<Slab<T>>>; SHARDS]>);

impl<T: Clone> ShardedSlab<T> {
    pub(super) fn new() -> Self {
        Self(Box::default())
    }

    pub(super) fn insert(&self, value: T) -> usize {
        let shard = OWN_SHARD.with(|shard| *shard);
        self.0[shard].lock().insert(value) * SHARDS + shard
    }

    pub(super) fn remove(&self, key: usize) -> T {
        self.0[key % SHARDS].lock().remove(key / SHARDS)
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|shard| shard.lock().len()).sum()
    }

    pub(super) fn values(&self) -> Vec<T> {
        let mut values = Vec::new();
        for shard in self.0.iter() {
            values.extend(shard.lock().iter().map(|(_, value)| value.clone()));
        }
        values
    }
}
