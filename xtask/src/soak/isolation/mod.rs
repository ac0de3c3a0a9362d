//! The `isolation` part: sick pools must not take what a healthy pool or the admin needs.
//!
//! Each round starts an `Engine` under low limits, and draws one to six `SickPool`s. While their
//! `clients` misbehave and the engine is reloaded and redeployed, `probes` ask the healthy pool
//! and the admin. The `Upstream` counts how many requests it has from each pool.

mod clients;
mod engine;
mod http2;
mod probes;
mod sickness;
mod throttle;
mod upstream;

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use fastrand::Rng;

use self::engine::Engine;
use self::sickness::{SickPool, Sickness};
use self::throttle::Throttle;
use super::outcomes::Outcomes;
use super::transport::Transport;
use crate::tools::{progress, raise_open_file_limit};

const TRANSPORTS: [Transport; 4] =
    [Transport::Http1, Transport::Http2, Transport::Ajp, Transport::Webtob];
const MOST_SICK_POOLS: usize = 6;
/// A round has this many pauses, with a reload or a redeploy between each two.
const PAUSES: u32 = 5;
const PAUSE: Duration = Duration::from_millis(1200);

/// Settings that narrow a failure down.
#[derive(Args)]
pub(super) struct Overrides {
    /// The sick pools of `isolation`, such as flood/h2,suspended/ajp [default: random]
    #[arg(long, value_name = "SICKNESS/TRANSPORT", value_delimiter = ',', value_parser = sickness::parse)]
    sick: Vec<(Sickness, Transport)>,
    /// Run `isolation` with no reloads and redeploys
    #[arg(long)]
    no_changes: bool,
}

/// Each round takes the next seed, so a round that fails can be run alone.
pub(super) fn run(binary: &Path, length: Duration, seed: u64, overrides: &Overrides) -> Result<()> {
    raise_open_file_limit()?;
    let rounds = (length.as_secs() / (PAUSES * PAUSE).as_secs()).max(1);
    let mut failed = Vec::new();
    for seed in (0..rounds).map(|round| seed.wrapping_add(round)) {
        if let Err(error) = round(binary, seed, overrides) {
            progress(format!("--seed {seed} failed: {error:#}"));
            failed.push(seed);
        }
    }
    ensure!(
        failed.is_empty(),
        "isolation failed for the seeds {failed:?}; repeat one with `soak isolation --seconds 1 --seed S`"
    );
    println!("The healthy pool and the admin answered every request, in {rounds} rounds.");
    Ok(())
}

fn round(binary: &Path, seed: u64, overrides: &Overrides) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let pools = SickPool::draw(&mut rng, &overrides.sick);
    let listed: Vec<_> = pools.iter().map(SickPool::to_string).collect();
    progress(format!("--seed {seed} --sick {}", listed.join(",")));

    let (engine, outcomes) = (Engine::start(binary, &pools)?, Outcomes::default());
    let outcome = load(&engine, &pools, &outcomes, rng, overrides.no_changes);
    for pool in &pools {
        let bounded = engine.upstream.ensure_bounded(pool);
        outcomes.record("sick pool at the upstream", "at most max", pool.transport, bounded);
    }
    let verdict = engine.ensure_healthy().and(outcome).and(outcomes.verdict());
    if verdict.is_err() {
        outcomes.print(&TRANSPORTS);
        progress(format!("the files and logs of --seed {seed} are in {}", engine.keep().display()));
    }
    verdict
}

/// The pools stay sick until the last probe has ended, so no probe succeeds by outwaiting them.
fn load(
    engine: &Engine,
    pools: &[SickPool],
    outcomes: &Outcomes,
    mut rng: Rng,
    no_changes: bool,
) -> Result<()> {
    let (throttle, probing) = (&Throttle::default(), &AtomicBool::new(true));
    let probes_go_on = || probing.load(Relaxed) && !outcomes.has_too_many_unexpected();
    thread::scope(|scope| {
        let mut crowds = Vec::new();
        for pool in pools {
            let (address, rng) = (engine.front(pool.transport), rng.fork());
            crowds.push(scope.spawn(move || clients::run(pool, address, rng, throttle)));
        }
        thread::scope(|scope| {
            for transport in TRANSPORTS {
                let rng = rng.fork();
                scope.spawn(move || {
                    probes::healthy_pool(engine, transport, outcomes, rng, throttle, probes_go_on)
                });
            }
            scope.spawn(|| probes::admin(engine, outcomes, probes_go_on));
            thread::sleep(PAUSE);
            for revision in 1..PAUSES {
                if !no_changes && !outcomes.has_too_many_unexpected() {
                    change(engine, outcomes, revision, &mut rng);
                }
                thread::sleep(PAUSE);
            }
            probing.store(false, Relaxed);
        });
        if outcomes.verdict().is_err() {
            _ = engine.save_state();
        }
        throttle.end();
        let mut opened = 0;
        for crowd in crowds {
            opened += crowd.join().expect("the clients do not panic")?;
        }
        progress(format!("{opened} sick requests, and {} checks", outcomes.count()));
        Ok(())
    })
}

fn change(engine: &Engine, outcomes: &Outcomes, revision: u32, rng: &mut Rng) {
    let (name, outcome) = match rng.u8(..3) {
        0 => ("redeploy", engine.redeploy()),
        1 => ("reload with new settings", engine.reload(revision)),
        _ => ("reload with a new application id", engine.rename(revision)),
    };
    outcomes.record(name, "applied", Transport::Http1, outcome);
}
