//! What the watchdog, the metrics and the access log take from the `/hello` rate.
//!
//! The differences are smaller than the noise of one run, so many short runs are paired, and the
//! servers are restarted each round in case one process is luckier than another.

use std::{fs, thread};

use anyhow::{Result, ensure};

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Load, get};
use crate::bench::peers::{ACCESS_LOG, Domain, Server};
use crate::bench::report::Bound::Under;
use crate::bench::report::{Table, Targets, figure};
use crate::bench::stats::Samples;

const PAIRS_A_ROUND: u32 = 9;

pub(crate) fn run(lab: &Lab) -> Result<()> {
    if !lab.options.wants("cofferdam") {
        return Ok(());
    }
    let [bare, watched, observed] = measure(lab)?;
    let observing = "Scraped metrics and the access log";
    let mut table =
        Table::new(["Feature", "Rate without", "Rate with", "Cost, %", "95% interval", "Pairs"]);
    let mut targets = Targets::new();
    for (feature, without, with, limit) in
        [("The watchdog", &bare, &watched, 2.0), (observing, &watched, &observed, 5.0)]
    {
        let cost: Samples = without
            .iter()
            .zip(with)
            .map(|(without, with)| 100.0 * (1.0 - with / without))
            .collect();
        let interval = cost.median_interval().map(figure).join(" to ");
        let [rate_without, rate_with] =
            [without, with].map(|rates| Samples::of(rates, |rate| *rate).to_string());
        table.row([
            feature,
            &rate_without,
            &rate_with,
            &figure(cost.median()),
            &interval,
            &with.len().to_string(),
        ]);
        targets.check(&format!("{feature}: cost"), cost.median(), Under(limit), "%");
    }
    table.print("Overhead on `/hello`, in paired runs of 1 s");
    targets.print();
    Ok(())
}

/// The rates with nothing on, with the watchdog, and with metrics and the access log as well.
fn measure(lab: &Lab) -> Result<[Vec<f64>; 3]> {
    let domains = [
        Domain { watchdog: false, admin: false, ..Domain::default() },
        Domain { admin: false, ..Domain::default() },
        Domain { access_log: true, ..Domain::default() },
    ];
    let pairs = if lab.options.quick { 1 } else { PAIRS_A_ROUND };
    let mut rates = [const { Vec::new() }; 3];
    for round in 1..=lab.options.rounds {
        let start = |domain| lab.warmed(lab.launcher.cofferdam(domain)?);
        let servers = domains.iter().map(start).collect::<Result<Vec<_>>>()?;
        let what = format!("overhead, servers {round} of {}", lab.options.rounds);
        let new = interleave(&what, pairs, &servers, |server| scraped_rate(server))?;
        rates.iter_mut().zip(new).for_each(|(all, new)| all.extend(new));
        ensure!(
            fs::metadata(servers[2].folder().join(ACCESS_LOG))?.len() > 0,
            "the access log is empty"
        );
    }
    Ok(rates)
}

/// The rate over one second, in which the metrics, if they are on, are scraped once.
fn scraped_rate(server: &Server) -> Result<f64> {
    let scrape = server.admin.map(|admin| thread::spawn(move || get(admin, "/metrics")));
    let rate = Load::HELLO.run(server, 1)?.rate;
    if let Some(scrape) = scrape {
        scrape.join().expect("a scrape does not panic")?;
    }
    Ok(rate)
}
