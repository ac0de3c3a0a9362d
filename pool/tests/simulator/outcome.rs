//! What became of each request in a run, and the figures drawn from that.

use cofferdam_pool::admission::{FenceChange, FenceEvent};

use crate::traffic::{ONSET, Request};

#[derive(Clone, Copy)]
pub(crate) enum RequestOutcome {
    Answered(f64),
    Refused(f64),
    Unanswered,
}

pub(crate) struct Outcome {
    pub(crate) requests: Vec<Request>,
    pub(crate) fates: Vec<RequestOutcome>,
    /// Each change of a fence, with its time and the route's template.
    pub(crate) fences: Vec<(f64, String, FenceEvent)>,
    /// The requests that were let in and then hung.
    pub(crate) hung: usize,
}

impl Outcome {
    pub(crate) fn new(requests: Vec<Request>) -> Self {
        Self {
            fates: vec![RequestOutcome::Unanswered; requests.len()],
            requests,
            fences: Vec::new(),
            hung: 0,
        }
    }

    /// How long each chosen request took to be answered, shortest first. Failures take for ever.
    fn latencies(&self, chosen: impl Fn(&Request) -> bool) -> Vec<f64> {
        let mut latencies = Vec::new();
        for (request, fate) in self.requests.iter().zip(&self.fates) {
            match fate {
                _ if !chosen(request) => {}
                RequestOutcome::Answered(time) => latencies.push(time - request.arrival),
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
        self.prompt(|request| request.is_bystander && request.arrival >= ONSET)
    }

    pub(crate) fn p99(&self, since: f64) -> f64 {
        let latencies = self.latencies(|request| request.arrival >= since);
        latencies[latencies.len() * 99 / 100]
    }

    pub(crate) fn refusals(&self) -> usize {
        self.fates.iter().filter(|fate| matches!(fate, RequestOutcome::Refused(_))).count()
    }

    /// The longest that a request which came after `since` waited for its refusal.
    pub(crate) fn slowest_refusal(&self, since: f64) -> f64 {
        let mut slowest = 0.0_f64;
        for (request, fate) in self.requests.iter().zip(&self.fates) {
            if let (RequestOutcome::Refused(time), true) = (fate, request.arrival > since) {
                slowest = slowest.max(time - request.arrival);
            }
        }
        slowest
    }

    pub(crate) fn answers_until(&self, end: f64) -> usize {
        let counts = |fate: &&RequestOutcome| matches!(fate, RequestOutcome::Answered(time) if (ONSET..end).contains(time));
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
