//! Routes that take many seconds and do answer, although they look hung at first.

use std::ops::Range;

use cofferdam_pool::admission::Settings;
use fastrand::Rng;

use crate::outcome::Table;
use crate::play::{Play, Request, arrivals, log_normal, seeds};

const FIRST_JOB: f64 = 20.0;
const END: f64 = 320.0;

/// Fifty clients open four pages a second, and there is no number.
struct Traffic {
    rng: Rng,
    requests: Vec<Request>,
}

impl Traffic {
    fn new(seed: u64) -> Self {
        let traffic = Self { rng: Rng::with_seed(seed), requests: Vec::new() };
        traffic.with("GET /home", 4.0, 0.0..END, |rng| 0.02 * log_normal(0.5, rng))
    }

    fn with(
        mut self,
        target: &str,
        rate: f64,
        span: Range<f64>,
        time: impl Fn(&mut Rng) -> f64,
    ) -> Self {
        for at in arrivals(rate, span.start, span.end, &mut self.rng) {
            let request = Request::new(at, target, Some(self.rng.u32(..50)), time(&mut self.rng));
            self.requests.push(Request { is_bystander: target == "GET /home", ..request });
        }
        self
    }

    fn play(self, workers: usize) -> Play {
        Play::new(workers, self.requests, FIRST_JOB, END).with(Settings::unknown())
    }
}

fn jobs_beside_pages(workers: usize, rate: f64, time: f64, seed: u64) -> Play {
    let time = |rng: &mut Rng| time * log_normal(0.2, rng);
    Traffic::new(seed).with("POST /render", rate, FIRST_JOB..END, time).play(workers)
}

#[test]
fn long_jobs_that_end_before_a_request_stops_waiting_are_all_served() {
    for seed in seeds() {
        for (rate, time) in [(2.0, 5.0), (1.0, 12.0), (4.0, 20.0)] {
            let outcome = jobs_beside_pages(200, rate, time, seed).run();
            let figures = (outcome.unserved(), outcome.bystanders_started());
            assert_eq!(figures, (0, 100.0), "{time} s, seed {seed}");
        }
    }
}

#[test]
fn longer_jobs_are_served_from_their_first_answer_on() {
    for seed in seeds() {
        let outcome = jobs_beside_pages(200, 1.0, 45.0, seed).run();
        let started = outcome.started(|it| it.arrival > FIRST_JOB + 65.0);
        assert!(started >= 99.0, "seed {seed}: {started}");
    }
}

/// Finding the last worker stops the pages for up to the time of a job.
#[test]
fn too_many_long_jobs() {
    let mut table = Table::default();
    for (time, floor) in [(5.0, 97.0), (12.0, 94.0), (45.0, 83.0)] {
        table.row(format!("too many jobs of {time} s, no number"));
        for workers in [4, 8, 16] {
            let rate = 4.0 * workers as f64 / time;
            let run = |seed| jobs_beside_pages(workers, rate, time, seed).run();
            table.cell(floor, seeds().map(|seed| run(seed).bystanders_started()));
        }
    }
    table.assert_floors();
}

/// Adds the share that is served at all, with a number and without. Pages must not notice.
fn add_served(table: &mut Table, floor: f64, traffic: impl Fn(u64) -> Traffic) {
    for settings in [Settings::at_most(200), Settings::unknown()] {
        let served = seeds().map(|seed| {
            let outcome = traffic(seed).play(200).with(settings).run();
            assert!(outcome.bystanders_started() >= 99.0, "{settings:?}, seed {seed}");
            100.0 - 100.0 * outcome.unserved() as f64 / outcome.requests.len() as f64
        });
        table.cell(floor, served);
    }
}

#[test]
fn a_few_requests_of_a_route_take_long() {
    let mut table = Table::default();
    for (percent, long, floor) in [(5, 10.0, 99.5), (20, 4.0, 97.5)] {
        table.row(format!("{percent}% of a route take {long} s, served at all"));
        let time = |rng: &mut Rng| if rng.u32(..100) < percent { long } else { 0.02 };
        add_served(&mut table, floor, |seed| {
            Traffic::new(seed).with("POST /graphql", 20.0, 0.0..END, time)
        });
    }
    table.assert_floors();
}

#[test]
fn one_operation_of_a_route_is_slow_by_nature() {
    let mut table = Table::default();
    table.row("one operation takes 5 s, served at all".into());
    add_served(&mut table, 99.5, |seed| {
        Traffic::new(seed)
            .with("GET /api?action=list", 10.0, 0.0..END, |rng| 0.03 * log_normal(0.5, rng))
            .with("GET /api?action=report", 4.0, FIRST_JOB..END, |rng| 5.0 * log_normal(0.2, rng))
    });
    table.assert_floors();
}

/// The first hang ends in answers, which look like those of a slow route.
#[test]
fn a_new_route_that_hangs_again_after_its_cure_leaves_the_others_their_workers() {
    for (seed, workers) in seeds().flat_map(|seed| [(seed, 4), (seed, 8)]) {
        let mut traffic = Traffic::new(seed).with("GET /stock", 3.0, FIRST_JOB..END, |_| 0.02);
        for request in traffic.requests.iter_mut().filter(|it| !it.is_bystander) {
            request.time += if request.arrival < 60.0 { 60.0 - request.arrival } else { 0.0 };
            request.sicken(f64::INFINITY);
        }
        let outcome = Play { onset: 100.0, ..traffic.play(workers) }.run();
        let started = outcome.bystanders_started();
        assert!(started >= 99.0, "{workers} workers, seed {seed}: {started}");
    }
}

/// That is no congestion, and the pool has room for all of it.
#[test]
fn one_route_slows_in_a_large_pool() {
    let mut table = Table::default();
    for (slow, floor) in [(2.0, 99.5), (6.0, 99.0)] {
        table.row(format!("a route slows to {slow} s in a large pool, served at all"));
        add_served(&mut table, floor, |seed| {
            Traffic::new(seed)
                .with("GET /search", 10.0, 0.0..60.0, |rng| 0.1 * log_normal(0.5, rng))
                .with("GET /search", 10.0, 60.0..END, |rng| slow * log_normal(0.3, rng))
        });
    }
    table.assert_floors();
}

fn job(number: u32) -> Request {
    Request::new(f64::from(number), "POST /render", Some(number), 45.0)
}

#[test]
fn long_jobs_beside_pages_are_all_served_if_the_number_is_given() {
    let page = |quarter| Request::new(f64::from(quarter) / 4.0, "GET /home", Some(999), 0.02);
    let outcome =
        Play::new(100, (0..120).map(job).chain((0..600).map(page)).collect(), 0.0, 150.0).run();
    assert_eq!((outcome.unserved(), outcome.started(|_| true)), (0, 100.0));
}

/// Just after a start, nothing is asked but jobs that take longer than a request may wait.
#[test]
fn long_jobs_are_not_refused_for_want_of_proof() {
    for settings in [Settings::at_most(100), Settings::unknown()] {
        let play = Play::new(100, (0..120).map(job).collect(), 0.0, 150.0);
        assert_eq!(play.with(settings).run().unserved(), 0, "{settings:?}");
    }
}
