//! The parts of the fence rule, one at a time. The simulator tests them together.

use cofferdam_pool::admission::{Ending, FenceChange, Place, Refusal, Settings};

use crate::support::{Fixture, SECOND};

const HUNG: u64 = 1;
const HEALTHY: u64 = 2;

fn fenced(places: usize) -> Settings {
    Settings::new(places).auto_fence(true)
}

/// A pool of four, in which one route has hung and been fenced off.
fn incident() -> (Fixture, Vec<Place>) {
    let mut pool = Fixture::new(fenced(4));
    pool.teach(HUNG);
    let hung = pool.start_all(HUNG);
    let waiter = pool.wait(HUNG);
    let events = pool.pass(2);
    let [event] = &events[..] else { panic!("{events:?}") };
    assert_eq!((event.change, event.route), (FenceChange::Raised, HUNG));
    assert_eq!((event.running, event.usual_time), (2, Some(SECOND / 8)));
    assert_eq!(waiter.outcome(pool.now).unwrap_err(), Refusal::Fenced);
    (pool, hung)
}

#[test]
fn a_flood_of_a_new_route_takes_half_of_the_places() {
    for (places, taken) in [(1, 1), (2, 1), (3, 2), (4, 2), (64, 32)] {
        assert_eq!(Fixture::new(fenced(places)).start_all(HUNG).len(), taken, "of {places}");
    }
}

#[test]
fn a_new_route_with_few_waiters_has_ten_seconds_to_answer() {
    let mut pool = Fixture::new(fenced(4));
    let _running = pool.start_all(HUNG);
    let _waiters: Vec<_> = (0..8).map(|_| pool.wait(HUNG)).collect();
    assert_eq!(pool.pass(10), []);
    assert_eq!(pool.pass(2)[0].change, FenceChange::Raised);
}

#[test]
fn a_new_route_that_is_flooded_is_fenced_sooner() {
    let mut pool = Fixture::new(fenced(4));
    let _running = pool.start_all(HUNG);
    let _waiters: Vec<_> = (0..9).map(|_| pool.wait(HUNG)).collect();
    assert_eq!(pool.pass(4)[0].change, FenceChange::Raised);
}

#[test]
fn a_fenced_route_has_a_short_queue_and_a_short_wait() {
    let (pool, _hung) = incident();
    let mut waiters: Vec<_> = (0..8).map(|_| pool.wait(HUNG)).collect();
    assert_eq!(pool.admission.check(HUNG, pool.now), Err(Refusal::Fenced));
    drop(pool.start(HEALTHY));
    assert_eq!(waiters[0].waiter.deadline(), pool.now + SECOND);
    assert_eq!(waiters[0].poll(pool.now + SECOND).unwrap().unwrap_err(), Refusal::Fenced);
    let stats = pool.route(HUNG).unwrap();
    assert_eq!((stats.fenced, stats.running, stats.queued, stats.refused), (true, 2, 7, 3));
    assert_eq!(pool.admission.stats().fenced, 1);
}

#[test]
fn a_fence_stays_while_the_requests_hang_and_lifts_after_they_end() {
    let (mut pool, hung) = incident();
    assert_eq!(pool.pass(20), []);
    drop(hung);
    let events = pool.pass(3);
    assert_eq!((events.len(), events[0].change, events[0].refused), (1, FenceChange::Lifted, 1));
    assert_eq!(pool.admission.stats().fenced, 0);
}

#[test]
fn turning_fences_off_serves_the_waiters_and_lifts_the_fence() {
    let (mut pool, _hung) = incident();
    let waiter = pool.wait(HUNG);
    pool.admission.configure(Settings::new(4), pool.now);
    assert!(waiter.outcome(pool.now).is_ok());
    assert_eq!(pool.pass(1)[0].change, FenceChange::Lifted);
    assert_eq!(pool.route(HUNG).unwrap().usual_time, Some(SECOND / 8), "what was learned stays");
}

#[test]
fn a_route_whose_answers_keep_arriving_is_not_fenced() {
    let mut pool = Fixture::new(fenced(4));
    let (streams, _waiter) = (pool.start_all(HEALTHY), pool.wait(HEALTHY));
    for _ in 0..10 {
        streams[0].progress(pool.now);
        assert_eq!(pool.pass(1), []);
    }
    assert_eq!(pool.pass(14)[0].change, FenceChange::Raised);
}

#[test]
fn only_answers_teach() {
    let mut pool = Fixture::new(fenced(4));
    drop(pool.start(HUNG));
    pool.start(HUNG).finish(Ending::Failed, pool.now + SECOND);
    pool.pass(2);
    pool.start(HUNG).finish(Ending::Expired, pool.now + SECOND);
    pool.pass(1);
    pool.teach(HEALTHY);
    let (hung, healthy) = (pool.route(HUNG).unwrap(), pool.route(HEALTHY).unwrap());
    assert_eq!((hung.usual_time, hung.usual_places), (None, 0.0));
    assert!((healthy.usual_places - 0.5).abs() < 0.01, "{healthy:?}");
}

#[test]
fn a_freed_place_goes_to_the_route_with_the_fewest_running() {
    let mut pool = Fixture::new(fenced(3));
    pool.teach(1);
    let [_first, _second, third] = [1, 2, 3].map(|route| pool.start(route));
    let (older, newer) = (pool.wait(1), pool.wait(4));
    drop(third);
    assert!(!older.is_woken());
    assert!(newer.outcome(pool.now).is_ok());
}

#[test]
fn a_route_keeps_at_most_half_of_a_queue_that_another_wants() {
    let pool = Fixture::new(fenced(0).queue(6));
    let mut flood: Vec<_> = (0..6).map(|_| pool.wait(HUNG)).collect();
    let _others: Vec<_> = (0..3).map(|_| pool.wait(HEALTHY)).collect();
    for newest in flood.drain(3..) {
        assert_eq!(newest.outcome(pool.now).unwrap_err(), Refusal::Full);
    }
    for route in [HUNG, HEALTHY] {
        assert_eq!(pool.admission.check(route, pool.now), Err(Refusal::Full));
    }
}

#[test]
fn a_route_is_forgotten_once_its_requests_have_ended() {
    let mut pool = Fixture::new(fenced(4));
    let place = pool.start(HEALTHY);
    pool.admission.forget(HEALTHY);
    assert_eq!(pool.route(HEALTHY).unwrap().running, 1);
    drop(place);
    pool.pass(1);
    assert_eq!(pool.route(HEALTHY), None);
}

#[test]
fn endless_new_routes_are_served_in_bounded_memory_and_displace_none_in_use() {
    let mut pool = Fixture::new(fenced(4));
    pool.teach(HEALTHY);
    for junk in 100..20_000 {
        pool.start(junk).finish(Ending::Answered, pool.now);
    }
    assert_eq!(pool.admission.routes(pool.now).len(), 8192);
    for _ in 0..3 {
        pool.teach(HEALTHY);
    }
    assert_eq!(pool.admission.routes(pool.now).len(), 1);
    assert!(pool.route(HEALTHY).unwrap().usual_places > 0.4);
}
