//! What became of each request in a run, and the figures drawn from that.

use cofferdam_pool::admission::{Blame, FenceChange, FenceEvent, LabelKind, Stats};

use crate::play::{Play, Request};

#[derive(Clone, Copy)]
pub(crate) enum Fate {
    Answered(f64),
    Refused(f64),
    Unanswered,
}

pub(crate) struct Outcome {
    pub(crate) requests: Vec<Request>,
    onset: f64,
    cured: f64,
    pub(crate) fates: Vec<Fate>,
    /// When a worker took each request.
    pub(crate) starts: Vec<f64>,
    /// Each change of a fence, with its time and the route's template.
    pub(crate) fences: Vec<(f64, String, FenceEvent)>,
    /// The requests that were let in and then hung.
    pub(crate) hung: usize,
    /// The streams that were closed.
    pub(crate) evicted: usize,
    /// The time and the reports of each tick.
    reports: Vec<(f64, Stats, Vec<Blame>)>,
}

impl Outcome {
    pub(crate) fn new(play: &Play) -> Self {
        Self {
            requests: play.requests.clone(),
            onset: play.onset,
            cured: play.cured,
            fates: vec![Fate::Unanswered; play.requests.len()],
            starts: vec![f64::INFINITY; play.requests.len()],
            fences: Vec::new(),
            hung: 0,
            evicted: 0,
            reports: Vec::new(),
        }
    }

    pub(crate) fn note(&mut self, stats: Stats, blamed: Vec<Blame>, now: f64) {
        self.reports.push((now, stats, blamed));
    }

    fn report_at(&self, time: f64) -> &(f64, Stats, Vec<Blame>) {
        self.reports.iter().find(|report| report.0 >= time).expect("the run is long enough")
    }

    pub(crate) fn stats_at(&self, time: f64) -> Stats {
        self.report_at(time).1
    }

    pub(crate) fn blamed_at(&self, time: f64) -> Vec<LabelKind> {
        self.report_at(time).2.iter().map(|blame| blame.label.kind).collect()
    }

    /// The ticks at which some label was blamed.
    pub(crate) fn blames(&self) -> usize {
        self.reports.iter().filter(|report| !report.2.is_empty()).count()
    }

    /// How long each chosen request waited for a worker.
    fn waits(&self, chosen: impl Fn(&Request) -> bool) -> Vec<f64> {
        let pairs = self.requests.iter().zip(&self.starts).filter(|(request, _)| chosen(request));
        let waits: Vec<_> = pairs.map(|(request, start)| start - request.arrival).collect();
        assert!(!waits.is_empty(), "no request was chosen");
        waits
    }

    pub(crate) fn longest_wait(&self, chosen: impl Fn(&Request) -> bool) -> f64 {
        self.waits(chosen).into_iter().fold(0.0, f64::max)
    }

    /// The percentage of the chosen requests that got a worker within a second.
    pub(crate) fn started(&self, chosen: impl Fn(&Request) -> bool) -> f64 {
        let waits = self.waits(chosen);
        100.0 * waits.iter().filter(|&&wait| wait <= 1.0).count() as f64 / waits.len() as f64
    }

    pub(crate) fn bystanders_started(&self) -> f64 {
        self.started(|it| it.is_bystander && (self.onset..self.cured).contains(&it.arrival))
    }

    pub(crate) fn unserved(&self) -> usize {
        self.fates.iter().filter(|fate| !matches!(fate, Fate::Answered(_))).count()
    }

    /// How long each chosen request took to be answered, shortest first. Failures take for ever.
    fn latencies(&self, chosen: impl Fn(&Request) -> bool) -> Vec<f64> {
        let mut latencies = Vec::new();
        for (request, fate) in self.requests.iter().zip(&self.fates) {
            match fate {
                _ if !chosen(request) => {}
                Fate::Answered(time) => latencies.push(time - request.arrival),
                _ => latencies.push(f64::INFINITY),
            }
        }
        assert!(!latencies.is_empty(), "no request was chosen");
        latencies.sort_by(f64::total_cmp);
        latencies
    }

    /// The percentage of the chosen requests that were answered within a second.
    pub(crate) fn prompt(&self, chosen: impl Fn(&Request) -> bool) -> f64 {
        let latencies = self.latencies(chosen);
        100.0 * latencies.partition_point(|&latency| latency <= 1.0) as f64 / latencies.len() as f64
    }

    pub(crate) fn prompt_bystanders(&self) -> f64 {
        self.prompt(|request| request.is_bystander && request.arrival >= self.onset)
    }

    pub(crate) fn p99(&self, since: f64) -> f64 {
        let latencies = self.latencies(|request| request.arrival >= since);
        latencies[latencies.len() * 99 / 100]
    }

    pub(crate) fn refusals(&self) -> usize {
        self.fates.iter().filter(|fate| matches!(fate, Fate::Refused(_))).count()
    }

    /// The longest that a request which came after `since` waited for its refusal.
    pub(crate) fn slowest_refusal(&self, since: f64) -> f64 {
        let mut slowest = 0.0_f64;
        for (request, fate) in self.requests.iter().zip(&self.fates) {
            if let (Fate::Refused(time), true) = (fate, request.arrival > since) {
                slowest = slowest.max(time - request.arrival);
            }
        }
        slowest
    }

    pub(crate) fn answers_until(&self, end: f64) -> usize {
        let counts =
            |fate: &&Fate| matches!(fate, Fate::Answered(time) if (self.onset..end).contains(time));
        self.fates.iter().filter(counts).count()
    }

    pub(crate) fn changes(&self, change: FenceChange) -> Vec<(f64, &str)> {
        let chosen = self.fences.iter().filter(|(_, _, event)| event.change == change);
        chosen.map(|(time, route, _)| (*time, route.as_str())).collect()
    }
}

/// Prints the worst figure of each case, and then fails if any is below the target.
#[track_caller]
pub(crate) fn assert_at_least(target: f64, unit: &str, figures: Vec<(String, Vec<f64>)>) {
    let mut missed = Vec::new();
    for (name, by_seed) in figures {
        let worst = by_seed.iter().copied().fold(f64::INFINITY, f64::min);
        let mean = by_seed.iter().sum::<f64>() / by_seed.len() as f64;
        println!("{name:58} worst {worst:5.1}, mean {mean:5.1} {unit}");
        if worst < target {
            missed.push(name);
        }
    }
    assert!(missed.is_empty(), "below {target} {unit}: {missed:?}");
}

/// Rows of figures, each of which is the mean over the seeds, with the worst in brackets.
#[derive(Default)]
pub(crate) struct Table {
    text: String,
    has_miss: bool,
}

impl Table {
    pub(crate) fn row(&mut self, name: String) {
        self.text += &format!("\n{name:56}");
    }

    pub(crate) fn cell(&mut self, floor: f64, by_seed: impl Iterator<Item = f64>) {
        let by_seed: Vec<_> = by_seed.collect();
        let worst = by_seed.iter().copied().fold(f64::INFINITY, f64::min);
        let mean = by_seed.iter().sum::<f64>() / by_seed.len() as f64;
        self.has_miss |= mean < floor;
        self.text += &format!(" {mean:5.1} ({worst:5.1}){}", if mean < floor { '!' } else { ' ' });
    }

    #[track_caller]
    pub(crate) fn assert_floors(self) {
        println!("{}", self.text);
        assert!(!self.has_miss, "the figures marked with ! are below their floors");
    }
}
