//! `cargo xtask bench`: measures cofferdam against its peers, on Linux.
//!
//! `peers` starts the servers, `load` sends them requests, and each of the `suites` turns that
//! into tables. A `Lab` holds what the suites of one run share.

mod chart;
mod java;
mod lab;
pub(crate) mod load;
mod peers;
mod pool;
pub(crate) mod report;
mod stats;
mod steal;
mod suites;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};

use self::lab::Lab;
use self::steal::Ticks;
use crate::tools::progress;

const PEERS: [&str; 10] = [
    "cofferdam",
    "baseline",
    "django",
    "tomcat",
    "jetty",
    "axum",
    "nginx",
    "haproxy",
    "httpclient",
    "reqwest",
];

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
    /// The proxy as a bulkhead in front of Tomcat
    Proxy,
    /// The proxy's rate, CPU and latency against nginx, HAProxy and the baseline
    ProxyCost,
    /// `/hello`, the proxy and the pool's `submit`, against the previous release
    Baseline,
    /// What automatic fences cost `/hello` and the proxy, with 1,000 routes
    FenceCost,
    /// Static files of 1 KB, 100 KB and 5 MB, against nginx
    Files,
    /// New connections, TLS handshakes, and requests over TLS and HTTP/2, against nginx
    Connections,
    /// `/hello` against Tomcat and Jetty while a neighbour wants every core
    Scarce,
    /// Threads and memory for 5,000 waiting requests, and for a million junk URLs
    Waiting,
    /// What the tower layer costs axum; with `--only cofferdam`, a registered layer
    LayerCost,
    /// Outages of Django, PostgreSQL, GraphQL and Tomcat, beside nginx and HAProxy, and in axum
    Fence,
    /// A small script's rate on php-fpm, against nginx
    Php,
    /// MediaWiki with a page that hangs, and with a crawler, beside nginx
    Wiki,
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
    /// Compare with this binary of the previous release instead of building one
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Run this build of `benches/benches/pool.rs` instead of building one
    #[arg(long, value_name = "PATH")]
    pool_binary: Option<PathBuf>,
    /// The same, for the previous release
    #[arg(long, value_name = "PATH")]
    pool_baseline: Option<PathBuf>,
    /// Run only these groups of `fence`'s workloads
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    group: Vec<suites::fence::Group>,
    /// Run only these workloads of `fence`, and those of `--group`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    workload: Vec<suites::fence::Workload>,
    /// Where `fence` writes its SVG chart [default: docs/fence.svg, if every outage ran in full]
    #[arg(long, value_name = "PATH")]
    fence_chart: Option<PathBuf>,
    /// Where `matrix` writes its SVG chart
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
}

impl Options {
    /// Cargo's profile for what is measured.
    fn profile(&self) -> &'static str {
        if self.quick { "dev" } else { "release" }
    }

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
    // A suite that stops does not cost the results of those after it.
    let mut stopped = Vec::new();
    for &suite in &options.suites {
        let before = Ticks::now()?;
        if let Err(error) = run_suite(suite, &lab) {
            progress(format_args!("the {suite:?} suite stopped: {error:#}"));
            stopped.push(suite);
        }
        let stolen = Ticks::now()?.percent_stolen_since(&before);
        println!("The host took {stolen:.1}% of the processors during the {suite:?} suite.\n");
    }
    lab.print_setup()?;
    ensure!(stopped.is_empty(), "these suites stopped early: {stopped:?}");
    Ok(())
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
        Suite::ProxyCost => suites::proxy_cost::run(lab),
        Suite::Baseline => suites::baseline::run(lab),
        Suite::FenceCost => suites::cost::fences(lab),
        Suite::Files => suites::files::sizes(lab),
        Suite::Connections => suites::files::connections(lab),
        Suite::Scarce => suites::scarce::run(lab),
        Suite::Waiting => suites::waiting::run(lab),
        Suite::LayerCost => suites::cost::layer(lab),
        Suite::Fence => suites::fence::run(lab),
        Suite::Php => suites::php::rate(lab),
        Suite::Wiki => suites::php::wiki(lab),
        Suite::Ajp => suites::ajp::run(lab),
        Suite::Client => suites::client::run(lab),
        Suite::Pool => pool::run(lab.options),
    }
}
