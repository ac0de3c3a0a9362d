//! How routing and loading time grow with the number of service-group URIs.

use anyhow::{Context, Result};

use crate::bench::lab::{Lab, interleave};
use crate::bench::peers::Domain;
use crate::bench::report::Bound::AtMost;
use crate::bench::report::{Table, Targets, count};
use crate::bench::stats::Samples;
use crate::tools::output;

const SIZES: [u32; 3] = [10, 1_000, 10_000];
/// Ten times the URIs take ten times as long if loading is linear, and a hundred if quadratic.
const LINEAR: f64 = 15.0;

const FIGURES: [(&str, usize, f64); 4] = [
    // Each has its heading, the index of the size that the largest is compared with, and a limit.
    ("Routing to ten of the URIs, ns", 0, 1.5),
    ("Routing to all of them, ns", 0, 1.5),
    ("Building the router, ms", 1, LINEAR),
    ("Start to first answer, ms", 1, LINEAR),
];

pub(crate) fn run(lab: &Lab) -> Result<()> {
    if !lab.options.wants("cofferdam") {
        return Ok(());
    }
    let results = interleave("routing", lab.options.rounds, &SIZES, |&uris| round(lab, uris))?;
    let mut table =
        Table::new(["Service-group URIs".to_owned()].into_iter().chain(SIZES.map(count)));
    let mut targets = Targets::new();
    for (figure, (heading, base, limit)) in FIGURES.into_iter().enumerate() {
        let by_size: Vec<_> =
            results.iter().map(|rounds| Samples::of(rounds, |round| round[figure])).collect();
        table.row([heading.to_owned()].into_iter().chain(by_size.iter().map(Samples::to_string)));
        let what = format!("{heading}: {} against {}", count(SIZES[2]), count(SIZES[base]));
        targets.check(&what, by_size[2].median() / by_size[base].median(), AtMost(limit), "×");
    }
    table.print("Routing and loading");
    targets.print();
    Ok(())
}

/// One sample of each of the `FIGURES`.
fn round(lab: &Lab, uris: u32) -> Result<[f64; 4]> {
    let (build_ms, few_ns) = time_router(lab, uris, SIZES[0])?;
    let (_, all_ns) = time_router(lab, uris, uris)?;
    let group = (0..uris).map(|index| format!("/service{index}")).collect();
    let start = lab.launcher.cofferdam(&Domain { group, ..Domain::default() })?.first_answer()?;
    Ok([few_ns, all_ns, build_ms, start.as_secs_f64() * 1e3])
}

/// The milliseconds to build a router and the nanoseconds to route, in a process of their own.
fn time_router(lab: &Lab, uris: u32, requested: u32) -> Result<(f64, f64)> {
    let mut command = lab.launcher.build("routing", "--package rust-peers --bin routing")?;
    let line = output(command.args([uris.to_string(), requested.to_string()]))?;
    let (build_ms, route_ns) = line.trim().split_once(' ').context("expected two figures")?;
    Ok((build_ms.parse()?, route_ns.parse()?))
}
