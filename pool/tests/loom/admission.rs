//! Models of admission and shares. A lost place or wake-up shows as a deadlock.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use cofferdam_pool::admission::{
    Admission, Ending, Entry, Holder, Place, Refusal, Settings, Shares, Waiter,
};
use loom::thread;

use crate::{Latch, check};

impl Wake for Latch {
    fn wake(self: Arc<Self>) {
        self.opener()();
    }
}

/// Enters, and waits for the outcome with no deadline.
fn admit(admission: &Admission, route: u64, now: Instant) -> Result<Place, Refusal> {
    match admission.enter(route, now)? {
        Entry::Admitted(place) => Ok(place),
        Entry::Queued(waiter) => await_turn(waiter, now),
    }
}

fn await_turn(mut waiter: Waiter, now: Instant) -> Result<Place, Refusal> {
    block_on(poll_fn(|context| waiter.poll(context, now)))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        let woken = Latch::default();
        let waker = Waker::from(Arc::new(woken.clone()));
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => return outcome,
            Poll::Pending => woken.wait(),
        }
    }
}

fn queued(admission: &Admission, now: Instant) -> Waiter {
    let Ok(Entry::Queued(waiter)) = admission.enter(0, now) else { panic!("it was not queued") };
    waiter
}

#[test]
fn enter_against_release() {
    for auto_fence in [false, true] {
        check(3, move || {
            let admission = Admission::new(Settings::new(1).auto_fence(auto_fence));
            let now = Instant::now();
            let run = move |admission: &Admission, route| {
                let place = admit(admission, route, now).unwrap();
                assert_eq!(admission.stats().running, 1);
                place.finish(Ending::Answered, now);
            };
            let shared = admission.clone();
            let other = thread::spawn(move || run(&shared, 1));
            run(&admission, 2);
            other.join().unwrap();
        });
    }
}

#[test]
fn leaving_the_queue_against_a_grant() {
    for times_out in [false, true] {
        check(3, move || {
            let (admission, now) = (Admission::new(Settings::new(1)), Instant::now());
            let place = admission.try_enter(0, now).unwrap();
            let (mut leaver, next) = (queued(&admission, now), queued(&admission, now));
            let release = thread::spawn(move || drop(place));
            let leave = thread::spawn(move || {
                if times_out {
                    let mut context = Context::from_waker(Waker::noop());
                    assert!(leaver.poll(&mut context, leaver.deadline()).is_ready());
                }
                drop(leaver);
            });
            drop(await_turn(next, now).unwrap());
            release.join().unwrap();
            leave.join().unwrap();
            assert_eq!((admission.stats().running, admission.stats().queued), (0, 0));
        });
    }
}

#[test]
fn close_against_enter() {
    check(3, || {
        let admission = Admission::new(Settings::new(0));
        let closer = admission.clone();
        thread::spawn(move || closer.close());
        assert_eq!(admit(&admission, 0, Instant::now()).unwrap_err(), Refusal::Closed);
    });
}

#[test]
fn two_takes_against_the_last_of_a_reserve() {
    check(3, || {
        let shares = Shares::new(12);
        let [greedy, racing, idle] = [(); 3].map(|()| Arc::new(shares.join()));
        assert!(greedy.try_take(10));
        let same = Arc::clone(&racing);
        let other = thread::spawn(move || same.try_take(1));
        assert_ne!(racing.try_take(1), other.join().unwrap());
        assert!(idle.try_take(1));
    });
}

#[test]
fn a_wait_for_a_share_against_new_room() {
    for raises_limit in [false, true] {
        check(3, move || {
            let shares = Shares::new(1);
            let (share, lease) = (shares.join(), Arc::new(shares.join().lease(Holder::default())));
            assert!(lease.try_grow(1));
            let held = Arc::clone(&lease);
            let other =
                thread::spawn(
                    move || if raises_limit { shares.set_limit(2) } else { held.shrink(1) },
                );
            assert_eq!(block_on(share.lease_one(Holder::default())).units(), 1);
            other.join().unwrap();
        });
    }
}

#[test]
fn leaving_a_shares_queue_against_a_grant() {
    check(3, || {
        let share = Shares::new(1).join();
        let held = share.try_lease_one(Holder::default());
        let [mut leaver, mut next] = [(); 2].map(|()| Box::pin(share.lease_one(Holder::default())));
        for waiter in [&mut leaver, &mut next] {
            assert!(waiter.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
        let release = thread::spawn(move || drop(held));
        drop(leaver);
        drop(block_on(next));
        release.join().unwrap();
        assert_eq!(share.held(), 0);
    });
}

#[test]
fn a_wait_for_a_share_against_a_spare_unit() {
    check(3, || {
        let share = Shares::new(1).join();
        drop(share.try_lease_one(Holder::default()));
        let (held, same) = (share.try_lease_one(Holder::default()), share.clone());
        let other = thread::spawn(move || {
            drop(held);
            drop(same.try_lease_one(Holder::default()));
        });
        let lease = block_on(share.lease_one(Holder::default()));
        other.join().unwrap();
        assert_eq!((lease.units(), share.held()), (1, 1));
    });
}
