//! `cargo xtask soak`: a seeded mix of requests and faults against the real binary, on Linux.
//!
//! A `Rig` holds the processes. Each `Visitor` draws cases and plays them over one `Wire` or another,
//! while `upheaval` reloads the engine and kills its upstream. The `Ledger` takes every outcome.

mod ajp;
mod case;
mod footprint;
mod ledger;
mod process;
mod raw;
mod rig;
mod site;
mod upheaval;
mod visitor;
mod wire;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use fastrand::Rng;

use self::case::Case;
use self::footprint::Footprint;
use self::ledger::Ledger;
use self::rig::Rig;
use self::visitor::Visitor;
use crate::tools::{cargo, output, progress, target_dir};

const VISITORS: usize = 24;
/// The longest wait for anything. It is generous, because the machine may be busy.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Args)]
pub(crate) struct Options {
    /// How long the mix runs, of which a quarter is the warm-up
    #[arg(long, default_value_t = 120, value_name = "N")]
    seconds: u32,
    /// Repeats what each client sends, though not the timing [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The cofferdam to soak [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let binary = options.binary.map_or_else(build_release, Ok)?;
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    progress(format!("soaking {} with --seed {seed}", binary.display()));
    let (rig, ledger) = (Rig::start(binary)?, Ledger::default());
    let length = Duration::from_secs(options.seconds.into());
    let outcome = soak(&rig, &ledger, length, Rng::with_seed(seed));
    ledger.print();
    let verdict = outcome.and(ledger.verdict());
    if verdict.is_err() {
        progress(format!("the files and logs of --seed {seed} are in {}", rig.keep().display()));
    }
    verdict
}

fn build_release() -> Result<PathBuf> {
    progress("building the release binary");
    output(cargo().args(["build", "--release", "--locked", "--package", "cofferdam"]))?;
    Ok(target_dir().join("release/cofferdam"))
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
        ledger.record(
            "stream through it all",
            "ends whole",
            wire::Wire::Http1,
            raw::ends_whole(plug),
        );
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
                share.iter().for_each(|&(case, wire)| visitor.play(case, wire));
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

fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !condition()? {
        ensure!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
