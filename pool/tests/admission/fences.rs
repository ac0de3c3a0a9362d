//! The parts of the rule, one at a time. The simulator tests them together.

use cofferdam_pool::admission::{
    Condition, Ending, FenceChange, Label, LabelKind, Labels, Place, Refusal, Settings,
};

use crate::support::{Fixture, SECOND};

const HUNG: u64 = 1;
const HEALTHY: u64 = 2;

fn fenced(places: usize) -> Settings {
    Settings::new(places).auto_fence(true)
}

/// A pool of four, in which one route has just begun to hang.
fn hang() -> (Fixture, Vec<Place>) {
    let mut pool = Fixture::new(fenced(4));
    pool.teach(HUNG);
    pool.teach(HEALTHY);
    let hung = pool.start_all(HUNG);
    (pool, hung)
}

/// The same, once the route has been flooded and fenced off.
fn incident() -> (Fixture, Vec<Place>) {
    let (mut pool, hung) = hang();
    let (since, flood) = (pool.now, [(); 9].map(|()| pool.wait(HUNG)));
    let events = pool.pass_beside(HEALTHY, 4);
    let [event] = &events[..] else { panic!("{events:?}") };
    assert_eq!(
        (event.change, event.label),
        (FenceChange::Raised, Label::new(LabelKind::Route, HUNG))
    );
    assert_eq!((event.running, event.since, event.usual_time), (2, since, Some(SECOND / 8)));
    for waiter in flood {
        assert_eq!(waiter.outcome(pool.now).unwrap_err(), Refusal::Fenced);
    }
    (pool, hung)
}

#[test]
fn a_flood_of_a_new_route_leaves_places_for_others() {
    for (places, taken) in [(1, 1), (2, 1), (3, 2), (4, 2), (8, 6), (64, 32)] {
        assert_eq!(Fixture::new(fenced(places)).start_all(HUNG).len(), taken, "of {places}");
    }
}

#[test]
fn a_route_that_answers_and_has_no_others_takes_every_place() {
    let mut pool = Fixture::new(fenced(4));
    pool.teach(HEALTHY);
    assert_eq!(pool.start_all(HEALTHY).len(), 4);
}

#[test]
fn no_label_is_blamed_for_requests_that_are_excused() {
    let (mut pool, hung) = hang();
    pool.pass_beside(HEALTHY, 2);
    assert_eq!(pool.admission.blamed(pool.now).len(), 1);
    hung.iter().for_each(Place::excuse);
    pool.pass_beside(HEALTHY, 1);
    assert_eq!(pool.admission.blamed(pool.now), []);
}

#[test]
fn a_hang_is_named_at_once_and_fenced_only_when_its_requests_are_held_back() {
    let (mut pool, _hung) = hang();
    assert_eq!(pool.pass_beside(HEALTHY, 2), []);
    let [blame] = &pool.admission.blamed(pool.now)[..] else { panic!("no single blame") };
    assert_eq!((blame.route, blame.late, blame.fenced), (HUNG, 2, false));
    assert_eq!(pool.admission.blamed_among(HUNG), Some(blame.label));
    assert_eq!(pool.admission.blamed_among(HEALTHY), None);
    let _waiter = pool.wait(HUNG);
    assert_eq!(pool.pass_beside(HEALTHY, 7), [], "a few waiters are no reason to hurry");
    assert_eq!(pool.pass_beside(HEALTHY, 2)[0].change, FenceChange::Raised);
}

#[test]
fn nothing_is_fenced_while_no_request_is_answered() {
    let (mut pool, _hung) = hang();
    let _flood = [(); 20].map(|()| pool.wait(HUNG));
    assert_eq!(pool.pass(25), []);
    assert_eq!(pool.admission.stats().condition, Condition::Stalled);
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
    assert_eq!((stats.fenced, stats.running, stats.queued, stats.refused), (true, 2, 7, 11));
    assert_eq!(pool.admission.stats().fenced, 1);
}

