//! `cargo xtask bench`: measures cofferdam against its peers, on Linux.
//!
//! `peers` starts the servers, `load` sends them requests, and each of the `suites` turns that
//! into tables. A `Lab` holds what the suites of one run share.

mod chart;
mod java;
mod lab;
mod load;
mod peers;
mod pool;
pub(crate) mod report;
mod stats;
mod steal;
mod suites;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};

use self::lab::Lab;
use self::steal::Ticks;

const PEERS: [&str; 7] = ["cofferdam", "tomcat", "jetty", "axum", "nginx", "httpclient", "reqwest"];

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Suite {
    /// Rate, p99 and CPU a request at 64 connections
    Http,
    /// One route's rate while 500 requests are stuck on another
    Bulkhead,
    /// Start-up time and memory
    Footprint,
    /// Rate and p99 from 1 to 1,000 connections
    Matrix,
    /// Open-loop load at five times a pool's capacity
    Overload,
    /// What the watchdog, metrics and access log cost
    Overhead,
    /// The admin listener with every pool stuck, and what its advice restores
    Incident,
    /// Routing and loading time with 10,000 service-group URIs
    Routing,
    /// The proxy's CPU against nginx's, and as a bulkhead in front of Tomcat
    Proxy,
    /// The AJP listener's CPU against Tomcat's, behind Apache httpd
    Ajp,
    /// The HTTP client against Apache HttpAsyncClient and reqwest
    Client,
    /// The thread pool against Java's and Rust's
    Pool,
}

#[derive(Args)]
pub(crate) struct Options {
    /// The suites to run
    #[arg(value_name = "SUITE", default_values = ["http", "bulkhead", "footprint", "matrix", "overload"])]
    suites: Vec<Suite>,
    /// Runs of each measurement; `matrix` and `overload` make three at most
    #[arg(long, default_value_t = 5, default_value_if("quick", "true", "1"))]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// Length of one run
    #[arg(long, default_value_t = 2, default_value_if("quick", "true", "1"))]
    #[arg(value_parser = value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// Measure only these peers, such as cofferdam,tomcat
    #[arg(long, value_name = "PEER", value_delimiter = ',')]
    only: Vec<String>,
    /// One short round of debug builds with no warm-up, to see that the suite works
    #[arg(long)]
    quick: bool,
    /// Measure this cofferdam binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where `matrix` writes its SVG chart
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
}

impl Options {
    /// Whether `--only` leaves this peer in.
    fn wants(&self, peer: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name.eq_ignore_ascii_case(peer))
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // The pool suite has peers of its own.
    if !options.suites.contains(&Suite::Pool) {
        for name in &options.only {
            let known = PEERS.contains(&name.to_lowercase().as_str());
            ensure!(known, "there is no peer `{name}`; choose from {}", PEERS.join(", "));
        }
    }
    let lab = Lab::new(options)?;
    let outcome = options.suites.iter().try_for_each(|&suite| {
        let before = Ticks::now()?;
        run_suite(suite, &lab).with_context(|| format!("the {suite:?} suite stopped"))?;
        let stolen = Ticks::now()?.percent_stolen_since(&before);
        println!("The host took {stolen:.1}% of the processors during the {suite:?} suite.\n");
        Ok(())
    });
    lab.print_setup()?;
    outcome
}

fn run_suite(suite: Suite, lab: &Lab) -> Result<()> {
    match suite {
        Suite::Http => suites::http::run(lab),
        Suite::Bulkhead => suites::bulkhead::run(lab),
        Suite::Footprint => suites::footprint::run(lab),
        Suite::Matrix => suites::matrix::run(lab),
        Suite::Overload => suites::overload::run(lab),
        Suite::Overhead => suites::overhead::run(lab),
        Suite::Incident => suites::incident::run(lab),
        Suite::Routing => suites::routing::run(lab),
        Suite::Proxy => suites::proxy::run(lab),
        Suite::Ajp => suites::ajp::run(lab),
        Suite::Client => suites::client::run(lab),
        Suite::Pool => pool::run(lab.options),
    }
}
