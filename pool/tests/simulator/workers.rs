//! Finding out what the application can do: its workers, its processor, and what holds a worker.

use cofferdam_pool::admission::Settings;
use fastrand::Rng;

use crate::application::Workers;
use crate::outages::{crowd, one_route, play};
use crate::outcome::Table;
use crate::play::{HangEnd, Kind, Play, Request, arrivals, log_normal, seeds};
use crate::site::{SHORT, Site, Times};

#[test]
fn number_too_high() {
    let mut table = Table::default();
    table.row("one_route, told twice the workers".into());
    for (workers, floor) in [(4, 95.0), (8, 99.0), (16, 99.0)] {
        let run =
            |seed| play(one_route, workers, SHORT, seed).with(Settings::at_most(2 * workers)).run();
        table.cell(floor, seeds().map(|seed| run(seed).bystanders_started()));
    }
    table.assert_floors();
}

#[test]
fn a_number_that_is_too_high_is_reported_and_a_right_one_is_not() {
    for (workers, seed) in seeds().flat_map(|seed| [(4, seed), (16, seed)]) {
        let found = |told| {
            let outcome = play(crowd, workers, SHORT, seed).with(Settings::at_most(told)).run();
            outcome.stats_at(SHORT.onset + 10.0).found_places
        };
        let too_high = found(2 * workers);
        assert!(
            too_high.is_some_and(|it| it.abs_diff(workers) <= workers / 4),
            "{too_high:?} of {workers}"
        );
        assert_eq!(found(workers), None, "{workers} workers, seed {seed}");
    }
}

/// Requests that are sent together may reach the application in any order, so none overtakes.
#[test]
fn bursts_on_too_few_workers() {
    for seed in seeds() {
        let found = |workers| {
            let mut rng = Rng::with_seed(seed);
            let request = |number: u32| {
                let time = 0.3 * log_normal(0.01, &mut rng);
                // The first few come alone, which shows how long one takes.
                let second = if number < 10 { number } else { 9 + number / 8 };
                Request::new(second.into(), "GET /report", Some(1), time)
            };
            let play = Play::new(workers, (0..240).map(request).collect(), 0.0, 40.0);
            play.with(Settings::at_most(8)).run().stats_at(40.0).found_places
        };
        assert_eq!([found(4), found(8)], [Some(4), None], "seed {seed}");
    }
}

/// Such an application lets answers overtake requests that only wait in another process.
#[test]
fn a_crowd_before_a_queue_for_each_process() {
    let mut table = Table::default();
    table.row("crowd, with a queue for each process, no number".into());
    let started = seeds().map(|seed| {
        let workers = Workers { processes: 4, ..Workers::threads(4) };
        let play = Play { workers, ..play(crowd, 16, SHORT, seed) };
        play.with(Settings::unknown()).run().bystanders_started()
    });
    table.cell(28.0, started);
    table.assert_floors();
}

/// None of them overtakes another.
#[test]
fn steady_slow_requests() {
    let request =
        |number: u32| Request::new(f64::from(number) / 50.0, "POST /chat", Some(number % 90), 2.0);
    let health = |second| Request::new(f64::from(second), "GET /health", Some(99), 0.001);
    let requests = (0..3000).map(request).chain((0..60).map(health)).collect();
    let outcome = Play::new(1000, requests, 0.0, 60.0).with(Settings::unknown()).run();
    assert!(outcome.unserved() < 30 && outcome.fences.is_empty(), "{}", outcome.unserved());
    assert_eq!(outcome.started(|it| it.arrival > 30.0), 100.0);
}

/// They seldom overtake many others, which must not be taken for a lack of workers.
#[test]
fn requests_of_like_length() {
    for (seed, settings) in
        seeds().flat_map(|it| [(it, Settings::at_most(16)), (it, Settings::unknown())])
    {
        let mut rng = Rng::with_seed(seed);
        let times = arrivals(40.0, 0.0, 60.0, &mut rng);
        let request = |at| Request::new(at, "GET /page", Some(1), 0.15 + 0.3 * rng.f64());
        let outcome =
            Play::new(16, times.into_iter().map(request).collect(), 0.0, 60.0).with(settings).run();
        let found = (1..60).filter_map(|second| outcome.stats_at(second.into()).found_places).min();
        assert!(found.is_none_or(|it| it >= 12), "seed {seed}, {settings:?}: {found:?}");
        assert!(outcome.started(|it| it.arrival > 20.0) >= 99.0, "seed {seed}, {settings:?}");
    }
}