#[test]
fn a_fence_stays_while_the_requests_hang_and_lifts_after_they_end() {
    let (mut pool, hung) = incident();
    assert_eq!(pool.pass(20), []);
    drop(hung);
    let events = pool.pass(3);
    assert_eq!((events.len(), events[0].change, events[0].refused), (1, FenceChange::Lifted, 9));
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
fn observing_is_switched_on_and_off_while_a_fence_is_up() {
    let (pool, _hung) = incident();
    let waiter = pool.wait(HUNG);
    pool.admission.configure(fenced(4).observe(true), pool.now);
    drop(waiter.outcome(pool.now).unwrap());
    assert_eq!((pool.start_all(HUNG).len(), pool.admission.stats().fenced), (2, 1));
    pool.admission.configure(fenced(4), pool.now);
    assert!(pool.admission.try_enter(HUNG, pool.now).is_none());
}

#[test]
fn an_exempt_request_passes_a_fence() {
    let (pool, _hung) = incident();
    drop(pool.start(Labels::new(HUNG).exempt(true)));
    assert!(pool.admission.try_enter(Labels::new(HUNG).important(true), pool.now).is_none());
}

#[test]
fn an_important_request_goes_first_and_displaces_another() {
    for auto_fence in [false, true] {
        let pool = Fixture::new(Settings::new(1).queue(2).auto_fence(auto_fence));
        let place = pool.start(1);
        let (older, newer) = (pool.wait(2), pool.wait(3));
        let important = pool.wait(Labels::new(4).important(true));
        assert_eq!(newer.outcome(pool.now).unwrap_err(), Refusal::Full);
        drop(place);
        assert!(important.is_woken() && !older.is_woken());
    }
}

#[test]
fn a_label_that_is_added_to_running_requests_is_blamed_and_named() {
    let (mut pool, hung) = hang();
    let operation = Label::new(LabelKind::Operation, 5);
    hung.iter().for_each(|place| place.add_label(operation, pool.now));
    pool.pass_beside(HEALTHY, 2);
    let labels = Labels::new(HUNG).with(operation.kind, operation.number);
    let _entry = pool.admission.enter_named(labels, |it| format!("{:?}", it.kind).into(), pool.now);
    let [blame] = &pool.admission.blamed(pool.now)[..] else { panic!("no single blame") };
    assert_eq!((blame.label, blame.name.as_deref()), (operation, Some("Operation")));
    drop(pool.start(HUNG));
}

#[test]
fn a_request_whose_answer_keeps_arriving_is_not_late() {
    let (mut pool, streams) = hang();
    for _ in 0..10 {
        streams.iter().for_each(|stream| stream.progress(pool.now));
        pool.pass_beside(HEALTHY, 1);
        assert_eq!(pool.admission.stats().late, 0);
    }
    pool.pass_beside(HEALTHY, 3);
    assert_eq!(pool.admission.stats().late, 2);
}

#[test]
fn abandoned_requests_count_until_the_application_restarts() {
    let (mut pool, hung) = hang();
    pool.pass_beside(HEALTHY, 2);
    hung.into_iter().for_each(|place| place.abandon(pool.now));
    pool.pass_beside(HEALTHY, 600);
    let stats = pool.admission.stats();
    assert_eq!((stats.running, stats.abandoned), (0, 2));
    pool.admission.forget_abandoned();
    assert_eq!(pool.admission.stats().abandoned, 0);
}

#[test]
fn only_answers_teach_the_usual_time() {
    let mut pool = Fixture::new(fenced(4));
    drop(pool.start(HUNG));
    for ending in [Ending::Failed, Ending::ClientLeft, Ending::Expired] {
        pool.start(HUNG).finish(ending, pool.now + SECOND);
        pool.pass(1);
    }
    pool.pass_beside(HEALTHY, 60);
    let (hung, healthy) = (pool.route(HUNG).unwrap(), pool.route(HEALTHY).unwrap());
    assert_eq!((hung.usual_time, healthy.usual_time), (None, Some(SECOND / 8)));
    assert!((healthy.usual_places - 0.5).abs() < 0.05, "{healthy:?}");
}

#[test]
fn a_route_keeps_at_most_half_of_a_queue_that_another_wants() {
    let pool = Fixture::new(fenced(4).queue(6));
    let _running = [HUNG, HEALTHY].map(|route| pool.start_all(route));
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
    let pool = Fixture::new(fenced(4));
    let place = pool.start(HEALTHY);
    pool.admission.forget(HEALTHY);
    assert_eq!(pool.route(HEALTHY).unwrap().running, 1);
    drop(place);
    assert_eq!(pool.route(HEALTHY), None);
}
