//! While some routes are sick, 99% of the other routes' requests are answered within a second.

use cofferdam_pool::admission::FenceChange;

use crate::flows::{Flow, ONSET, Scenario, flow, scenario, several, with_fences, without_fences};
use crate::outcome::assert_at_least;
use crate::play::{HangEnd, seeds};

#[track_caller]
fn assert_bystanders_are_served(cases: Vec<(&str, Scenario)>) {
    let mut figures = Vec::new();
    for (name, case) in cases {
        let unfenced = without_fences(&case, 0).prompt_bystanders();
        assert!(unfenced < 90.0, "`{name}` is no incident: {unfenced}% are served without fences");
        let by_seed = seeds().map(|seed| with_fences(&case, seed).prompt_bystanders()).collect();
        figures
            .push((format!("{} places, {name} ({unfenced:.0}% unfenced)", case.places), by_seed));
    }
    assert_at_least(99.0, "% prompt", figures);
}

/// The ways for one route to be sick, where a flood is `flood` requests a second.
fn sick_routes(flood: f64) -> Vec<(&'static str, Vec<Flow>)> {
    let flooded = |pattern, rate| flow(pattern, rate, 0.05).later(flood).hangs();
    vec![
        ("a quiet route hangs", vec![flooded("GET /reports", 1.0)]),
        ("it has an id", vec![flooded("GET /api/users/{n}/export", 1.0)]),
        ("it has a slug", vec![flooded("GET /wiki/{slug}", 2.0)]),
        ("it differs in method", vec![flooded("POST /api/orders", 1.0)]),
        ("it was never seen", vec![flooded("GET /reports", 0.0)]),
        ("its slugs were never seen", vec![flooded("GET /wiki/{slug}", 0.0)]),
    ]
}

fn beside(places: usize, healthy: &[Flow], flood: f64) -> Vec<(&'static str, Scenario)> {
    let case = |(name, sick)| (name, scenario(places, [sick, healthy.to_vec()]));
    sick_routes(flood).into_iter().map(case).collect()
}

/// Its times vary, so a few still come in time. On 4 places that may win it a third for a while.
#[test]
fn a_route_slows_to_five_seconds() {
    for (places, flood, rate, time, target) in
        [(4, 20.0, 16.0, 0.03, 70.0), (64, 100.0, 66.0, 0.1, 99.0)]
    {
        let slowed = vec![flow("GET /reports", 1.0, 0.1).later(flood).slows_to(5.0)];
        let case = scenario(places, [slowed, several(3, flow("GET /api", rate, time))]);
        let by_seed = seeds().map(|seed| with_fences(&case, seed).prompt_bystanders()).collect();
        assert_at_least(
            target,
            "% prompt",
            vec![(format!("{places} places, a route slows to 5 s"), by_seed)],
        );
    }
}

#[test]
fn one_sick_route_leaves_the_rest_of_4_places_in_service() {
    assert_bystanders_are_served(beside(4, &several(3, flow("GET /api", 5.0, 0.03)), 20.0));
}

#[test]
fn one_sick_route_leaves_the_rest_of_4_places_in_service_at_40_percent_load() {
    let healthy = several(3, flow("GET /api", 16.0, 0.03));
    assert_bystanders_are_served(beside(4, &healthy, 20.0));
}

#[test]
fn one_sick_route_leaves_the_rest_of_4_places_to_a_single_busy_route() {
    assert_bystanders_are_served(beside(4, &[flow("GET /api/orders", 30.0, 0.05).steady()], 20.0));
}

#[test]
fn one_sick_route_leaves_the_rest_of_64_places_in_service() {
    assert_bystanders_are_served(beside(64, &several(5, flow("GET /api", 40.0, 0.1)), 100.0));
}

/// So few of its requests have ended that the learner may give it a new id during the hang.
#[test]
fn a_route_of_two_seconds_hangs() {
    let slow = |rate, flood| vec![flow("GET /reports", rate, 2.0).later(flood).hangs()];
    let rest = |count, rate, time| several(count, flow("GET /api", rate, time));
    assert_bystanders_are_served(vec![
        ("a route of 2 s hangs", scenario(4, [slow(0.3, 20.0), rest(3, 7.0, 0.03)])),
        ("a route of 2 s hangs", scenario(64, [slow(5.0, 100.0), rest(5, 40.0, 0.1)])),
    ]);
}

#[test]
fn the_busiest_route_hangs() {
    let busiest = |rate, time| vec![flow("GET /home", rate, time).hangs()];
    let rest = |count, rate, time| several(count, flow("GET /api", rate, time));
    assert_bystanders_are_served(vec![
        ("the busiest hangs", scenario(4, [busiest(25.0, 0.03), rest(3, 9.0, 0.03)])),
        ("the busiest of 50 ms hangs", scenario(4, [busiest(16.0, 0.05), rest(3, 5.0, 0.05)])),
        ("nearly all traffic hangs", scenario(4, [busiest(45.0, 0.03), rest(2, 4.0, 0.03)])),
        ("the busiest hangs", scenario(64, [busiest(200.0, 0.1), rest(5, 40.0, 0.1)])),
    ]);
}

