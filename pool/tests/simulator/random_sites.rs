//! Healthy sites with any mix of quick, slow and varied routes, just after a start.

use cofferdam_pool::admission::Settings;
use fastrand::Rng;

use crate::outcome::Table;
use crate::play::{Play, Request, arrivals, log_normal, seeds};

const END: f64 = 240.0;
const SITES_A_SEED: u64 = 10;
const ROUTES: [&str; 6] = [
    "GET /home",
    "GET /items/{n}",
    "POST /orders",
    "GET /search?q={n}",
    "GET /users/{n}/stats",
    "POST /render",
];

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())]
}

/// At most 55% of its workers are busy on average. The first route is always quick.
fn site(number: u64) -> Play {
    let rng = &mut Rng::with_seed(number);
    let (workers, routes) = (pick(&[4, 8, 16, 64, 200], rng), rng.usize(2..7));
    let places = (0.1 + 0.45 * rng.f64()) * workers as f64 / routes as f64;
    let mut requests = Vec::new();
    for (rank, route) in ROUTES[..routes].iter().enumerate() {
        let mean = if rank == 0 { 0.03 } else { pick(&[0.02, 0.1, 0.4, 1.5, 5.0, 15.0], rng) };
        let spread = pick(&[0.1, 0.5, 1.0], rng);
        let long_share = if mean < 1.0 { pick(&[0.0, 0.0, 0.01, 0.1], rng) } else { 0.0 };
        let long = pick(&[1.0, 4.0, 10.0], rng);
        let rate = (places / (mean + long_share * long)).min(pick(&[3.0, 30.0], rng));
        let start = if rank == 0 || rng.bool() { 0.0 } else { 60.0 * rng.f64() };
        let clients = pick(&[1, 30, 100_000], rng);
        for at in arrivals(rate, start, END, rng) {
            let time = if rng.f64() < long_share { long } else { mean * log_normal(spread, rng) };
            let target = route.replace("{n}", &rng.u32(1..9999).to_string());
            requests.push(Request::new(at, &target, Some(rng.u32(..clients)), time.min(60.0)));
        }
    }
    Play::new(workers, requests, 0.0, END)
}

#[test]
fn random_healthy_sites() {
    let mut table = Table::default();
    table.row("random sites, served at all, with a number and without".into());
    for is_told in [true, false] {
        let served = (0..SITES_A_SEED * seeds().end).map(|number| {
            let play = site(number);
            let outcome = if is_told { play } else { play.with(Settings::unknown()) }.run();
            let served = 100.0 - 100.0 * outcome.unserved() as f64 / outcome.requests.len() as f64;
            assert!(served >= 95.0, "site {number}: {served}");
            served
        });
        table.cell(99.9, served);
    }
    table.assert_floors();
}
