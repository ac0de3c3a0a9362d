//! The same incidents in an axum application, behind cofferdam's layer and behind tower's limits.

use anyhow::Result;

use super::play::{Subject, play_side_by_side};
use super::trial::Trial;
use super::{Application, Workload};
use crate::bench::lab::Lab;
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::{Table, Targets};

/// Each one's name for the peer, and its heading. axum gives each route a limit of its own, unless
/// the limit is global.
const LAYERS: [(&str, &str); 5] = [
    ("bulkhead", "`BulkheadLayer(64)`"),
    ("none", "No layer"),
    ("limit", "`ConcurrencyLimitLayer(64)`"),
    ("half-limit", "`ConcurrencyLimitLayer(32)`"),
    ("global-limit", "`GlobalConcurrencyLimitLayer(64)`"),
];

pub(super) fn run(lab: &Lab) -> Result<()> {
    let headings = LAYERS.map(|(_, heading)| heading);
    let mut table = Table::new([&["Incident"][..], &headings, &["Our recovery, s"]].concat());
    let mut targets = Targets::new();
    for workload in [Workload::Quiet, Workload::Half] {
        let mut servers = Vec::new();
        for (layer, _) in LAYERS {
            // Tomcat's traffic suits it, because it has as many connections as Tomcat has threads.
            servers.push(Subject::new(
                workload,
                Application::Tomcat,
                lab.launcher.axum_behind(layer)?,
            ));
        }
        let trials = play_side_by_side(lab, servers)?;
        let served = Vec::from_iter(trials.iter().map(Trial::served));
        let mut row = vec![workload.title().to_owned()];
        row.extend(served.iter().map(|percent| format!("{percent:.1}%")));
        row.push(format!("{:.1}", trials[0].recovery_seconds()));
        table.row(row);
        let what = format!("{}: other routes served behind the layer", workload.title());
        targets.check(&what, served[0], AtLeast(99.0), "%");
    }
    table
        .print("axum with 64 database connections: other routes' requests that succeed within 1 s");
    targets.print();
    Ok(())
}
