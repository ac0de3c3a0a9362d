//! Finds the upstream connection that has been idle longest, on any selector, and has it closed.
//!
//! Descriptors belong to the process, so this does too.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;

/// When a connection became idle, and a number that tells it from others of that moment.
type Key = (Instant, u64);

/// One selector's idle connections, each with the task that can close it.
#[derive(Default)]
struct Offers {
    by_age: BTreeMap<Key, Waker>,
    last_number: u64,
}

static SELECTORS: Mutex<Vec<Weak<Mutex<Offers>>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: Arc<Mutex<Offers>> = {
        let (own, mut selectors) = (Arc::default(), SELECTORS.lock());
        selectors.retain(|selector| selector.strong_count() > 0);
        selectors.push(Arc::downgrade(&own));
        own
    };
}

/// Offers one idle connection for eviction, until it is dropped.
pub(crate) struct Offer {
    offers: Arc<Mutex<Offers>>,
    key: Key,
}

impl Offer {
    /// `closer` is woken when the offer is taken.
    pub(crate) fn new(idle_since: Instant, closer: &Waker) -> Self {
        let offers = OWN.with(Arc::clone);
        let mut locked = offers.lock();
        locked.last_number += 1;
        let key = (idle_since, locked.last_number);
        locked.by_age.insert(key, closer.clone());
        drop(locked);
        Self { offers, key }
    }

    pub(crate) fn is_taken(&self) -> bool {
        !self.offers.lock().by_age.contains_key(&self.key)
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.offers.lock().by_age.remove(&self.key);
    }
}

/// Has the longest idle connection closed, if `is_old_enough` accepts the time since which it has
/// been idle. Returns whether it did.
pub(crate) fn evict(is_old_enough: impl FnOnce(Instant) -> bool) -> bool {
    let selectors = SELECTORS.lock();
    let firsts = selectors.iter().filter_map(Weak::upgrade).filter_map(|offers| {
        let (since, _) = *offers.lock().by_age.first_key_value()?.0;
        Some((since, offers))
    });
    let oldest = firsts.min_by_key(|(since, _)| *since).filter(|(since, _)| is_old_enough(*since));
    let taken = oldest.and_then(|(_, offers)| offers.lock().by_age.pop_first());
    taken.map(|(_, closer)| closer.wake()).is_some()
}
