//! Models of admission and shares. A lost place or wake-up shows as a deadlock.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use cofferdam_pool::admission::{
    Admission, Ending, Entry, Place, Refusal, Settings, Share, Shares, Waiter,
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
    loop {
        let woken = Latch::default();
        let waker = Waker::from(Arc::new(woken.clone()));
        match waiter.poll(&mut Context::from_waker(&waker), now) {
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
fn giving_back_a_reserve_against_a_greedy_take() {
    check(3, || {
        let shares = Shares::new(8);
        let [greedy, modest] = [(); 2].map(|()| Arc::new(shares.join()));
        assert!(modest.try_take(1) && greedy.try_take(7));
        let take = thread::spawn({
            let greedy = Arc::clone(&greedy);
            move || greedy.try_take(1)
        });
        modest.give_back(1);
        assert!(modest.try_take(1));
        assert!(!take.join().unwrap());
    });
}

#[test]
fn taking_against_giving_back_in_one_member() {
    check(3, || {
        let shares = Shares::new(8);
        let [greedy, busy] = [(); 2].map(|()| Arc::new(shares.join()));
        let use_one = |share: &Share| {
            assert!(share.try_take(1));
            share.give_back(1);
        };
        let same = Arc::clone(&busy);
        let other = thread::spawn(move || use_one(&same));
        use_one(&busy);
        other.join().unwrap();
        assert!(!greedy.try_take(8) && greedy.try_take(7));
    });
}
