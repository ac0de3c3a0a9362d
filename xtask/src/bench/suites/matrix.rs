//! Rate and latency from one connection to a thousand.

use std::fs;

use anyhow::{Context, Result};

use crate::bench::chart::{self, Panel};
use crate::bench::lab::{Lab, Results};
use crate::bench::load::{Load, Runs};
use crate::bench::peers::Peer::{self, Axum, Cofferdam, Jetty, Tomcat};
use crate::bench::report::Bound::{AtLeast, AtMost};
use crate::bench::report::{Table, Targets, count};
use crate::bench::stats::Samples;

const CONNECTIONS: [u32; 4] = [1, 8, 64, 1000];

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let peers = lab.chosen(&[Cofferdam, Tomcat, Jetty, Axum]);
    let names: Vec<_> = peers.iter().map(|peer| peer.name()).collect();
    let header = || ["Load"].iter().chain(&names);
    let (mut rates, mut latencies) = (Table::new(header()), Table::new(header()));
    let (mut targets, mut panels) = (Targets::new(), Vec::new());
    for route in [Load::HELLO, Load::SLEEP] {
        let mut groups = Vec::new();
        for connections in CONNECTIONS {
            let load = Load { connections, ..route };
            let results = lab.measure(&peers, load, lab.options.rounds.min(3))?;
            rates.row([load.to_string()].into_iter().chain(results.values().map(rate_and_errors)));
            latencies.row(
                [load.to_string()]
                    .into_iter()
                    .chain(results.values().map(|runs| runs.p99_ms.to_string())),
            );
            judge(load, &results, &mut targets);
            groups.push((
                count(connections),
                results.values().map(|runs| runs.rate.clone()).collect(),
            ));
        }
        panels.push(Panel { title: route.route(), groups });
    }
    rates.print("Requests a second");
    latencies.print("p99 latency, ms");
    targets.print();
    if let Some(path) = &lab.options.chart {
        fs::write(path, chart::svg(&names, &panels))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn rate_and_errors(runs: &Runs) -> String {
    match runs.errors {
        0 => runs.rate.to_string(),
        errors => format!("{} ({} errors)", runs.rate, count(errors)),
    }
}

/// cofferdam may trail a rival by no more than their two spreads. The closest call is shown.
fn judge(load: Load, results: &Results, targets: &mut Targets) {
    let rates = ratios(results, |runs| &runs.rate);
    if let Some((rival, ratio, spread)) = rates.min_by(|a, b| (a.1 + a.2).total_cmp(&(b.1 + b.2))) {
        targets.check(&format!("{load}: rate, against {rival}"), ratio, AtLeast(1.0 - spread), "×");
    }
    let latencies = ratios(results, |runs| &runs.p99_ms);
    if let Some((rival, ratio, spread)) =
        latencies.max_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)))
    {
        targets.check(&format!("{load}: p99, against {rival}"), ratio, AtMost(1.0 + spread), "×");
    }
}

/// For each rival: cofferdam's median over the rival's, and the sum of their spreads.
fn ratios(
    results: &Results,
    figure: fn(&Runs) -> &Samples,
) -> impl Iterator<Item = (Peer, f64, f64)> {
    results.iter().filter(|(peer, _)| **peer != Cofferdam).filter_map(move |(&peer, runs)| {
        let (ours, theirs) = (figure(results.get(&Cofferdam)?), figure(runs));
        Some((peer, ours.median() / theirs.median(), ours.spread() + theirs.spread()))
    })
}
