//! What a request costs: with automatic fences on and off, and with the tower layer.

use std::rc::Rc;

use anyhow::Result;

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Load, Run, Runs};
use crate::bench::peers::Peer::Nginx;
use crate::bench::peers::{Domain, Server};
use crate::bench::report::Bound::{AtLeast, Under};
use crate::bench::report::{Table, Targets, count, figure};
use crate::bench::stats::Samples;

/// The differences are smaller than the noise of one run, so many runs of 1 s are paired.
const PAIRS_A_ROUND: u32 = 4;
/// Three levels of these make 1,000 routes, with too few words in one position for a parameter.
const WORDS: [&str; 10] =
    ["shop", "users", "orders", "cart", "search", "billing", "reports", "news", "help", "account"];

fn proxy_to(upstream: &Server) -> Domain {
    Domain { proxy: Some((upstream.address, 60_000)), ..Domain::default() }
}

pub(crate) fn fences(lab: &Lab) -> Result<()> {
    fences_on(lab, "`/hello`", Domain::default)?;
    let upstream = lab.server(Nginx)?;
    fences_on(lab, "the proxy", || proxy_to(&upstream))
}

/// Compares `domain` with fences and without, while the clients go round 1,000 routes.
fn fences_on(lab: &Lab, what: &str, domain: impl Fn() -> Domain) -> Result<()> {
    if !lab.options.wants("cofferdam") {
        return Ok(());
    }
    let mount = |n: usize| format!("/{}/{}/{}", WORDS[n / 100], WORDS[n / 10 % 10], WORDS[n % 10]);
    let mounts: Vec<_> = (0..1000).map(mount).collect();
    let paths: Vec<_> = mounts.iter().map(|mount| format!("/demo{mount}/hello")).collect();
    let run = |server: &Server| Load::HELLO.run_script(server, 1, "paths.lua", &paths);
    let start = |auto_fence| {
        let domain = Domain { auto_fence, mounts: mounts.clone(), ..domain() };
        let server = lab.launcher.cofferdam(&domain)?;
        // The routes are learned in these runs.
        for _ in 0..2 {
            run(&server)?;
        }
        anyhow::Ok(Rc::new(server))
    };
    let servers = [start(false)?, start(true)?];
    let pairs = Pairs::measure(lab, &format!("fences on {what}"), &servers, run)?;
    pairs.print(&format!("Fences on {what}, over 1,000 routes"), ["Fences off", "Fences on"]);

    let mut targets = Targets::new();
    let cost = 100.0 * (1.0 - pairs.ratios(|run| run.rate).median());
    targets.check(&format!("Share of the rate of {what} that fences cost"), cost, Under(5.0), "%");
    let learned = servers[1].learned_routes().map(|routes| routes.len() as f64);
    let listed = learned.as_ref().map_or(f64::NAN, |count| *count);
    targets.check("Routes that it had learned", listed, AtLeast(1000.0), "");
    targets.print();
    learned.map(drop)
}

/// What the tower layer costs axum on a route that does nothing. `--only cofferdam` measures a
/// layer that is registered with a server, and so also keeps metrics.
pub(crate) fn layer(lab: &Lab) -> Result<()> {
    let layer = if lab.options.wants("axum") { "bulkhead" } else { "registered" };
    let start = |layer| lab.warmed(lab.launcher.axum_behind(layer)?);
    let servers = [start("none")?, start(layer)?];
    let pairs = Pairs::measure(lab, "the layer", &servers, |server| Load::HELLO.run(server, 1))?;
    pairs
        .print("The tower layer on a route that does nothing", ["axum", &format!("axum, {layer}")]);
    let mut targets = Targets::new();
    let cost = 100.0 * (1.0 - pairs.ratios(|run| run.rate).median());
    targets.check("Share of axum's rate that the layer costs", cost, Under(3.0), "%");
    targets.print();
    Ok(())
}

pub(super) fn pair_count(lab: &Lab) -> u32 {
    if lab.options.quick { 1 } else { PAIRS_A_ROUND * lab.options.rounds }
}

/// The runs of two servers, in pairs that followed each other.
pub(super) struct Pairs(Vec<Vec<Run>>);

impl Pairs {
    pub(super) fn measure(
        lab: &Lab,
        what: &str,
        servers: &[Rc<Server>; 2],
        run: impl Fn(&Server) -> Result<Run>,
    ) -> Result<Self> {
        interleave(what, pair_count(lab), servers, |server| run(server)).map(Self)
    }

    /// The second server's figure over the first's, in each pair.
    pub(super) fn ratios(&self, figure: impl Fn(&Run) -> f64) -> Samples {
        self.0[0]
            .iter()
            .zip(&self.0[1])
            .map(|(first, second)| figure(second) / figure(first))
            .collect()
    }

    pub(super) fn print(&self, title: &str, names: [&str; 2]) {
        let mut table = Table::new(["", "Requests a second", "CPU µs a request", "Errors"]);
        for (name, runs) in names.into_iter().zip(&self.0) {
            let Runs { rate, cpu_micros, errors, .. } = runs.iter().copied().collect();
            table.row([name, &rate.to_string(), &cpu_micros.to_string(), &count(errors)]);
        }
        let [rate, cpu] =
            [self.ratios(|run| run.rate), self.ratios(|run| run.cpu_micros)].map(|ratios| {
                let interval = ratios.median_interval().map(figure).join(" to ");
                format!("{} ({interval})", figure(ratios.median()))
            });
        table.row(["Second ÷ first (95% interval)", &rate, &cpu, ""]);
        table.print(&format!("{title}, in {} pairs of 1 s runs", self.0[0].len()));
    }
}
