//! `cargo xtask soak`: seeded requests and faults against the real binary, on Linux.

mod ajp;
mod case;
mod footprint;
mod isolation;
mod mix;
mod outages;
mod outcomes;
pub(crate) mod process;
mod raw;
mod server_faults;
mod site;
mod testbed;
mod transport;
mod user;
mod xml;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::tools::{cargo, output, progress, target_dir};

/// The longest wait for anything. It is generous, because the machine may be busy.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Every kind of request and fault, over every kind of connection, with no leak
    Mix,
    /// One to six sick pools, beside a healthy pool and the admin, which must answer every request
    Isolation,
    /// Outage after outage within one pool, with bystanders that must be served, and with no leak
    Outages,
}

#[derive(Args)]
pub(crate) struct Options {
    /// The parts to run
    #[arg(value_name = "PART", default_values = ["mix", "isolation", "outages"])]
    parts: Vec<Part>,
    /// How long each part runs
    #[arg(long, default_value_t = 120, value_name = "N")]
    seconds: u32,
    /// Repeats what each client sends, though not the timing [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The cofferdam to soak [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    #[command(flatten)]
    overrides: isolation::Overrides,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let binary = options.binary.map_or_else(build_release, Ok)?;
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    progress(format!("soaking {} with --seed {seed}", binary.display()));
    let length = Duration::from_secs(options.seconds.into());
    for part in options.parts {
        match part {
            Part::Mix => mix::run(&binary, length, seed)?,
            Part::Isolation => isolation::run(&binary, length, seed, &options.overrides)?,
            Part::Outages => outages::run(&binary, length, seed)?,
        }
    }
    Ok(())
}

fn build_release() -> Result<PathBuf> {
    progress("building the release binary");
    output(cargo().args(["build", "--release", "--locked", "--package", "cofferdam-cli"]))?;
    Ok(target_dir().join("release/cofferdam"))
}

fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !condition()? {
        ensure!(began.elapsed() < TIMEOUT, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
