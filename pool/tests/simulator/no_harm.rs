//! Trouble that is nobody's fault, in which a plain queue serves every request.

use cofferdam_pool::admission::{Condition, Settings};

use crate::outcome::{Outcome, Table};
use crate::play::{Kind, Play, Request, arrivals, log_normal, seeds, sizes};
use crate::site::{SHORT, Site, Times};

/// Runs a play with its number of workers, and with none.
fn both_ways(play: Play) -> [Outcome; 2] {
    [play.run(), play.with(Settings::unknown()).run()]
}

#[track_caller]
fn assert_all_are_served(name: &str, make: impl Fn(usize, u64) -> Play) {
    for &workers in sizes() {
        for seed in seeds() {
            let play = make(workers, seed);
            // A pause that fills the queue, or nearly outlasts the clients, loses some in any order.
            let margin = if play.pause > 5.0 { play.requests.len() / 100 } else { 0 };
            let play_pause = play.pause;
            let plain = play.without_fences().run().unserved() * 21 / 20 + margin;
            for (outcome, way) in both_ways(play).iter().zip(["told", "no number"]) {
                let case = format!("{name}, {workers} workers, {way}, seed {seed}");
                assert!(outcome.fences.is_empty(), "{case}: {:?}", outcome.fences);
                let plain = plain
                    + if way == "told" && play_pause > 0.0 {
                        0
                    } else {
                        outcome.requests.len() / 500
                    };
                assert!(
                    outcome.unserved() <= plain,
                    "{case}: {} against {plain}",
                    outcome.unserved()
                );
            }
        }
    }
}

fn site(workers: usize, seed: u64) -> Site {
    Site::new(workers, 0.3, SHORT, seed)
}

#[test]
fn pause() {
    for pause in [4.0, 8.0] {
        assert_all_are_served("pause", |workers, seed| Play {
            pause,
            ..site(workers, seed).play()
        });
    }
}

#[test]
fn a_pause_is_blamed_on_no_label() {
    for seed in seeds() {
        let outcome = Play { pause: 8.0, ..site(16, seed).play() }.run();
        assert_eq!(outcome.stats_at(SHORT.onset + 2.0).condition, Condition::Stalled);
        assert_eq!(outcome.blames(), 0, "seed {seed}");
    }
}

#[test]
fn cold_start() {
    assert_all_are_served("cold start", |workers, seed| Play {
        onset: 0.0,
        pause: 8.0,
        ..site(workers, seed).play()
    });
}

/// The first request of each route takes two seconds, and all are slow at first.
#[test]
fn warm_up() {
    assert_all_are_served("warm-up", |workers, seed| {
        let mut site = site(workers, seed);
        let mut is_warm = [false; 60];
        for (route, request) in &mut site.requests {
            let first = if is_warm[*route] || *route >= workers { 0.0 } else { 2.0 };
            is_warm[*route] = true;
            request.time = first + request.time * (1.0 + 3.0 * (-request.arrival / 3.0).exp());
            request.sick_time = request.time;
        }
        site.play()
    });
}

/// Polls that wait up to 20 s for an event fill about a third of the workers.
#[test]
fn long_polls() {
    let mut table = Table::default();
    for is_told in [true, false] {
        table.row(format!("long_polls{}, served at all", if is_told { "" } else { ", no number" }));
        for &workers in &sizes()[1..] {
            let served = seeds().map(|seed| {
                let mut site = site(workers, seed);
                for at in arrivals(workers as f64 / 30.0, 0.0, SHORT.end, &mut site.rng) {
                    let (client, time) = (site.client(), 20.0 * site.rng.f64());
                    site.add_other(Request::new(at, "GET /events/poll", client, time));
                }
                let settings =
                    if is_told { Settings::at_most(workers) } else { Settings::unknown() };
                let outcome = site.play().with(settings).run();
                assert!(
                    outcome.fences.is_empty(),
                    "{workers} workers, seed {seed}: {:?}",
                    outcome.fences
                );
                assert_eq!(outcome.blames(), 0, "{workers} workers, seed {seed}");
                100.0 - 100.0 * outcome.unserved() as f64 / outcome.requests.len() as f64
            });
            table.cell(99.8, served);
        }
    }
    table.assert_floors();
}

/// One request in 50 takes 2 s, on whichever route.
#[test]
fn cache_misses() {
    let mut table = Table::default();
    table.row("cache_misses".into());
    for workers in [8, 16] {
        let started = seeds().map(|seed| {
            let mut site = site(workers, seed);
            for (_, request) in site.requests.iter_mut().filter(|_| site.rng.f64() < 0.02) {
                (request.time, request.sick_time) = (2.0, 2.0);
            }
            let outcome = site.play().run();
            assert_eq!((outcome.unserved(), &outcome.fences[..]), (0, &[][..]), "seed {seed}");
            outcome.bystanders_started()
        });
        table.cell(99.0, started);
    }
    table.assert_floors();
}

