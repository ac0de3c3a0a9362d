//! What the caller is told, and what it can tell of routes. None of this runs for each request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::State;
use super::review::STALLED_AFTER;
use crate::admission::fence::Case;
use crate::admission::record::{Record, Standing};
use crate::admission::timing::Timing;
use crate::admission::usage::{Rates, SLOW};
use crate::admission::{
    Blame, ClientStats, Condition, FenceChange, FenceEvent, Label, LabelKind, Labels, RouteStats,
    Stats,
};

/// A route is listed for this many seconds after its last request.
const IDLE_LIFE: f64 = 3600.0;
const MOST_CLIENTS: usize = 100;

impl State {
    pub(in crate::admission) fn stats(&self) -> Stats {
        Stats {
            places: self.lowest_limit(),
            running: self.running,
            queued: self.queue.len(),
            fenced: self.cases.iter().filter(|case| self.labels[case.label].is_fenced).count(),
            late: self.exposure.late,
            abandoned: self.exposure.abandoned,
            streams: self.streams.len(),
            streams_take_places: self.streams.take_places(),
            found_places: self.capacity.found(),
            condition: self.condition(),
        }
    }

    fn condition(&self) -> Condition {
        let is_stalled = self.review.stall >= STALLED_AFTER && self.exposure.late > 1;
        // Requests that are held back may be all that there is, and they are expected to be late.
        let explained =
            self.proven_cases().map(|case| self.labels[case.label].late as usize).sum::<usize>();
        let others_are_late = self.exposure.late > explained + 1 && !self.settings.observe;
        if !self.settings.auto_fence {
            Condition::Healthy
        } else if self.proven_cases().next().is_some() && !(is_stalled && others_are_late) {
            Condition::Blamed
        } else if is_stalled {
            Condition::Stalled
        } else if self.queue.is_overloaded() {
            Condition::Overloaded
        } else {
            Condition::Healthy
        }
    }

