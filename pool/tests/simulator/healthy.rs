//! What fences cost while nothing hangs.

use crate::flows::{Flow, ONSET, Scenario, flow, scenario, several, with_fences, without_fences};
use crate::outcome::assert_at_least;
use crate::play::seeds;

/// Compares p99 as a speed: 100% is that of fences off, and 90.9% is a p99 that is 10% longer.
#[track_caller]
fn assert_unharmed(target: f64, cases: Vec<(&str, Scenario)>) {
    let mut figures = Vec::new();
    for (name, case) in cases {
        let mut by_seed = Vec::new();
        for seed in seeds() {
            let outcome = with_fences(&case, seed);
            assert_eq!(outcome.refusals(), 0, "{name}, seed {seed}");
            assert!(outcome.fences.is_empty(), "{name}, seed {seed}: {:?}", outcome.fences);
            let warm = ONSET.max(case.end / 3.0);
            by_seed.push(100.0 * without_fences(&case, seed).p99(warm) / outcome.p99(warm));
        }
        figures.push((format!("{} places, {name}", case.places), by_seed));
    }
    assert_at_least(target, "% of the speed with fences off", figures);
}

fn quick(count: usize, rate: f64, time: f64) -> Vec<Flow> {
    several(count, flow("GET /api", rate, time))
}

fn slow(count: usize, rate: f64) -> Vec<Flow> {
    several(count, flow("GET /reports", rate, 2.0).steady())
}

#[test]
fn healthy_traffic_on_64_places_is_hardly_slowed() {
    let growing = several(5, flow("GET /api", 20.0, 0.1).later(80.0));
    let bursty = |size, time| vec![flow("GET /home", 1.0, time).steady().bursts(size, 5.0)];
    let varied = several(10, flow("GET /reports", 2.2, 2.0));
    let polls = vec![flow("GET /poll", 1.0, 20.0).steady()];
    assert_unharmed(
        100.0 / 1.1,
        vec![
            ("quick routes at 70%", scenario(64, [quick(10, 45.0, 0.1)])),
            ("all routes quadruple", scenario(64, [growing])),
            (
                "a new route jumps to 40 places",
                scenario(64, [vec![flow("GET /new", 0.0, 0.1).later(400.0)]]),
            ),
            ("ten routes of 2 s at 70%", scenario(64, [slow(10, 2.2)]).lasting(80.0)),
            ("ten routes of about 2 s at 70%", scenario(64, [varied]).lasting(80.0)),
            ("one route of 2 s at 70%", scenario(64, [slow(1, 22.0)]).lasting(80.0)),
            ("quick and slow routes at 70%", scenario(64, [quick(5, 40.0, 0.1), slow(2, 6.0)])),
            ("quick bursts", scenario(64, [quick(5, 40.0, 0.1), bursty(100, 0.1)])),
            (
                "quick bursts and slow routes",
                scenario(64, [quick(5, 40.0, 0.1), slow(2, 5.0), bursty(100, 0.1)]),
            ),
            ("slow bursts", scenario(64, [quick(5, 40.0, 0.1), bursty(25, 2.0)])),
            ("long polls", scenario(64, [quick(5, 40.0, 0.1), polls]).lasting(40.0)),
        ],
    );
}

fn on_4_places<const N: usize>(groups: [Vec<Flow>; N]) -> Scenario {
    scenario(4, groups).lasting(80.0)
}

fn bursts_of_20() -> Vec<Flow> {
    vec![flow("GET /home", 2.0, 0.03).bursts(20, 5.0)]
}

#[test]
fn healthy_traffic_on_4_places_is_hardly_slowed() {
    let all_burst = several(4, flow("GET /api", 12.0, 0.04).steady().bursts(5, 3.0));
    let mixed = [quick(3, 12.0, 0.03), slow(2, 0.35), bursts_of_20()];
    assert_unharmed(
        100.0 / 1.1,
        vec![
            ("quick routes at 40%", on_4_places([quick(4, 13.0, 0.03)])),
            ("all routes burst", on_4_places([all_burst])),
            ("a route of 2 s at 50%", on_4_places([quick(3, 13.0, 0.03), slow(1, 0.4)])),
            ("two routes of 2 s, and bursts", on_4_places(mixed)),
        ],
    );
}

/// The price of never giving one route all four places, nor three while the others need two.
#[test]
fn a_route_that_wants_most_of_4_places_waits_longer_but_is_not_refused() {
    let steady = several(4, flow("GET /api", 14.0, 0.05).steady());
    assert_unharmed(
        55.0,
        vec![
            ("quick routes at 70%", on_4_places([quick(4, 23.0, 0.03)])),
            ("steady routes at 70%", on_4_places([steady])),
            ("a route of 2 s at 70%", on_4_places([quick(3, 15.0, 0.03), slow(1, 0.7)])),
            ("one route at 50%", on_4_places([quick(1, 66.0, 0.03)])),
            ("one route bursts", on_4_places([quick(3, 15.0, 0.03), bursts_of_20()])),
            ("four routes of 2 s at 70%", on_4_places([slow(4, 0.35)]).lasting(600.0)),
        ],
    );
}

#[test]
fn saturating_routes_keep_most_of_the_throughput() {
    let saturating =
        |count, rate, time| several(count, flow("GET /api", rate / 5.0, time).later(rate));
    for (target, name, case) in [
        (85.0, "one route saturates 64 places", scenario(64, [saturating(1, 500.0, 0.2)])),
        (85.0, "five routes saturate 64 places", scenario(64, [saturating(5, 100.0, 0.2)])),
        (85.0, "two routes saturate 4 places", scenario(4, [saturating(2, 40.0, 0.1)])),
    ] {
        let mut by_seed = Vec::new();
        for seed in seeds() {
            let (fenced, unfenced) = (with_fences(&case, seed), without_fences(&case, seed));
            assert!(fenced.fences.is_empty(), "{name}, seed {seed}: {:?}", fenced.fences);
            let answers = [fenced, unfenced].map(|outcome| outcome.answers_until(case.end) as f64);
            by_seed.push(100.0 * answers[0] / answers[1]);
        }
        assert_at_least(target, "% of the throughput", vec![(name.to_owned(), by_seed)]);
    }
}

/// The price for a small pool. A route leaves one place to the others, until they have been silent
/// for a minute.
#[test]
fn one_route_that_wants_every_place() {
    for (places, is_alone, target) in
        [(4, true, 95.0), (8, true, 95.0), (4, false, 72.0), (8, false, 85.0)]
    {
        let busy = vec![flow("GET /feed", 2.0, 0.1).steady().later(15.0 * places as f64)];
        let others = if is_alone { Vec::new() } else { vec![flow("GET /healthz", 1.0, 0.002)] };
        let case = scenario(places, [busy, others]).lasting(70.0);
        let share = |seed| {
            let outcomes = [with_fences(&case, seed), without_fences(&case, seed)];
            let [fenced, plain] =
                outcomes.map(|it| (it.answers_until(case.end) - it.answers_until(70.0)) as f64);
            100.0 * fenced / plain
        };
        let name = format!("one route saturates {places} places, alone: {is_alone}");
        assert_at_least(target, "% of the throughput", vec![(name, seeds().map(share).collect())]);
    }
}
