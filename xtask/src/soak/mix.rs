//! The `mix` part: every kind of request and fault, over every kind of connection.
//!
//! A `Rig` holds the processes. Each `Visitor` draws cases and plays them over one `Wire` or another,
//! while `upheaval` reloads the engine and kills its upstream. The `Ledger` takes every outcome.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use super::case::Case;
use super::footprint::Footprint;
use super::ledger::Ledger;
use super::rig::Rig;
use super::visitor::Visitor;
use super::wire::Wire;
use super::{raw, upheaval};
use crate::tools::progress;

const VISITORS: usize = 24;

pub(super) fn run(binary: &Path, length: Duration, seed: u64) -> Result<()> {
    let (rig, ledger) = (Rig::start(binary.to_owned())?, Ledger::default());
    let outcome = soak(&rig, &ledger, length, Rng::with_seed(seed));
    ledger.print(&Wire::ALL);
    let verdict = outcome.and(ledger.verdict());
    if verdict.is_err() {
        progress(format!("the files and logs of --seed {seed} are in {}", rig.keep().display()));
    }
    verdict
}

fn soak(rig: &Rig, ledger: &Ledger, length: Duration, mut rng: Rng) -> Result<()> {
    let plugs = rig.plug_pools()?;
    progress("warming up");
    mix(rig, ledger, length / 4, &mut rng)?;
    let warm = Footprint::at_rest(&rig.engine)?;
    progress("soaking");
    mix(rig, ledger, length - length / 4, &mut rng)?;
    let flat = warm.ensure_regained(&rig.engine);

    progress("shutting down");
    rig.engine.terminate()?;
    for plug in plugs {
        ledger.record("stream through it all", "ends whole", Wire::Http1, raw::ends_whole(plug));
    }
    rig.stop_gateways()?;
    flat
}

/// Plays every case over each of its wires once, however short `length` is, and then random ones.
fn mix(rig: &Rig, ledger: &Ledger, length: Duration, rng: &mut Rng) -> Result<()> {
    let end = Instant::now() + length;
    let goes_on = || Instant::now() < end && !ledger.has_seen_enough();
    let mut all = Case::all_pairings();
    rng.shuffle(&mut all);
    let clients = rig.http_clients()?;
    thread::scope(|scope| {
        for share in all.chunks(all.len().div_ceil(VISITORS)) {
            let mut visitor = Visitor::new(rig, &clients, ledger, rng.fork());
            scope.spawn(move || {
                for &(case, wire) in share {
                    visitor.play(case, wire);
                }
                while goes_on() {
                    visitor.play_any();
                }
            });
        }
        upheaval::run(rig, ledger, rng.fork(), goes_on)
    })?;
    // Its death also closes the proxy's idle connections, which would blur the count of descriptors.
    upheaval::bounce_upstream(rig, ledger, Duration::ZERO)
}
