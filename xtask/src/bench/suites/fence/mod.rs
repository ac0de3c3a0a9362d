//! Outages of real applications, behind cofferdam, nginx and HAProxy.
//!
//! All applications but one mostly sleep. So every proxy has an application of its own, and all of
//! them get the same schedule of requests at the same time.

mod application;
mod axum;
mod chart;
mod outages;
mod play;
mod routes;
mod schedule;
mod tables;
mod traffic;
mod trial;
mod workload;

use std::fs;

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::application::Application;
use self::trial::Trial;
pub(crate) use self::workload::{Group, Workload};
use crate::bench::Options;
use crate::bench::lab::Lab;
use crate::bench::peers::Peer::{self, Cofferdam, Haproxy, Nginx};
use crate::tools::root;

const PROXIES: [Peer; 3] = [Cofferdam, Nginx, Haproxy];
/// More workloads at once would crowd two cores.
const SIDE_BY_SIDE: usize = 3;
const QUICK: [Workload; 4] =
    [Workload::Row, Workload::Quiet, Workload::Steady, Workload::Saturated];

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let Options { group: groups, workload: named, quick, .. } = lab.options;
    let is_default = groups.is_empty() && named.is_empty();
    let is_chosen = |workload: &Workload| match is_default {
        true => !quick || QUICK.contains(workload),
        false => groups.contains(&workload.group()) || named.contains(workload),
    };
    if lab.options.wants("cofferdam") {
        let chosen = Vec::from_iter(Workload::value_variants().iter().copied().filter(is_chosen));
        run_proxies(lab, &chosen)?;
    }
    if lab.options.wants("axum") && (is_default || groups.contains(&Group::Layer)) {
        axum::run(lab)?;
    }
    Ok(())
}

fn run_proxies(lab: &Lab, workloads: &[Workload]) -> Result<()> {
    let (mut applications, mut trials) = (routes::Applications::default(), Vec::new());
    let groups = workloads.chunk_by(|a, b| a.group() == b.group());
    let mut batches = groups.flat_map(|group| group.chunks(SIDE_BY_SIDE));
    let outcome = batches.try_for_each(|workloads| {
        trials.extend(match workloads[0].group() {
            Group::Outages => outages::in_shops(lab, workloads)?,
            Group::Overload => outages::overload(lab)?,
            _ => applications.run(lab, workloads)?,
        });
        Ok(())
    });
    tables::print(&trials);
    write_chart(lab, &trials).and(outcome)
}

fn write_chart(lab: &Lab, trials: &[Trial]) -> Result<()> {
    let rows = chart::rows(trials);
    let is_whole = !lab.options.quick && rows.len() == chart::SHOWN.len();
    match lab.options.fence_chart.clone().or(is_whole.then(|| root().join("docs/fence.svg"))) {
        Some(path) => fs::write(&path, chart::svg(&rows))
            .with_context(|| format!("cannot write {}", path.display())),
        None => Ok(()),
    }
}