/// One address asks for a page of 1.5 s ten times a second, and others for the same now and then.
#[test]
fn slow_page() {
    for settings in [Settings::at_most(8), Settings::unknown()] {
        let mut site = Site::new(8, 0.1, SHORT, 0);
        for tenth in 100..450 {
            let greedy = Request::new(f64::from(tenth) / 10.0, "GET /search", Some(999), 1.5);
            site.add_other(Request { is_bystander: false, ..greedy });
        }
        for second in (26..45).step_by(2) {
            let request = Request::new(f64::from(second), "GET /search", site.client(), 1.5);
            site.add_other(request);
        }
        let outcome = site.play().with(settings).run();
        let wait = outcome.longest_wait(|it| it.is_bystander && it.arrival > SHORT.onset);
        assert!(wait <= 4.0, "{settings:?}: {wait}");
    }
}

#[test]
fn a_client_that_stops_flooding_does_not_wait_behind_its_own_backlog() {
    let mut site = Site::new(8, 0.2, SHORT, 0);
    let flood = (250..450).map(|tenth| f64::from(tenth) / 10.0);
    for at in flood.chain((46..55).map(f64::from)) {
        site.add_other(Request::new(at, "GET /search", Some(999), 1.5));
    }
    let outcome = site.play().run();
    assert_eq!(
        outcome.started(|it| it.client == Some(999) && it.arrival > SHORT.cured + 1.5),
        100.0
    );
}

/// 200 threads compute on two cores, and are asked for three times what they can do.
#[test]
fn bound_by_processor() {
    let mut table = Table::default();
    for (name, onset, floor) in [("warm", 10.0, 85.0), ("cold", 0.0, 50.0)] {
        table.row(format!("bound by the processor, {name}, share of the peak rate"));
        for (settings, time, spread) in [
            (Settings::at_most(200), 0.02, 0.05),
            (Settings::at_most(200), 0.05, 0.6),
            (Settings::unknown(), 0.02, 0.05),
            (Settings::unknown(), 0.05, 0.6),
        ] {
            let shares = seeds().map(|seed| {
                let (mut rng, peak, end) = (Rng::with_seed(seed), 2.0 / time, onset + 30.0);
                let mut times = arrivals(0.3 * peak, 0.0, onset, &mut rng);
                times.extend(arrivals(3.0 * peak, onset, end, &mut rng));
                let request = |at| {
                    let target = format!("GET /{}", ["price", "quote", "plan"][rng.usize(..3)]);
                    Request::new(at, &target, Some(1), time * log_normal(spread, &mut rng))
                };
                let play = Play::new(200, times.into_iter().map(request).collect(), onset, end);
                let workers = Workers { cores: 2.0, ..play.workers };
                let outcome = Play { workers, settings, patience: 10.0, ..play }.run();
                let found = (0..40).find_map(|second| outcome.stats_at(second.into()).found_places);
                assert_eq!(found, None, "{name}, {settings:?}, seed {seed}");
                3.0 * outcome.prompt(|it| it.arrival >= onset)
            });
            table.cell(floor, shares);
        }
    }
    table.assert_floors();
}

/// Every request takes ten times as long, whatever the load. A lower limit would only lose answers.
#[test]
fn slow_database() {
    for seed in seeds() {
        let mut site = Site::new(16, 0.3, Times { cured: 85.0, end: 85.0, ..SHORT }, seed);
        site.requests.iter_mut().for_each(|(_, request)| request.sick_time = 10.0 * request.time);
        let outcome = Play { workers: Workers::threads(200), ..site.play() }
            .with(Settings::at_most(200))
            .run();
        assert!(outcome.fences.is_empty(), "seed {seed}: {:?}", outcome.fences);
        assert!(
            outcome.unserved() <= outcome.requests.len() / 200,
            "seed {seed}: {}",
            outcome.unserved()
        );
        let started = outcome.started(|it| it.arrival > SHORT.onset);
        assert!(started >= 85.0, "seed {seed}: {started}");
    }
}

fn with_streams(count: u32, keeps_worker: bool) -> Play {
    let kind = Kind::Stream { keeps_worker };
    let stream = |number| Request {
        kind,
        ..Request::new(10.01 + f64::from(number) / 100.0, "GET /events", Some(number), 0.005)
    };
    let page = |half| Request::new(f64::from(half) / 2.0, "GET /home", Some(999), 0.005);
    Play::new(8, (0..count).map(stream).chain((0..80).map(page)).collect(), 20.0, 40.0)
}

