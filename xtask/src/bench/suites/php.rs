//! PHP beside nginx: the rate of a small script, and two outages of MediaWiki.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::http;
use crate::bench::lab::Lab;
use crate::bench::load::{Arrival, Load, Patience, get, play};
use crate::bench::peers::Peer::{Cofferdam, Nginx};
use crate::bench::peers::{PHP_WORKERS, Peer};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::{Table, Targets, figure};
use crate::tools::progress;

const PAGES: usize = 12;
const READERS: u8 = 12;
/// Requests a second.
const READING: f64 = 8.0;
const IN_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Outage {
    /// Readers ask twice a second for a page that never answers.
    Page,
    /// Ten requests a second for a special page of 1.5 s, each from a new address.
    Crawler,
}

pub(crate) fn rate(lab: &Lab) -> Result<()> {
    let (php, mut targets) = (lab.launcher.php_hello()?, Targets::new());
    let start = |peer| lab.warmed(lab.launcher.php_front(peer, &php, Some(PHP_WORKERS))?);
    let fronts =
        lab.chosen(&[Cofferdam, Nginx]).into_iter().map(start).collect::<Result<Vec<_>>>()?;
    for (title, path) in [("A small script", "/hello.php"), ("A front controller", "/demo/hello")] {
        let results = lab.compare(&fronts, Load { path, ..Load::HELLO }, lab.options.rounds)?;
        http::print(&format!("{title} on php-fpm, 64 connections"), &results);
        if let Some(ratio) = http::rate_ratio(&results, &[Nginx]) {
            targets.check(&format!("{title}: rate, against nginx"), ratio, AtLeast(0.9), "×");
        }
    }
    targets.print();
    Ok(())
}

pub(crate) fn wiki(lab: &Lab) -> Result<()> {
    let (mut table, mut targets) =
        (Table::new(["Outage", "Front", "Before, %", "During, %"]), Targets::new());
    let fronts = [
        ("cofferdam", Cofferdam, Some(PHP_WORKERS)),
        ("cofferdam with no `--workers`", Cofferdam, None),
        ("nginx", Nginx, None),
    ];
    for (title, outage, least) in
        [("One page hangs", Outage::Page, 99.0), ("A crawler", Outage::Crawler, 80.0)]
    {
        for (name, peer, workers) in fronts.into_iter().filter(|it| lab.options.wants(it.1.name()))
        {
            progress(format_args!("{title}: {name}"));
            let [before, during] = trial(lab, outage, peer, workers)?;
            table.row([title, name, &figure(before), &figure(during)]);
            if peer == Cofferdam {
                targets.check(&format!("{title}: {name}"), during, AtLeast(least), "%");
            }
        }
    }
    table.print(&format!(
        "MediaWiki on {PHP_WORKERS} workers: other requests answered within {IN_TIME:?}"
    ));
    targets.print();
    Ok(())
}

/// Returns the percentage of the readers' requests that were in time, before and during the outage.
fn trial(lab: &Lab, outage: Outage, peer: Peer, workers: Option<u32>) -> Result<[f64; 2]> {
    let pages: Vec<_> = (0..PAGES).map(|number| format!("Page_{number}")).collect();
    let wiki = lab.launcher.mediawiki(&pages)?;
    let front = lab.launcher.php_front(peer, &wiki, workers)?;
    // The first answers compile the code and fill the caches.
    for kind in 0..4 {
        get(front.address, &reading(kind, &pages[0]))?;
    }
    let (onset, end) = if lab.options.quick { (3.0, 6.0) } else { (20.0, 45.0) };
    let mut schedule = schedule(outage, &pages, onset, end);
    schedule.sort_by_key(|(arrival, _)| arrival.at);
    let (arrivals, is_reading): (Vec<_>, Vec<_>) = schedule.into_iter().unzip();
    let patience = Patience { each: Duration::from_secs(10), at_end: IN_TIME };
    let answered = play(front.address, &arrivals, Instant::now(), patience)?;
    Ok([false, true].map(|is_during| {
        let is_counted =
            |at: &usize| is_reading[*at] && (arrivals[*at].at.as_secs_f64() >= onset) == is_during;
        let counted: Vec<_> = (0..arrivals.len()).filter(is_counted).collect();
        let in_time = counted.iter().filter(|at| answered[**at].is_some_and(|it| it <= IN_TIME));
        100.0 * in_time.count() as f64 / counted.len() as f64
    }))
}

fn reading(kind: u8, page: &str) -> String {
    match kind {
        0 => format!("/index.php?title={page}&action=history"),
        1 => format!("/api.php?action=query&format=json&titles={page}"),
        2 => "/load.php?lang=en&modules=skins.vector.styles.legacy&only=styles&skin=vector".into(),
        _ => format!("/index.php?title={page}"),
    }
}

/// Each arrival comes with whether it is one of the other requests, which are counted.
fn schedule(outage: Outage, pages: &[String], onset: f64, end: f64) -> Vec<(Arrival, bool)> {
    let mut random = fastrand::Rng::with_seed(1);
    let times = |from: f64, rate: f64| {
        (0..((end - from) * rate) as u32).map(move |n| from + f64::from(n) / rate)
    };
    let arrival = |at, client, target| Arrival {
        client,
        ..Arrival::new(Duration::from_secs_f64(at), target)
    };
    let reader = |random: &mut fastrand::Rng| Ipv4Addr::new(127, 1, random.u8(..READERS), 1);
    let mut all = Vec::new();
    for at in times(0.0, READING) {
        let target = reading(random.u8(..8), &pages[random.usize(..PAGES)]);
        all.push((arrival(at + random.f64() / READING, reader(&mut random), target), true));
    }
    for at in times(onset, if matches!(outage, Outage::Page) { 2.0 } else { 10.0 }) {
        let (client, target) = match outage {
            Outage::Page => (reader(&mut random), "/index.php?title=Stuck".into()),
            Outage::Crawler => {
                let (page, days) = (&pages[random.usize(..PAGES)], random.u8(1..90));
                let target = format!(
                    "/index.php?title=Special:RecentChangesLinked&target={page}&days={days}"
                );
                (Ipv4Addr::new(127, random.u8(2..), random.u8(..), 1), target)
            }
        };
        all.push((arrival(at, client, target), false));
    }
    all
}
