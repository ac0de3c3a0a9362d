//! What became of one schedule of requests behind one proxy, and the figures drawn from it.

use std::ops::Range;
use std::time::Duration;

use super::schedule::Schedule;
use super::workload::Phases;
use super::{Application, Workload};
use crate::bench::load::{Answered, Arrival};
use crate::bench::peers::Peer;
use crate::bench::stats::Samples;

/// A later answer counts as a failure during an incident.
pub(super) const PROMPT: Duration = Duration::from_secs(1);

pub(super) struct Trial {
    pub(super) workload: Workload,
    pub(super) application: Application,
    pub(super) proxy: Peer,
    pub(super) phases: Phases,
    pub(super) schedule: Schedule,
    pub(super) answered: Answered,
    /// What the proxy said it had fenced, once for each time.
    pub(super) fenced: Vec<String>,
}

struct Request {
    at: f64,
    sick: bool,
    latency: Option<Duration>,
}

impl Request {
    fn is_prompt(&self) -> bool {
        self.latency.is_some_and(|latency| latency <= PROMPT)
    }
}

impl Trial {
    /// The percentage of the innocent requests, due in these `seconds`, that were served.
    fn served_in(&self, seconds: Range<f64>) -> f64 {
        if self.workload == Workload::Overload {
            // Not all can be served, so this is the share of what the application can do.
            let most = self.schedule.capacity * (seconds.end - seconds.start);
            return 100.0 * self.answers_in(seconds, Request::is_prompt) / most;
        }
        let innocent = || self.requests().filter(|it| !it.sick && seconds.contains(&it.at));
        100.0 * innocent().filter(|it| self.is_served(it)).count() as f64
            / innocent().count() as f64
    }

    /// Nobody can be prompt while no worker runs.
    fn is_served(&self, request: &Request) -> bool {
        request.is_prompt() || (self.workload == Workload::Reload && request.latency.is_some())
    }

    /// How many of the `wanted` answers came in these `seconds`.
    fn answers_in(&self, seconds: Range<f64>, wanted: fn(&Request) -> bool) -> f64 {
        let times =
            self.requests().filter(wanted).filter_map(|it| Some(it.at + it.latency?.as_secs_f64()));
        times.filter(|time| seconds.contains(time)).count() as f64
    }

    pub(super) fn served_by_second(&self) -> impl Iterator<Item = f64> {
        let seconds = (0..self.phases.end as u32).map(f64::from);
        seconds.map(|second| self.served_in(second..second + 1.0))
    }

    /// The percentage that was served, from the start of the trouble to its end.
    pub(super) fn served(&self) -> f64 {
        self.served_in(self.phases.onset..self.phases.relief)
    }

    /// A line for each innocent request that was not served.
    pub(super) fn losses(&self) -> impl Iterator<Item = String> {
        let all = self.requests().zip(&self.schedule.arrivals);
        all.filter(|(it, _)| !it.sick && !self.is_served(it)).map(|(request, arrival)| {
            let Arrival { client, method, target, json, .. } = arrival;
            let end = request.latency.map_or("failed".into(), |it| format!("took {it:.1?}"));
            format!("At {:.2} s, {end}: {client} {method} {target} {json}\n", request.at)
        })
    }

    /// Seconds from the end of the trouble to the culprit's last request that was not prompt.
    /// It is infinite if that is the last request of all.
    pub(super) fn recovery_seconds(&self) -> f64 {
        let later: Vec<_> =
            self.requests().filter(|it| it.sick && it.at >= self.phases.relief).collect();
        match later.iter().rposition(|request| !request.is_prompt()) {
            None => 0.0,
            Some(index) if index + 1 == later.len() => f64::INFINITY,
            Some(index) => later[index].at - self.phases.relief,
        }
    }

    pub(super) fn failures(&self) -> usize {
        self.answered.iter().filter(|latency| latency.is_none()).count()
    }

    /// Of the requests that succeeded.
    pub(super) fn p99_ms(&self) -> f64 {
        let latencies = self.answered.iter().flatten().map(|latency| latency.as_secs_f64() * 1e3);
        Samples::from_iter(latencies).quantile(0.99)
    }

    /// Successful answers a second, by when they came, from the onset to the end.
    pub(super) fn throughput(&self) -> f64 {
        let Phases { onset, end, .. } = self.phases;
        self.answers_in(onset..end, |_| true) / (end - onset)
    }

    fn requests(&self) -> impl Iterator<Item = Request> {
        let Schedule { arrivals, sick, .. } = &self.schedule;
        arrivals.iter().zip(sick).zip(&self.answered).map(|((arrival, &sick), &latency)| Request {
            at: arrival.at.as_secs_f64(),
            sick,
            latency,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each request is its second, whether it is sick, and its latency in milliseconds.
    fn trial(requests: &[(u64, bool, Option<u64>)]) -> Trial {
        let arrival = |at| Arrival::new(Duration::from_secs(at), "/".into());
        let (arrivals, sick) = requests.iter().map(|&(at, sick, _)| (arrival(at), sick)).unzip();
        Trial {
            workload: Workload::Quiet,
            application: Application::Django,
            proxy: Peer::Cofferdam,
            phases: Phases { onset: 10.0, relief: 20.0, end: 30.0 },
            schedule: Schedule { arrivals, sick, capacity: 0.5 },
            answered: requests.iter().map(|(.., ms)| ms.map(Duration::from_millis)).collect(),
            fenced: Vec::new(),
        }
    }

    #[test]
    fn late_and_failed_requests_of_other_routes_count_against_an_incident() {
        let outside = [(9, false, None), (11, true, None), (20, false, None)];
        let inside = [
            (10, false, Some(1000)),
            (11, false, Some(1001)),
            (12, false, None),
            (19, false, Some(1)),
        ];
        assert_eq!(trial(&[&outside[..], &inside].concat()).served(), 50.0);
    }

    #[test]
    fn a_reload_counts_late_answers_and_an_overload_counts_against_the_capacity() {
        let requests =
            [(10, false, Some(1)), (11, false, Some(8000)), (12, false, None), (13, false, None)];
        let served = |workload| Trial { workload, ..trial(&requests) }.served();
        assert_eq!([Workload::Reload, Workload::Overload].map(served), [50.0, 20.0]);
    }

    #[test]
    fn a_route_has_recovered_after_its_last_failure() {
        let requests =
            [(19, true, None), (21, true, Some(1)), (23, true, Some(2000)), (24, true, Some(1))];
        assert_eq!(trial(&requests).recovery_seconds(), 3.0);
        assert_eq!(trial(&requests[..3]).recovery_seconds(), f64::INFINITY);
        assert_eq!(trial(&requests[..2]).recovery_seconds(), 0.0);
    }
}