    /// The cases in which the fault is known to be the label's.
    fn proven_cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| {
            let record = &self.labels[case.label];
            let is_unusual = case.is_unusual(record, &self.labels[case.route], self.now);
            let is_current = record.late > 0 || record.waiting > 0;
            let is_blamed = record.standing != Standing::Clear && case.singled_out_at.is_some();
            self.settings.auto_fence && (record.is_fenced || is_blamed && is_current && is_unusual)
        })
    }

    pub(in crate::admission) fn blamed(&self) -> Vec<Blame> {
        let blame = |case: &Case| {
            let (record, route) = (&self.labels[case.label], &self.labels[case.route]);
            Blame {
                label: record.label,
                name: record.name.clone(),
                route: route.label.number,
                since: self.instant(case.since),
                late: record.late as usize,
                running: record.running as usize,
                fenced: record.is_fenced,
                refused: record.refused - case.refused_before,
                usual_time: usual_time(route),
            }
        };
        self.proven_cases().map(blame).collect()
    }

    pub(in crate::admission) fn blamed_among(&self, labels: &Labels) -> Option<Label> {
        let labels = self.on_own_route(labels).unwrap_or(*labels);
        let is_newcomer = labels.client().is_some_and(|client| {
            let known = self.labels.find(Label::new(LabelKind::Client, client));
            known.is_none_or(|id| self.labels[id].is_newcomer(self.now))
        });
        let as_newcomer = [Label::NEWCOMERS, Label::newcomers_on(labels.route())];
        let mut blamed = self.proven_cases().map(|case| self.labels[case.label].label);
        blamed.find(|&label| labels.contains(label) || is_newcomer && as_newcomer.contains(&label))
    }

    pub(super) fn event(&self, case: &Case, change: FenceChange) -> FenceEvent {
        let (record, route) = (&self.labels[case.label], &self.labels[case.route]);
        FenceEvent {
            change,
            label: record.label,
            name: record.name.clone(),
            route: route.label.number,
            since: self.instant(case.since),
            running: record.running as usize,
            usual_time: usual_time(route),
            refused: record.refused - case.refused_before_fence,
        }
    }

    fn instant(&self, seconds: f64) -> Instant {
        self.epoch.expect("a request has told the time") + Duration::from_secs_f64(seconds)
    }

    pub(in crate::admission) fn name_of(&self, label: Label) -> Option<Arc<str>> {
        self.labels[self.labels.find(label)?].name.clone()
    }

    fn listed(&self, kind: LabelKind) -> impl Iterator<Item = &Record> {
        self.labels.records().filter(move |record| {
            let is_idle = record.is_forgotten || self.now - record.last_arrival.at > IDLE_LIFE;
            let is_in_use = record.running + record.waiting > 0 || record.is_fenced;
            record.label.kind == kind && (is_in_use || !is_idle)
        })
    }

    pub(in crate::admission) fn route_stats(&self) -> Vec<RouteStats> {
        let mut streams = HashMap::<_, usize>::default();
        for route in self.streams.requests().filter_map(|id| self.requests[id].labels.first()) {
            *streams.entry(self.labels[*route].label).or_default() += 1;
        }
        let stats = |record: &Record| RouteStats {
            streams: streams.get(&record.label).copied().unwrap_or(0),
            route: record.label.number,
            name: record.name.clone(),
            running: record.running as usize,
            late: record.late as usize,
            queued: record.waiting as usize,
            usual_places: record.usage.at(self.now).timely * self.review.scale,
            usual_time: usual_time(record),
            fenced: record.is_fenced,
            refused: record.refused,
        };
        self.listed(LabelKind::Route).map(stats).collect()
    }

    pub(in crate::admission) fn client_stats(&self) -> Vec<ClientStats> {
        let stats = |record: &Record| ClientStats {
            client: record.label.number,
            name: record.name.clone(),
            running: record.running as usize,
            queued: record.waiting as usize,
            usual_places: record.usage.at(self.now).busy * self.review.scale,
            refused: record.refused,
        };
        let load = |it: &ClientStats| it.usual_places + (it.running + it.queued) as f64;
        let heaviest_first = |a: &ClientStats, b: &ClientStats| load(b).total_cmp(&load(a));
        let mut clients: Vec<_> = self.listed(LabelKind::Client).map(stats).collect();
        if clients.len() > MOST_CLIENTS {
            clients.select_nth_unstable_by(MOST_CLIENTS, heaviest_first);
            clients.truncate(MOST_CLIENTS);
        }
        clients.sort_by(heaviest_first);
        clients
    }

    pub(in crate::admission) fn restore(&mut self, route: u64, usual_places: f64, usual_time: f64) {
        let id = self.labels.refer_to(Label::new(LabelKind::Route, route), self.now);
        let record = &mut self.labels[id];
        let rates = Rates::of_request(usual_time, true);
        let rates = rates.times(usual_places.max(0.0) / rates.busy.max(f64::EPSILON));
        record.references -= 1;
        record.timing = Timing::restored(usual_time);
        record.usage.add(rates, self.now);
        if record.timing.is_slow() {
            // Earning its places anew would take several rounds of its answers.
            record.window = ((2.0 * usual_places) as u32, self.now + record.timing.late_limit());
        }
        self.usage.add(rates, self.now);
        self.review.skip_youth();
        if usual_time < SLOW {
            self.answers.quick_at = self.now;
        }
    }

    pub(in crate::admission) fn forget(&mut self, route: u64) {
        if let Some(id) = self.labels.find(Label::new(LabelKind::Route, route)) {
            let record = &mut self.labels[id];
            (record.is_forgotten, record.timing) = (true, Timing::default());
        }
    }
}

fn usual_time(route: &Record) -> Option<Duration> {
    route.timing.usual().map(|seconds| Duration::from_secs_f64(seconds.max(0.0)))
}
