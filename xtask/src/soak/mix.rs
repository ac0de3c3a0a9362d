//! The `mix` part: every kind of request and fault, over every kind of connection.
//!
//! A `Testbed` holds the processes. Each `User` runs random cases over random `Transport`s, while
//! `server_faults` reloads the engine and kills its upstream. `Outcomes` counts the results.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use super::case::Case;
use super::footprint::Footprint;
use super::outcomes::Outcomes;
use super::testbed::Testbed;
use super::transport::Transport;
use super::user::User;
use super::{raw, server_faults};
use crate::tools::progress;

const USERS: usize = 24;

pub(super) fn run(binary: &Path, length: Duration, seed: u64) -> Result<()> {
    let (testbed, outcomes) = (Testbed::start(binary.to_owned())?, Outcomes::default());
    let outcome = soak(&testbed, &outcomes, length, Rng::with_seed(seed));
    outcomes.print(&Transport::ALL);
    let verdict = outcome.and(outcomes.verdict());
    if verdict.is_err() {
        progress(format!(
            "the files and logs of --seed {seed} are in {}",
            testbed.keep().display()
        ));
    }
    verdict
}

fn soak(testbed: &Testbed, outcomes: &Outcomes, length: Duration, mut rng: Rng) -> Result<()> {
    let streams = testbed.occupy_pools()?;
    progress("warming up");
    mix(testbed, outcomes, length / 4, &mut rng)?;
    let warm = Footprint::at_rest(&testbed.engine)?;
    progress("soaking");
    mix(testbed, outcomes, length - length / 4, &mut rng)?;
    let flat = warm.ensure_back_within(&testbed.engine);

    progress("shutting down");
    testbed.engine.terminate()?;
    for stream in streams {
        outcomes.record(
            "stream through it all",
            "ends whole",
            Transport::Http1,
            raw::ends_whole(stream),
        );
    }
    testbed.stop_gateways()?;
    flat
}

/// Runs every case over each of its transports once, however short `length` is, and then random ones.
fn mix(testbed: &Testbed, outcomes: &Outcomes, length: Duration, rng: &mut Rng) -> Result<()> {
    let end = Instant::now() + length;
    let goes_on = || Instant::now() < end && !outcomes.has_too_many_unexpected();
    let mut all = Case::all_pairings();
    rng.shuffle(&mut all);
    let clients = testbed.http_clients()?;
    thread::scope(|scope| {
        for share in all.chunks(all.len().div_ceil(USERS)) {
            let mut user = User::new(testbed, &clients, outcomes, rng.fork());
            scope.spawn(move || {
                for &(case, transport) in share {
                    user.run_case(case, transport);
                }
                while goes_on() {
                    user.run_random_case();
                }
            });
        }
        server_faults::run(testbed, outcomes, rng.fork(), goes_on)
    })?;
    // Killing it also closes the proxy's idle connections, which would blur the count of descriptors.
    server_faults::restart_upstream(testbed, outcomes, Duration::ZERO)
}
