//! Everything that changes under admission's one lock: here, a request's arrival.

mod ending;
mod evidence;
mod inherited;
mod long_answers;
mod reports;
mod review;
mod running;
mod serving;
mod waiting;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

pub(super) use waiting::Turn;

use super::blame::Findings;
use super::capacity::Capacity;
use super::congestion::Congestion;
use super::fence::Case;
use super::queue::{LineId, WaitQueue, Wakers};
use super::record::{Arrival, NEVER, Standing};
use super::request::{LabelIds, Request, RequestId, Requests};
use super::rule::{Exposure, Permit, Rule};
use super::slow_limit::SlowLimit;
use super::streams::Streams;
use super::table::LabelTable;
use super::usage::Usage;
use super::{Label, LabelKind, Labels, Refusal, Settings};

pub(super) struct State {
    settings: Settings,
    closed: bool,
    /// The first time that it was told.
    epoch: Option<Instant>,
    /// The latest time that it was told, in seconds from the epoch. It never goes back, although
    /// threads may take the lock in another order than they read the clock.
    now: f64,
    requests: Requests,
    running: usize,
    queue: WaitQueue,
    wakers: Wakers,
    latest_arrival: Arrival,
    latest_start: u64,
    streams: Streams,

    // The rest is used only with fences.
    labels: LabelTable,
    /// The running requests, oldest first.
    in_order: VecDeque<Start>,
    /// The abandoned requests, and those that ended late, in the order in which they ended.
    abandoned: VecDeque<RequestId>,
    ended_late: VecDeque<RequestId>,
    exposure: Exposure,
    usage: Usage,
    capacity: Capacity,
    congestion: Congestion,
    slow_limit: SlowLimit,
    findings: Findings,
    cases: Vec<Case>,
    answers: LatestAnswers,
    review: review::Review,
}

/// A copy of what is searched for in running requests, so that a search reads no others.
struct Start {
    id: RequestId,
    number: u64,
    at: f64,
}

/// When the application last showed that it works.
struct LatestAnswers {
    any_at: f64,
    timely_at: f64,
    quick_at: f64,
    /// When the latest request to be answered in time had started.
    timely_started_at: f64,
}

