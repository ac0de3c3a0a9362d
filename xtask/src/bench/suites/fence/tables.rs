//! The tables and targets of the suite.

use super::trial::Trial;
use super::{Group, Workload};
use crate::bench::peers::Peer::{self, Cofferdam, Haproxy, Nginx, Unfenced};
use crate::bench::report::Bound::{AtLeast, AtMost};
use crate::bench::report::{Table, Targets, figure};

pub(super) fn print(trials: &[Trial]) {
    troubles(trials);
    healthy(trials);
    saturation(trials);
}

fn troubles(trials: &[Trial]) {
    let mut table = Table::new([
        "Trouble",
        "Application",
        "cofferdam",
        "nginx",
        "HAProxy",
        "cofferdam's recovery, s",
        "It fenced",
    ]);
    let (mut targets, mut recoveries, mut misses) = (Targets::new(), Vec::new(), Vec::new());
    for ours in of_cofferdam(trials, |workload| workload.group() != Group::Healthy) {
        let [cofferdam, nginx, haproxy] = [Cofferdam, Nginx, Haproxy].map(|proxy| {
            beside(trials, ours, proxy).map_or(String::new(), |it| format!("{:.1}%", it.served()))
        });
        let (title, application) = (ours.workload.title(), ours.application.description());
        let recovery = ours.schedule.sick.contains(&true).then(|| ours.recovery_seconds());
        let seconds = match recovery {
            Some(f64::INFINITY) => "none".to_owned(),
            _ => recovery.map(|it| format!("{it:.1}")).unwrap_or_default(),
        };
        table.row([title, application, &cofferdam, &nginx, &haproxy, &seconds, &fenced(ours)]);
        recoveries.extend(recovery);
        let (what, goal) = (format!("{title}, {}", ours.application.name()), ours.workload.goal());
        targets.check(&what, ours.served(), AtLeast(goal), "%");
        if ours.served() < goal {
            let percents = Vec::from_iter(ours.served_by_second().map(|it| format!("{it:.0}")));
            misses.push(format!("{what}, % in each second: {}\n", percents.join(" ")));
        }
    }
    table.print(
        "Innocent requests served within 1 s (in a reload: at all; in overload: of the peak rate)",
    );
    if let Some(worst) = recoveries.into_iter().reduce(f64::max) {
        targets.check(
            "Until the culprit is fully served again, at worst",
            worst,
            AtMost(5.0),
            " s",
        );
    }
    targets.print();
    misses.iter().for_each(|miss| println!("{miss}"));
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
        |workload: Workload| workload.group() == Group::Healthy && workload != Workload::Saturated;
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
pub(super) fn beside<'a>(trials: &'a [Trial], trial: &Trial, proxy: Peer) -> Option<&'a Trial> {
    let wanted = (trial.workload, trial.application, proxy);
    trials.iter().find(|other| (other.workload, other.application, other.proxy) == wanted)
}

fn fenced(trial: &Trial) -> String {
    let routes: Vec<_> = trial.fenced.iter().map(|route| format!("`{route}`")).collect();
    routes.join(", ")
}
