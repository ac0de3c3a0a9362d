//! The tables and targets of the suite.

use super::traffic::Workload;
use super::trial::Trial;
use crate::bench::peers::Peer::{self, Cofferdam, Haproxy, Nginx, Unfenced};
use crate::bench::report::Bound::{AtLeast, AtMost};
use crate::bench::report::{Table, Targets, figure};

pub(super) fn print(trials: &[Trial]) {
    incidents(trials);
    healthy(trials);
    saturation(trials);
}

fn incidents(trials: &[Trial]) {
    let mut table = Table::new([
        "Incident",
        "Application",
        "cofferdam",
        "nginx",
        "HAProxy",
        "cofferdam's recovery, s",
        "It fenced",
    ]);
    let (mut served, mut recoveries) = (Vec::new(), Vec::new());
    for ours in of_cofferdam(trials, Workload::is_incident) {
        let [cofferdam, nginx, haproxy] = [Cofferdam, Nginx, Haproxy].map(|proxy| {
            let trial = beside(trials, ours, proxy);
            trial.map_or(String::new(), |it| format!("{:.1}%", it.others_served_in_incident()))
        });
        let (title, application) = (ours.workload.title(), ours.application.name());
        let recovery = ours.recovery_seconds();
        let seconds = if recovery.is_finite() { format!("{recovery:.1}") } else { "none".into() };
        table.row([title, application, &cofferdam, &nginx, &haproxy, &seconds, &fenced(ours)]);
        served.push(ours.others_served_in_incident());
        recoveries.push(recovery);
    }
    table.print(
        "The other routes' requests that succeed within 1 s, from the start of a hang to its end",
    );
    let mut targets = Targets::new();
    if let Some(worst) = served.into_iter().reduce(f64::min) {
        targets.check("Other routes served, in the worst incident", worst, AtLeast(99.0), "%");
    }
    if let Some(worst) = recoveries.into_iter().reduce(f64::max) {
        targets.check("Until the route is fully served again, at worst", worst, AtMost(5.0), " s");
    }
    targets.print();
    for ours in of_cofferdam(trials, Workload::is_incident) {
        if ours.others_served_in_incident() < 99.0 {
            let (title, application) = (ours.workload.title(), ours.application.name());
            let percents: Vec<_> =
                ours.others_served_by_second().map(|it| format!("{it:.0}")).collect();
            println!("{title}, {application}, % in each second: {}\n", percents.join(" "));
        }
    }
}

fn healthy(trials: &[Trial]) {
    let mut table = Table::new([
        "Traffic",
        "Application",
        "Requests",
        "Failed",
        "With fences off",
        "p99, ms",
        "With fences off",
        "It fenced",
    ]);
    let mut targets = Targets::new();
    let is_healthy =
        |workload: Workload| !workload.is_incident() && workload != Workload::Saturated;
    for on in of_cofferdam(trials, is_healthy) {
        let Some(off) = beside(trials, on, Unfenced) else { continue };
        let (title, application) = (on.workload.title(), on.application.name());
        let counts = [on.answered.len(), on.failures(), off.failures()].map(|it| it.to_string());
        let p99 = [on, off].map(|trial| figure(trial.p99_ms()));
        table.row(
            [&[title.to_owned(), application.to_owned()][..], &counts, &p99, &[fenced(on)]]
                .concat(),
        );
        let troubles = (on.failures() + on.fenced.len()) as f64;
        targets.check(
            &format!("{title}, {application}: failures and fences"),
            troubles,
            AtMost(0.0),
            "",
        );
        let what = format!("{title}, {application}: p99 against fences off");
        targets.check(&what, on.p99_ms() / off.p99_ms(), AtMost(1.1), "×");
    }
    table.print("Healthy traffic, at up to 70% of Tomcat's places and 40% of Django's");
    targets.print();
}

fn saturation(trials: &[Trial]) {
    for on in of_cofferdam(trials, |workload| workload == Workload::Saturated) {
        let Some(off) = beside(trials, on, Unfenced) else { continue };
        let mut table = Table::new(["Answers a second", "With fences off", "It fenced"]);
        table.row([figure(on.throughput()), figure(off.throughput()), fenced(on)]);
        table.print("One healthy route of 200 ms, asked for 130% of Tomcat's 64 places");
        let mut targets = Targets::new();
        let share = 100.0 * on.throughput() / off.throughput();
        targets.check("Share of the throughput with fences off", share, AtLeast(85.0), "%");
        targets.print();
    }
}

fn of_cofferdam(
    trials: &[Trial],
    wanted: impl Fn(Workload) -> bool,
) -> impl Iterator<Item = &Trial> {
    trials.iter().filter(move |trial| trial.proxy == Cofferdam && wanted(trial.workload))
}

/// The trial of the same schedule behind another proxy.
fn beside<'a>(trials: &'a [Trial], trial: &Trial, proxy: Peer) -> Option<&'a Trial> {
    let wanted = (trial.workload, trial.application, proxy);
    trials.iter().find(|other| (other.workload, other.application, other.proxy) == wanted)
}

fn fenced(trial: &Trial) -> String {
    let routes: Vec<_> = trial.fenced.iter().map(|route| format!("`{route}`")).collect();
    routes.join(", ")
}
