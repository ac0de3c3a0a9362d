//! `cargo xtask bench`: measures cofferdam against its peers.

mod java;
mod pool;
mod report;
mod stats;

use anyhow::Result;
use clap::{Args, ValueEnum};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Suite {
    /// The thread pool against Java's and Rust's
    Pool,
}

#[derive(Args)]
pub(crate) struct Options {
    /// The suites to run
    #[arg(value_name = "SUITE")]
    suites: Vec<Suite>,
    /// Runs of each measurement
    #[arg(long, default_value_t = 5, default_value_if("quick", "true", "1"), value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Length of one run
    #[arg(long, default_value_t = 2, default_value_if("quick", "true", "1"), value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// Measure only these peers
    #[arg(long, value_name = "PEER", value_delimiter = ',')]
    only: Vec<String>,
    /// One short round with no warm-up, to see that the suite works
    #[arg(long)]
    quick: bool,
}

impl Options {
    /// Whether `--only` leaves this peer in.
    fn wants(&self, peer: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name.eq_ignore_ascii_case(peer))
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    options.suites.iter().try_for_each(|suite| match suite {
        Suite::Pool => pool::run(options),
    })
}