#[test]
fn many_routes_hang_at_once() {
    let hung = |count, rate, time| several(count, flow("GET /shop", rate, time).hangs());
    let flooded = several(8, flow("GET /shop", 10.0, 0.1).later(50.0).hangs());
    let rest = |count, rate, time| several(count, flow("GET /api", rate, time));
    assert_bystanders_are_served(vec![
        ("12 of 16 hang", scenario(64, [hung(12, 15.0, 0.1), rest(4, 30.0, 0.1)])),
        ("8 of 16 hang at 70% load", scenario(64, [hung(8, 28.0, 0.1), rest(8, 28.0, 0.1)])),
        ("8 of 16 hang and are flooded", scenario(64, [flooded, rest(8, 20.0, 0.1)])),
        ("20 of 40 hang", scenario(64, [hung(20, 6.0, 0.1), rest(20, 6.0, 0.1)])),
        ("8 routes of 2 s hang", scenario(64, [hung(8, 1.2, 2.0), rest(8, 20.0, 0.1)])),
        ("3 of 6 hang", scenario(8, [hung(3, 3.0, 0.1), rest(3, 10.0, 0.03)])),
    ]);
}

#[test]
fn the_other_routes_are_large_or_change() {
    let hung = || vec![flow("GET /reports", 1.0, 0.2).later(100.0).hangs()];
    let home = |rate, later| vec![flow("GET /home", rate, 0.1).later(later)];
    let long_polls = vec![flow("GET /poll", 1.5, 8.0).steady()];
    let rest = several(5, flow("GET /api", 20.0, 0.1));
    let sick_after_polls = scenario(64, [hung(), long_polls, rest.clone()]);
    let outcome = with_fences(&sick_after_polls, 0);
    assert!(outcome.prompt(|request| request.target.starts_with("GET /api")) >= 99.0);
    assert_bystanders_are_served(vec![
        ("a big neighbour", scenario(64, [hung(), home(300.0, 300.0)])),
        ("a neighbour triples", scenario(64, [hung(), home(80.0, 240.0)])),
        ("all start cold", scenario(64, [hung(), home(0.0, 150.0)])),
        ("all start cold", scenario(4, [hung(), vec![flow("GET /home", 0.0, 0.03).later(20.0)]])),
        ("half of them are lost", scenario(64, [hung(), rest.clone()]).resized_to(32)),
        ("they grow to 64", scenario(16, [hung(), rest]).resized_to(64)),
    ]);
}

#[test]
fn two_percent_of_a_route_hang() {
    let leaking = |rate, time| vec![flow("GET /home", rate, time).hangs_for_share(0.02)];
    let rest = |rate, time| several(3, flow("GET /api", rate, time));
    assert_bystanders_are_served(vec![
        ("2% hang", scenario(4, [leaking(25.0, 0.03), rest(9.0, 0.03)]).lasting(30.0)),
        ("2% hang", scenario(64, [leaking(200.0, 0.05), rest(60.0, 0.1)]).lasting(30.0)),
    ]);
}

#[test]
fn hung_requests_are_killed_or_expire() {
    let mut cases = Vec::new();
    for (places, rate, time) in [(4, 12.0, 0.03), (64, 50.0, 0.1)] {
        let hung = vec![flow("GET /reports", 1.0, 0.2).later(2.0 * rate).hangs()];
        let case = scenario(places, [hung, several(3, flow("GET /api", rate, time))]).lasting(20.0);
        cases.push(("workers are killed", case.clone().hangs_end(HangEnd::KilledAfter(6.0))));
        cases.push(("holds expire", case.hangs_end(HangEnd::ExpiresAfter(6.0))));
    }
    assert_bystanders_are_served(cases);
}

#[test]
fn one_alert_names_the_hung_route_whose_requests_are_then_refused_within_a_second() {
    for hang_end in [HangEnd::Never, HangEnd::KilledAfter(6.0), HangEnd::ExpiresAfter(6.0)] {
        let hung = vec![flow("GET /api/users/{n}/export", 2.0, 0.05).later(20.0).hangs()];
        let case = scenario(4, [hung, several(3, flow("GET /api", 10.0, 0.03))]).lasting(40.0);
        for seed in seeds() {
            let outcome = with_fences(&case.clone().hangs_end(hang_end), seed);
            let raised = outcome.changes(FenceChange::Raised);
            let [(time, "GET /api/users/{id}/export")] = raised[..] else {
                panic!("{hang_end:?}, seed {seed}: {raised:?}");
            };
            assert!(time < ONSET + 4.0, "{hang_end:?}, seed {seed}: raised at {time}");
            assert!(outcome.slowest_refusal(time) < 1.001, "{hang_end:?}, seed {seed}");
        }
    }
}
