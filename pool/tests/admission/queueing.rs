//! The edges of the queue. `reference.rs` covers its ordinary rules.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use cofferdam_pool::admission::{Admission, Refusal, Settings};

use crate::support::{Fixture, SECOND};

#[test]
fn with_no_places_requests_wait_until_there_are_some() {
    let pool = Fixture::new(Settings::new(0).max_wait(Duration::MAX));
    let waiter = pool.wait(0);
    pool.admission.configure(Settings::new(1), pool.now);
    assert!(waiter.outcome(pool.now).is_ok());
}

#[test]
fn a_waiter_is_refused_at_its_deadline_and_not_before() {
    let pool = Fixture::new(Settings::new(0).max_wait(SECOND));
    let mut watched = pool.wait(0);
    let deadline = watched.waiter.deadline();
    assert_eq!(deadline, pool.now + SECOND);
    assert!(watched.poll(deadline - Duration::from_nanos(1)).is_none());
    assert_eq!(watched.poll(deadline).unwrap().unwrap_err(), Refusal::WaitedTooLong);
    assert_eq!(pool.admission.stats().queued, 0);
}

/// Uses admission when it is woken and when it is dropped, which deadlocks under the lock.
struct Reentrant(Admission);

impl Wake for Reentrant {
    fn wake(self: Arc<Self>) {
        assert_eq!(self.0.stats().running, 1);
    }
}

impl Drop for Reentrant {
    fn drop(&mut self) {
        self.0.stats();
    }
}

#[test]
fn wakers_are_called_and_dropped_outside_the_lock() {
    let pool = Fixture::new(Settings::new(1).max_wait(SECOND));
    let place = pool.start(0);
    let mut waiters = [(); 3].map(|()| pool.wait(0).waiter);
    let mut poll = |index: usize, now| {
        let waker = Waker::from(Arc::new(Reentrant(pool.admission.clone())));
        waiters[index].poll(&mut Context::from_waker(&waker), now).is_ready()
    };
    for index in [0, 0, 1, 2] {
        assert!(!poll(index, pool.now));
    }
    drop(place);
    assert!(poll(1, pool.now + SECOND));
    let [granted, _, waiting] = waiters;
    drop((waiting, granted));
    assert_eq!(pool.admission.stats().running, 0);
}