#[test]
fn streams_take_threads() {
    for settings in [Settings::at_most(8), Settings::unknown()] {
        let outcome = with_streams(8, true).with(settings).run();
        assert_eq!(
            (outcome.unserved(), outcome.evicted, outcome.blames()),
            (0, 2, 0),
            "{settings:?}"
        );
        assert_eq!(outcome.prompt(|it| it.arrival >= 13.0), 100.0, "{settings:?}");
        assert!(outcome.stats_at(20.0).streams_take_places);
    }
}

fn add_streams(site: &mut Site, count: usize, keeps_worker: bool) {
    for client in 0..count as u32 {
        let (at, kind) = (SHORT.onset + f64::from(client) / 10.0, Kind::Stream { keeps_worker });
        site.add_other(Request { kind, ..Request::new(at, "GET /events", Some(client), 0.005) });
    }
}

/// The last streams may never get a thread, so the site slows down and does not stall.
#[test]
fn streams_leave_a_busy_site_the_threads_that_it_needs() {
    let mut table = Table::default();
    table.row("as many streams as threads, with a number and without".into());
    for workers in [8, 16] {
        for settings in [Settings::at_most(workers), Settings::unknown()] {
            let started = seeds().map(|seed| {
                let mut site = Site::new(workers, 0.3, SHORT, seed);
                add_streams(&mut site, workers, true);
                site.play().with(settings).run().started(|it| it.arrival > SHORT.onset + 15.0)
            });
            table.cell(90.0, started);
        }
    }
    table.assert_floors();
}

#[test]
fn a_crowd_closes_no_stream_that_takes_no_thread() {
    for (count, seed) in seeds().flat_map(|seed| [(3, seed), (6, seed)]) {
        for settings in [Settings::at_most(8), Settings::unknown()] {
            let mut site = Site::new(8, 0.3, SHORT, seed);
            add_streams(&mut site, count, false);
            crowd(&mut site);
            assert_eq!(
                site.play().with(settings).run().evicted,
                0,
                "{count}, {settings:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_burst_after_a_quiet_time_closes_no_stream_of_an_application_that_answers_in_order() {
    let (kind, page) =
        (Kind::Stream { keeps_worker: false }, |at| Request::new(at, "GET /home", Some(9), 0.05));
    let stream =
        |client| Request { kind, ..Request::new(10.0, "GET /events", Some(client), 0.005) };
    // After the quiet time its cache is cold, so the first page is late.
    let cold = Request::new(70.0, "GET /home", Some(9), 0.8);
    let pages = (0..10).map(f64::from).map(page).chain([cold]).chain([70.01; 150].map(page));
    let play = Play::new(1, pages.chain((0..3).map(stream)).collect(), 0.0, 80.0);
    assert_eq!(play.with(Settings::unknown()).run().evicted, 0);
}

#[test]
fn streams_that_take_no_thread_are_not_limited_even_by_a_pause() {
    for settings in [Settings::at_most(8), Settings::unknown()] {
        let outcome = Play { pause: 5.0, ..with_streams(300, false) }.with(settings).run();
        assert_eq!((outcome.unserved(), outcome.evicted), (0, 0), "{settings:?}");
    }
}

/// A route deadlocks for good on a quiet site, whose other pages must be served for ever.
#[test]
fn probes_never_take_the_last_worker() {
    for hang_end in [HangEnd::Never, HangEnd::ExpiresAfter(60.0)] {
        for settings in [Settings::at_most(4), Settings::unknown()] {
            let both = |second: u32| {
                let mut stuck = Request::new(f64::from(second), "GET /stuck", Some(1), 0.02);
                stuck.sicken(f64::INFINITY);
                [stuck, Request::new(f64::from(second) + 0.5, "GET /home", Some(1), 0.02)]
            };
            let play = Play::new(4, (0..3600).flat_map(both).collect(), 20.0, 3600.0);
            let outcome = Play { hang_end, settings, ..play }.run();
            assert_eq!(outcome.prompt_bystanders(), 100.0, "{hang_end:?}, {settings:?}");
        }
    }
}

/// Twenty downloads at a time, each of 5 s, from an application that has workers to spare.
#[test]
fn long_answers_that_end_find_their_places() {
    let download = |number: u32| Request {
        kind: Kind::Chunked,
        ..Request::new(f64::from(number) / 4.0, "GET /video", Some(number % 30), 5.0)
    };
    let page = |half| Request::new(f64::from(half) / 2.0, "GET /home", Some(99), 0.01);
    let requests = (0..240).map(download).chain((0..120).map(page)).collect();
    let outcome = Play::new(1000, requests, 0.0, 60.0).with(Settings::unknown()).run();
    assert_eq!((outcome.unserved(), outcome.started(|it| it.arrival > 30.0)), (0, 100.0));
}
