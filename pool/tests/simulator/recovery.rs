//! What happens once a hang is over, or its requests have been given up.

use std::time::Duration;

use cofferdam_pool::admission::FenceChange;

use crate::flows::{ONSET, Scenario, flow, scenario, several, with_fences};
use crate::outcome::assert_at_least;
use crate::play::{HangEnd, seeds};

/// A route of 50 ms hangs, at a rate that it could serve if it were well.
fn hang(places: usize) -> Scenario {
    let rate = if places == 4 { 10.0 } else { 60.0 };
    let hung = vec![flow("GET /reports", rate, 0.05).hangs()];
    scenario(places, [hung, several(3, flow("GET /api", rate, 0.03))])
}

#[test]
fn a_route_is_fully_served_within_five_seconds_of_the_end_of_its_hang() {
    let mut figures = Vec::new();
    for places in [4, 64] {
        for hang_end in [HangEnd::Answers, HangEnd::Fails, HangEnd::Expires] {
            let case = hang(places).cured_after(10.0).hangs_end(hang_end).lasting(35.0);
            // On 4 places there is no room for a probe, until answers show that the workers are free.
            let within =
                if places == 4 && matches!(hang_end, HangEnd::Expires) { 20.0 } else { 5.0 };
            let mut by_seed = Vec::new();
            for seed in seeds() {
                let (outcome, due) = (with_fences(&case, seed), case.cured + within);
                by_seed.push(outcome.prompt(|request| request.arrival >= due));
                let (raised, lifted) = (FenceChange::Raised, FenceChange::Lifted);
                let (raised, lifted) = (outcome.changes(raised), outcome.changes(lifted));
                assert_eq!((raised.len(), lifted.len()), (1, 1), "{hang_end:?}, seed {seed}");
                assert!(lifted[0].0 <= due + 0.5, "{hang_end:?}, seed {seed}: {lifted:?}");
            }
            figures.push((format!("{places} places, the hang {hang_end:?}"), by_seed));
        }
    }
    assert_at_least(100.0, "% prompt", figures);
}

#[test]
fn late_answers_do_not_teach_that_the_hang_is_usual() {
    for places in [4, 64] {
        let case = hang(places).cured_after(10.0).hangs_end(HangEnd::Answers);
        let outcome = with_fences(&case, 0);
        let (_, _, lifted) = outcome.fences.last().unwrap();
        assert!(lifted.usual_time.unwrap() < Duration::from_millis(100), "{lifted:?}");
    }
}

#[test]
fn a_route_is_served_again_while_its_old_requests_stay_stuck_if_there_is_room() {
    let case = hang(64).cured_after(4.0).lasting(15.0);
    let outcome = with_fences(&case, 0);
    assert!(outcome.prompt(|request| request.arrival >= case.cured + 5.0) >= 99.0);
}

#[test]
fn probes_after_expired_holds_do_not_use_up_the_application() {
    for (places, most) in [(4, 3), (64, 58)] {
        let case = hang(places).hangs_end(HangEnd::ExpiresAfter(2.0)).lasting(30.0);
        let hung = with_fences(&case, 0).hung;
        assert!(hung <= most, "{hung} requests hung on {places} workers");
    }
}

#[test]
fn a_route_that_stays_slow_is_learned_and_its_fence_lifts() {
    let slowed = vec![flow("GET /reports", 4.0, 0.1).steady().slows_to(5.0).later(8.0)];
    let case = scenario(64, [slowed, several(3, flow("GET /api", 10.0, 0.1))]).lasting(60.0);
    let outcome = with_fences(&case, 0);
    let lifted = outcome.changes(FenceChange::Lifted);
    assert!(matches!(lifted[..], [(time, _)] if time < ONSET + 40.0), "{lifted:?}");
}