/// Compares p99 as a speed: 100% is that of one queue, and 90.9% is a p99 that is 10% longer.
/// With no number, the floors are lower by `allowance`.
#[track_caller]
fn assert_as_quick_as_one_queue(
    name: &str,
    floors: [f64; 4],
    allowance: f64,
    change: fn(&mut Site),
) {
    let mut table = Table::default();
    for is_told in [true, false] {
        table.row(format!("{name}{}, speed", if is_told { "" } else { ", no number" }));
        for (&workers, floor) in sizes().iter().zip(floors) {
            let speeds = seeds().map(|seed| {
                let mut site = Site::new(workers, 0.6, Times { end: 80.0, ..SHORT }, seed);
                change(&mut site);
                let play = site.play();
                let plain = play.without_fences().run();
                let outcome = if is_told { play } else { play.with(Settings::unknown()) }.run();
                let case = format!("{name}, {workers} workers, seed {seed}");
                assert_eq!((outcome.unserved(), &outcome.fences[..]), (0, &[][..]), "{case}");
                100.0 * plain.p99(SHORT.onset) / outcome.p99(SHORT.onset)
            });
            table.cell(if is_told { floor } else { floor - allowance }, speeds);
        }
    }
    table.assert_floors();
}

/// Every ten seconds, requests of 2 s come for half of the workers. That brings the load to 70%.
fn slow_bursts(site: &mut Site) {
    for burst in 0..8 {
        for _ in 0..site.workers / 2 {
            let (at, time) = (f64::from(10 * burst + 2), 2.0 * log_normal(0.2, &mut site.rng));
            let request = Request::new(at, "GET /reports/yearly", site.client(), time);
            site.add_other(request);
        }
    }
}

#[test]
fn healthy_traffic_with_bursts_of_slow_requests() {
    assert_as_quick_as_one_queue(
        "70% with slow bursts",
        [65.0, 90.9, 90.9, 90.9],
        15.0,
        slow_bursts,
    );
}

#[test]
fn healthy_traffic() {
    assert_as_quick_as_one_queue("60%", [90.9; 4], 0.0, |_| {});
}

/// Two thirds of the requests come from one address.
#[test]
fn office() {
    assert_as_quick_as_one_queue("office", [90.9; 4], 0.0, |site| {
        let in_office = site.requests.iter_mut().filter(|_| site.rng.f64() < 0.67);
        in_office.for_each(|it| it.1.client = Some(1));
    });
}

#[test]
fn browser() {
    let mut site = Site::new(8, 0.02, SHORT, 0);
    for image in 0..6 {
        site.add_other(Request::new(30.0, &format!("GET /images/{image}"), Some(999), 0.3));
    }
    let outcome = Play { settings: Settings::new(8), ..site.play() }.run();
    assert_eq!(outcome.longest_wait(|it| it.client == Some(999)), 0.0);
}

#[test]
fn a_lone_route_uses_every_place() {
    let jobs = (0..40).map(|_| Request::new(0.0, "POST /jobs", Some(1), 1.0)).collect();
    let outcome = Play::new(4, jobs, 0.0, 1.0).run();
    // One queue needs 9 s. Places are left free only until the route and its client are known.
    assert!(outcome.longest_wait(|_| true) <= 11.0, "{}", outcome.longest_wait(|_| true));
}

#[test]
fn an_application_calls_itself() {
    for (start, inner) in [(0.0, "GET /inner"), (30.0, "GET /inner"), (0.0, "GET /outer")] {
        let mut requests = Vec::new();
        if start > 0.0 {
            requests = Site::new(4, 0.05, SHORT, 0).play().requests;
        }
        for _ in 0..3 {
            let kind = Kind::Calls(requests.len() + 1);
            requests.push(Request { kind, ..Request::new(start, "GET /outer", Some(1), 0.1) });
            requests.push(Request::new(f64::INFINITY, inner, Some(1), 0.01));
        }
        for outcome in both_ways(Play::new(4, requests, 0.0, 60.0)) {
            assert_eq!(outcome.unserved(), 0, "{inner} after {start} s");
            assert!(
                outcome.longest_wait(|it| it.arrival == start) < 3.0,
                "{inner} after {start} s"
            );
        }
    }
}

/// Just after a start, six viewers open two streams that look like any other answer.
#[test]
fn endless_answers_leave_the_other_workers_to_pages() {
    for kind in [Kind::Endless, Kind::Plain] {
        let time = if kind == Kind::Endless { 0.01 } else { 1000.0 };
        let viewer = |number: u32| {
            let target = format!("GET /{}", ["camera", "radio"][number as usize % 2]);
            Request { kind, ..Request::new(0.1 * f64::from(number), &target, Some(1), time) }
        };
        let page = |second: u32| {
            let target = format!("GET /{}", ["home", "news", "about"][second as usize % 3]);
            Request::new(f64::from(second), &target, Some(1), 0.05)
        };
        let requests = (0..6).map(viewer).chain((5..40).map(page)).collect();
        for outcome in both_ways(Play::new(8, requests, 0.0, 40.0)) {
            assert_eq!(outcome.prompt(|it| it.arrival >= 5.0), 100.0);
        }
    }
}
