//! Rate, latency and CPU a request at 64 connections.

use anyhow::Result;

use crate::bench::lab::{Lab, Results};
use crate::bench::load::{Load, Runs};
use crate::bench::peers::Peer::{self, Axum, Cofferdam, Jetty, Nginx, Tomcat};
use crate::bench::report::Bound::{AtLeast, AtMost};
use crate::bench::report::{Table, Targets, count, times};

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let rounds = lab.options.rounds;
    let hello = lab.measure(&[Cofferdam, Tomcat, Jetty, Axum, Nginx], Load::HELLO, rounds)?;
    print(&Load::HELLO.to_string(), &hello);
    let sleep = lab.measure(&[Cofferdam, Tomcat, Jetty, Axum], Load::SLEEP, rounds)?;
    print(&Load::SLEEP.to_string(), &sleep);

    let (java, mut targets) = ([Tomcat, Jetty], Targets::new());
    if let Some(ratio) = rate_ratio(&hello, &java) {
        let what = "`/hello` rate, against the better of Tomcat and Jetty";
        targets.check(what, ratio, AtLeast(2.0), "×");
    }
    if let Some(ratio) = cpu_ratio(&hello, &java) {
        targets.check(
            "`/hello` CPU a request, against the better of the two",
            ratio,
            AtMost(0.5),
            "×",
        );
    }
    if let Some(ratio) = cpu_ratio(&hello, &[Nginx]) {
        targets.check(
            "`/hello` CPU a request, against nginx's fixed reply",
            ratio,
            AtMost(1.3),
            "×",
        );
    }
    if let Some(ratio) = rate_ratio(&sleep, &java) {
        targets.check(
            "`/sleep?ms=1` rate, against the better of Tomcat and Jetty",
            ratio,
            AtLeast(1.5),
            "×",
        );
    }
    targets.print();
    Ok(())
}

pub(super) fn print(title: &str, results: &Results) {
    let mut table = Table::new([
        "Server",
        "Requests a second",
        "p99 ms",
        "CPU µs a request",
        "Errors",
        "cofferdam's rate",
        "cofferdam's CPU",
    ]);
    for (&peer, Runs { rate, p99_ms, cpu_micros, errors, .. }) in results {
        let [rate_ratio, cpu_ratio] =
            [rate_ratio, cpu_ratio].map(|ratio| times(ratio(results, &[peer]).unwrap_or(f64::NAN)));
        table.row([
            peer.to_string(),
            rate.to_string(),
            p99_ms.to_string(),
            cpu_micros.to_string(),
            count(*errors),
            rate_ratio,
            cpu_ratio,
        ]);
    }
    table.print(title);
}

/// cofferdam's rate over the highest among `rivals`, if all of them were measured.
pub(super) fn rate_ratio(results: &Results, rivals: &[Peer]) -> Option<f64> {
    let rate = |peer| Some(results.get(peer)?.rate.median());
    Some(
        rate(&Cofferdam)?
            / rivals.iter().try_fold(0.0, |best, peer| Some(rate(peer)?.max(best)))?,
    )
}

/// cofferdam's CPU a request over the lowest among `rivals`, if all of them were measured.
pub(super) fn cpu_ratio(results: &Results, rivals: &[Peer]) -> Option<f64> {
    let cpu = |peer| Some(results.get(peer)?.cpu_micros.median());
    Some(
        cpu(&Cofferdam)?
            / rivals.iter().try_fold(f64::NAN, |best, peer| Some(cpu(peer)?.min(best)))?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::load::Run;

    #[test]
    fn a_ratio_is_against_the_best_rival_and_needs_them_all() {
        let runs = |rate, cpu_micros| Runs::from_iter([Run { rate, cpu_micros, ..Run::default() }]);
        let results = Results::from([
            (Cofferdam, runs(60.0, 10.0)),
            (Tomcat, runs(30.0, 50.0)),
            (Jetty, runs(20.0, 40.0)),
        ]);
        assert_eq!(rate_ratio(&results, &[Tomcat, Jetty]), Some(2.0));
        assert_eq!(cpu_ratio(&results, &[Tomcat, Jetty]), Some(0.25));
        assert_eq!(rate_ratio(&results, &[Tomcat, Nginx]), None);
    }
}
