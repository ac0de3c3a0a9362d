//! What became of one schedule of requests behind one proxy, and the figures drawn from it.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::Application;
use super::traffic::{Phases, Schedule, Workload};
use crate::bench::load::Answered;
use crate::bench::peers::Peer;
use crate::bench::stats::Samples;

/// A later answer counts as a failure during an incident.
pub(super) const PROMPT: Duration = Duration::from_secs(1);

pub(super) struct Trial {
    pub(super) workload: Workload,
    pub(super) application: Application,
    pub(super) proxy: Peer,
    pub(super) phases: Phases,
    pub(super) schedule: Rc<Schedule>,
    pub(super) answered: Answered,
    /// The routes that the proxy said it had fenced, once for each time.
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
    /// The percentage of the other routes' requests, due in these `seconds`, that were prompt.
    fn others_served(&self, seconds: Range<f64>) -> f64 {
        let others = || self.requests().filter(|it| !it.sick && seconds.contains(&it.at));
        100.0 * others().filter(Request::is_prompt).count() as f64 / others().count() as f64
    }

    pub(super) fn others_served_by_second(&self) -> impl Iterator<Item = f64> {
        let seconds = (0..self.phases.end as u32).map(f64::from);
        seconds.map(|second| self.others_served(second..second + 1.0))
    }

    pub(super) fn others_served_in_incident(&self) -> f64 {
        self.others_served(self.phases.onset..self.phases.relief)
    }

    /// Seconds from the end of the hang to the hung route's last request that was not prompt.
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
        let times = self.requests().filter_map(|it| Some(it.at + it.latency?.as_secs_f64()));
        times.filter(|time| (onset..end).contains(time)).count() as f64 / (end - onset)
    }

    fn requests(&self) -> impl Iterator<Item = Request> {
        let Schedule { arrivals, sick } = &*self.schedule;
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
    use crate::bench::load::Arrival;

    /// Each request is its second, whether it is sick, and its latency in milliseconds.
    fn trial(requests: &[(u64, bool, Option<u64>)]) -> Trial {
        let arrival =
            |at| Arrival { at: Duration::from_secs(at), method: "GET", target: "/".into() };
        let (arrivals, sick) = requests.iter().map(|&(at, sick, _)| (arrival(at), sick)).unzip();
        Trial {
            workload: Workload::Quiet,
            application: Application::Django,
            proxy: Peer::Cofferdam,
            phases: Phases { onset: 10.0, relief: 20.0, end: 30.0 },
            schedule: Rc::new(Schedule { arrivals, sick }),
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
        assert_eq!(trial(&[&outside[..], &inside].concat()).others_served_in_incident(), 50.0);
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
