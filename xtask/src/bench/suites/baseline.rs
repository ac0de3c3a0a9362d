//! `/hello`, the proxy and the pool's `submit`, against the previous release.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use super::cost::{Pairs, pair_count};
use crate::bench::lab::{Lab, interleave};
use crate::bench::load::Load;
use crate::bench::peers::Peer::{Baseline, Cofferdam, Nginx};
use crate::bench::peers::{Server, pool_benchmark};
use crate::bench::pool::{JOINED, describe, measure_rates};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::{Table, Targets, figure};
use crate::bench::stats::Samples;

const POOL_RUN_MILLIS: u64 = 250;

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let pools = [pool_benchmark(lab.options, Baseline)?, pool_benchmark(lab.options, Cofferdam)?];
    let mut targets = Targets::new();
    compare_servers(
        lab,
        "`/hello`",
        &[lab.server(Baseline)?, lab.server(Cofferdam)?],
        &mut targets,
    )?;
    let upstream = lab.server(Nginx)?;
    let proxy = |peer| lab.warmed(lab.launcher.default_proxy(peer, upstream.address)?);
    compare_servers(lab, "The proxy", &[proxy(Baseline)?, proxy(Cofferdam)?], &mut targets)?;
    compare_pools(lab, &pools, &mut targets)?;
    targets.print();
    Ok(())
}

fn compare_servers(
    lab: &Lab,
    what: &str,
    servers: &[Rc<Server>; 2],
    targets: &mut Targets,
) -> Result<()> {
    let pairs = Pairs::measure(lab, what, servers, |server| Load::HELLO.run(server, 1))?;
    pairs.print(&format!("{what} against the baseline"), ["baseline", "cofferdam"]);
    check(targets, what, &pairs.ratios(|run| run.rate));
    Ok(())
}

fn compare_pools(lab: &Lab, programs: &[PathBuf; 2], targets: &mut Targets) -> Result<()> {
    let mut table = Table::new(["", "baseline", "cofferdam", "Second ÷ first (95% interval)"]);
    for shape in JOINED {
        let (what, filter) = (describe(shape), format!("^{shape}/cofferdam$"));
        let rate =
            |program: &PathBuf| Ok(measure_rates(program, &filter, 1, POOL_RUN_MILLIS)?[0].1);
        let rates = interleave(&what, pair_count(lab), programs, rate)?;
        let ratios: Samples = rates[0].iter().zip(&rates[1]).map(|(old, new)| new / old).collect();
        let [old, new] = [0, 1].map(|side| Samples::of(&rates[side], |rate| *rate).to_string());
        let interval = ratios.median_interval().map(figure).join(" to ");
        table.row([&what, &old, &new, &format!("{} ({interval})", figure(ratios.median()))]);
        check(targets, &what, &ratios);
    }
    let pairs = pair_count(lab);
    table.print(&format!("Tasks joined a second, in {pairs} pairs of {POOL_RUN_MILLIS} ms runs"));
    Ok(())
}

fn check(targets: &mut Targets, what: &str, ratios: &Samples) {
    targets.check(
        &format!("{what}: rate, against the baseline"),
        ratios.median(),
        AtLeast(1.0),
        "×",
    );
}