impl State {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            closed: false,
            epoch: None,
            now: 0.0,
            requests: Requests::default(),
            running: 0,
            queue: WaitQueue::default(),
            wakers: Wakers::default(),
            latest_arrival: Arrival { number: 0, at: NEVER },
            latest_start: 0,
            streams: Streams::new(),
            labels: LabelTable::default(),
            in_order: VecDeque::new(),
            abandoned: VecDeque::new(),
            ended_late: VecDeque::new(),
            exposure: Exposure::default(),
            usage: Usage::default(),
            capacity: Capacity::new(settings.places),
            congestion: Congestion::new(),
            slow_limit: SlowLimit::new(),
            findings: Findings::default(),
            cases: Vec::new(),
            answers: LatestAnswers {
                any_at: NEVER,
                timely_at: NEVER,
                quick_at: NEVER,
                timely_started_at: NEVER,
            },
            review: review::Review::new(),
        }
    }

    pub(super) fn set_time(&mut self, now: Instant) {
        let epoch = *self.epoch.get_or_insert(now);
        self.now = self.now.max(now.saturating_duration_since(epoch).as_secs_f64());
        if self.settings.auto_fence && self.now >= self.review.due_at {
            self.review();
        }
    }

    pub(super) fn configure(&mut self, settings: Settings) {
        let before = std::mem::replace(&mut self.settings, settings);
        self.capacity.places = settings.places;
        if before.enforces() && !settings.enforces() {
            self.merge_lines();
        }
        self.queue.review();
    }

    /// The most requests that may run at once.
    fn limit(&self) -> usize {
        if !self.settings.enforces() {
            return self.settings.places.most();
        }
        self.capacity.limit_beside(self.exposure.late)
    }

    /// The same for the requests that slow each other.
    fn congestion_limit(&self) -> usize {
        let limit = self.congestion.limit().filter(|_| self.settings.enforces());
        limit.map_or(usize::MAX, |limit| limit + self.review.hung)
    }

    fn lowest_limit(&self) -> usize {
        self.limit().min(self.congestion_limit())
    }

    /// Makes the record of a request, which must then be started, queued or discarded.
    pub(super) fn arrive(&mut self, labels: &Labels) -> RequestId {
        let id = self.add_request(labels);
        for &label in self.requests[id].labels.iter() {
            self.labels[label].arrive(self.latest_arrival, self.now);
        }
        self.latest_arrival = Arrival { number: self.latest_arrival.number + 1, at: self.now };
        id
    }

    fn add_request(&mut self, labels: &Labels) -> RequestId {
        let on_own_route = self.on_own_route(labels);
        let labels = on_own_route.as_ref().unwrap_or(labels);
        let (mut ids, mut account, now) = (LabelIds::default(), None, self.now);
        if self.settings.auto_fence {
            for label in labels.iter() {
                let id = self.labels.refer_to(label, now);
                ids.push(id);
                account = account.or((label.kind == LabelKind::Client).then_some(id));
            }
            self.labels[ids[0]].is_mixed = labels.own_route.is_some();
            if account.is_some_and(|client| self.labels[client].is_newcomer(now)) {
                let newcomers = self.labels.refer_to(Label::NEWCOMERS, now);
                ids.push(newcomers);
                ids.push(self.labels.refer_to(Label::newcomers_on(labels.route()), now));
                account = Some(newcomers);
            }
        }
        self.requests.add(Request {
            labels: ids,
            own_route: labels.own_route.filter(|_| self.settings.auto_fence),
            timed_by: self.label_to_time_by(&ids),
            account,
            is_important: labels.is_important,
            is_exempt: labels.is_exempt,
            arrival: self.latest_arrival.number,
            arrived_at: now,
            ..Request::default()
        })
    }

    pub(super) fn discard(&mut self, id: RequestId) {
        for &label in self.requests[id].labels.iter() {
            self.labels[label].references -= 1;
        }
        self.requests.remove(id);
    }

    /// Names a request's route, and those of its labels that a report may come to show.
    pub(super) fn name_labels(&mut self, id: RequestId, name: &mut dyn FnMut(Label) -> Arc<str>) {
        for (position, &label) in self.requests[id].labels.iter().enumerate() {
            let record = &mut self.labels[label];
            let draws_attention = record.standing != Standing::Clear
                || record.held_at == self.now
                || record.label.kind == LabelKind::Client && record.waiting > 1;
            let is_ours = record.label.kind == LabelKind::Newcomers;
            if record.name.is_none() && !is_ours && (position == 0 || draws_attention) {
                record.name = Some(name(record.label));
            }
        }
    }

    /// What the rule says of a request, whether or not a place is free.
    fn judge(&mut self, id: RequestId) -> Result<Permit, LineId> {
        let request = &self.requests[id];
        let (Some(&route), true) = (request.labels.first(), self.settings.auto_fence) else {
            return Ok(Permit::SAFE);
        };
        let rule = Rule {
            labels: &self.labels,
            findings: &self.findings,
            capacity: &self.capacity,
            slow_limit: &self.slow_limit,
            exposure: self.exposure_with_streams(),
            total: self.usage.at(self.now),
            scale: self.review.scale,
            latest_arrival: self.latest_arrival,
            timely_answer_at: self.answers.timely_at,
            quick_answer_at: self.answers.quick_at,
            running: self.running,
            is_congested: self.running >= self.congestion_limit(),
            now: self.now,
        };
        let verdict =
            if self.labels[route].opens_streams && self.streams.is_full() && !request.is_exempt {
                Err(LineId::Held(route))
            } else {
                rule.judge(request)
            };
        if let Err(LineId::Held(holder)) = verdict {
            // A blamed label counts as held back, whichever label the rule came to first.
            for &label in request.labels.iter() {
                let record = &mut self.labels[label];
                if label == holder || record.standing != Standing::Clear {
                    record.held_at = self.now;
                }
            }
        }
        if self.settings.observe { verdict.or(Ok(Permit::SAFE)) } else { verdict }
    }

    /// What is proved leaves the streams out, but a given number includes them.
    fn exposure_with_streams(&self) -> Exposure {
        let is_counted =
            self.streams.take_places() && self.capacity.trusted(self.now) > self.capacity.sure();
        let streams = if is_counted { self.streams.len() } else { 0 };
        Exposure { slow: self.exposure.slow + streams, ..self.exposure }
    }

    /// Permits a new request, or names its line. While a place is free, every waiter is held back,
    /// so the request overtakes only those that could not use the place.
    fn permit(&mut self, id: RequestId) -> Result<Permit, LineId> {
        let permit = self.judge(id)?;
        if self.closed || self.running >= self.limit() { Err(LineId::Ready) } else { Ok(permit) }
    }

    pub(super) fn try_start(&mut self, id: RequestId) -> Result<(), LineId> {
        self.serve_lines();
        self.permit(id).map(|permit| self.start(id, permit))
    }

    pub(super) fn check(&mut self, labels: &Labels) -> Result<(), Refusal> {
        self.serve_lines();
        let id = self.add_request(labels);
        let result = self.permit(id).map(drop).or_else(|line| self.may_wait(id, line).map(drop));
        self.discard(id);
        result
    }

    pub(super) fn occupy(&mut self, labels: &Labels) -> RequestId {
        let id = self.arrive(&labels.exempt(true));
        let permit = self.judge(id).unwrap_or(Permit::SAFE);
        self.start(id, permit);
        id
    }
}
