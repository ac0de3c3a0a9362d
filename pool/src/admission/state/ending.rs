//! A request's end, and what it teaches. All times are in seconds.

use std::task::Waker;

use super::State;
use crate::admission::Ending;
use crate::admission::capacity::Answer;
use crate::admission::record::{NEVER, Standing};
use crate::admission::request::{RequestId, Risk, Stage};
use crate::admission::settings::Places;
use crate::admission::usage::{Rates, SLOW};

/// A request that ends late is kept as evidence if it took this long, so that `slow_dependency` and
/// workers that are killed do not start from nothing each time.
const EVIDENCE_TIME: f64 = 1.0;
const MOST_ENDED_LATE: usize = 64;

/// In an overload a route's mean may have been learned under that load. Its usual time is then
/// taken to be at most this many times its shortest, which a cold `bound_by_processor` needs.
const MEAN_OVER_SHORTEST: f64 = 1.5;

impl State {
    /// With no `ending`, nothing is learned. Returns a waker for the caller to drop.
    pub(in crate::admission) fn end(
        &mut self,
        id: RequestId,
        ending: Option<Ending>,
    ) -> Option<Waker> {
        let request = &mut self.requests[id];
        let waker = request.waker.take();
        if request.stage != Stage::Running {
            self.streams.remove(request.start);
            self.reconsider_lines_of(id);
            self.discard(id);
            return waker;
        }
        let ending = ending.filter(|_| self.settings.auto_fence && !request.labels.is_empty());
        if ending == Some(Ending::Answered) {
            self.accept_long_answer(id);
            self.open_windows(id);
        }
        let request = &self.requests[id];
        let is_late = self.now > request.late_at && self.now - request.started_at > EVIDENCE_TIME;
        let (risk, is_singled_out) = (request.risk, request.is_singled_out);
        let ending = ending.map(|ending| match ending {
            Ending::NotFound => self.meaning_of_not_found(id),
            Ending::Cancelled => {
                let usual = self.labels[self.requests[id].labels[0]].timing.usual();
                if usual.is_some() { Ending::Expired } else { Ending::ClientLeft }
            }
            ending => ending,
        });
        self.free_place(id, ending);
        match ending {
            Some(Ending::Expired) if risk != Risk::Answering => self.keep_abandoned(id),
            // It was caught in a pause of the whole application.
            Some(Ending::Answered) if !is_singled_out => self.forget_request(id),
            Some(_) if is_late => self.keep_ended_late(id),
            _ => self.forget_request(id),
        }
        waker
    }

    /// A route that has never given another answer is dropped, so that a scan of made-up paths is
    /// not listed.
    fn meaning_of_not_found(&mut self, id: RequestId) -> Ending {
        let route = &mut self.labels[self.requests[id].labels[0]];
        route.is_forgotten = route.timing.usual().is_none();
        if route.is_forgotten { Ending::Failed } else { Ending::Answered }
    }

    pub(super) fn forget_request(&mut self, id: RequestId) {
        self.set_risk(id, Risk::None);
        self.discard(id);
    }

    /// One that is not late yet stays in its counts until it would be, since it may hang too.
    fn keep_abandoned(&mut self, id: RequestId) {
        let was_late = self.requests[id].risk == Risk::Late;
        self.exposure.late -= usize::from(was_late);
        self.exposure.abandoned += usize::from(was_late);
        self.requests[id].stage = Stage::Abandoned;
        self.abandoned.push_back(id);
        self.limit_abandoned(self.capacity.limit());
    }

    /// Forgets the oldest abandoned requests, since at most `most` can hold a worker.
    pub(in crate::admission) fn limit_abandoned(&mut self, most: usize) {
        while self.abandoned.len() > most
            && let Some(id) = self.abandoned.pop_front()
        {
            if self.requests[id].risk == Risk::Late {
                self.keep_ended_late(id);
            } else {
                self.forget_request(id);
            }
        }
    }

    fn keep_ended_late(&mut self, id: RequestId) {
        self.set_risk(id, Risk::None);
        self.requests[id].stage = Stage::Ended;
        self.ended_late.push_back(id);
        if self.ended_late.len() > MOST_ENDED_LATE
            && let Some(oldest) = self.ended_late.pop_front()
        {
            self.discard(oldest);
        }
    }

    pub(super) fn free_place(&mut self, id: RequestId, ending: Option<Ending>) {
        self.running -= 1;
        let request = &mut self.requests[id];
        let Ok(overtaken) = self.in_order.binary_search_by_key(&request.start, |it| it.number)
        else {
            return;
        };
        self.in_order.remove(overtaken);
        request.ended_at = self.now;
        let time = self.now - request.started_at;
        let is_answered = ending == Some(Ending::Answered);
        // A prompt failure holds no place for long, so it is no reason for blame.
        let is_timely = matches!(ending, Some(Ending::Answered | Ending::Failed))
            && (self.now <= request.late_at || time < SLOW);
        let rates = Rates::of_request(time, is_timely);
        for &label in request.labels.iter() {
            let record = &mut self.labels[label];
            record.running -= 1;
            if ending.is_some() {
                record.usage.add(rates, self.now);
            }
            if is_answered {
                record.answered_at = self.now;
            }
        }
        self.usage.add(rates, self.now);
        if is_timely {
            self.set_risk(id, Risk::None);
            self.note_timely(id);
        }
        if is_answered {
            self.streams.note_answer(self.requests[id].start, overtaken + 1);
            self.note_workers(id, time, overtaken);
            self.learn(id, time, is_timely.then_some(overtaken));
        }
        self.reconsider_lines_of(id);
    }

    /// Clears the labels of a request that has shown in time that it does not hang.
    pub(super) fn note_timely(&mut self, id: RequestId) {
        let request = &self.requests[id];
        let (timing, time) = (self.labels[request.timed_by].timing, self.now - request.started_at);
        let (until, is_slow) = (self.now + timing.late_limit(), time >= SLOW);
        for (position, &label) in request.labels.iter().enumerate() {
            let record = &mut self.labels[label];
            if request.at_limit & (1 << position) != 0 {
                let running = record.running + 1;
                let window = if self.now <= record.window.1 { record.window.0 } else { 0 };
                record.window = (
                    window.max(if is_slow { 2 * running } else { running + running.div_ceil(2) }),
                    until,
                );
            }
            // After the cure of a hang that was taken for slowness, nothing is left to run.
            if timing.is_slow() && !is_slow && record.running + record.waiting == 0 {
                (record.window.0, record.unlimited_until) = (0, NEVER);
            }
            record.prove(request.start, request.marks[position]);
            record.silent_since = self.now;
            if record.standing != Standing::Clear {
                self.review.hasten(self.now);
            }
        }
        self.answers.any_at = self.now;
        self.answers.timely_at = self.now;
        if !is_slow {
            self.answers.quick_at = self.now;
        }
        self.answers.timely_started_at = self.answers.timely_started_at.max(request.started_at);
    }

    /// What an answer shows of the workers that slow requests leave.
    fn note_workers(&mut self, id: RequestId, time: f64, overtaken: usize) {
        if self.capacity.is_exact() || self.exposure.slow == 0 {
            return;
        }
        let request = &self.requests[id];
        let timing = &self.labels[request.timed_by].timing;
        let overtaken = overtaken.min(self.started_before(request.started_at));
        self.slow_limit.note_overtaking(overtaken);
        if timing.is_slow() {
            self.slow_limit.note_slow_answer(self.now);
        } else if request.is_predictable
            && self.answers.timely_started_at < request.started_at
            && time >= SLOW
        {
            let worked_since = self.now - timing.late_limit();
            self.slow_limit.note_wait(overtaken + 1, self.capacity.sure(), time, worked_since);
        }
    }

    /// Whether only the load on the processor would explain it, if the request was slowed.
    fn may_show_load(&self, id: RequestId) -> bool {
        let request = &self.requests[id];
        let timing = &self.labels[request.timed_by].timing;
        // With no number, quick requests may wait for a worker during a burst of slow ones.
        let is_crowded_out = matches!(self.capacity.places, Places::Unknown(_))
            && !timing.is_slow()
            && 4 * self.exposure.slow >= self.capacity.sure();
        let has_other_reason = is_crowded_out || timing.has_long_answers();
        !self.capacity.is_exact()
            && request.started_at > self.review.stalled_at
            && (!has_other_reason || self.congestion.limit().is_some())
    }

    /// `overtaken` is given for an answer that came in time.
    fn learn(&mut self, id: RequestId, time: f64, overtaken: Option<usize>) {
        let request = &self.requests[id];
        let (timed, start, concurrency) = (request.timed_by, request.start, request.concurrency);
        let timing = self.labels[timed].timing;
        self.answers.any_at = self.now;
        self.labels[request.labels[0]].note_output(time, self.now);
        if let Some(usual) = timing.usual().filter(|_| self.may_show_load(id)) {
            let is_loaded = self.queue.is_overloaded() || self.congestion.limit().is_some();
            let most = if is_loaded { MEAN_OVER_SHORTEST * timing.shortest() } else { usual };
            if self.congestion.note_answer(time, usual.min(most)) {
                self.labels[timed].slowed_at = self.now;
            }
        }
        let cause = request.cause.filter(|_| overtaken.is_none());
        let case = cause.and_then(|cause| self.cases.iter_mut().find(|case| case.label == cause));
        let is_lasting = case.is_none_or(|it| it.note_late_answer(request.started_at, self.now));
        let may_learn = match cause {
            _ if self.labels[timed].is_mixed => time < SLOW,
            _ if timing.is_known() && self.congestion.limit().is_some() => false,
            Some(cause) if cause != timed && request.is_predictable => false,
            Some(_) if timing.is_known() => is_lasting,
            _ => true,
        };
        if may_learn {
            let may_have_queued = !self.capacity.is_within_proof(concurrency);
            // One hang or pause must not teach that it is usual. A new route may be slow, though.
            let is_credible =
                !timing.is_known() && (request.is_singled_out || timing.usual().is_none());
            let time = if is_credible { time } else { time.min(2.0 * timing.late_limit()) };
            self.labels[timed].timing.learn(time, may_have_queued, self.now);
        } else {
            self.labels[timed].timing.learn_shortest(time);
        }
        if let Some(overtaken) = overtaken {
            let sure_time = if request.is_predictable { timing.sure_time().min(time) } else { 0.0 };
            let overtaken = overtaken.min(self.started_before(request.started_at));
            let concurrency =
                if sure_time > 0.0 { concurrency } else { request.concurrency_in_order };
            let answer = Answer {
                start,
                concurrency,
                overtaken,
                sure_time,
                time,
                calm_time: timing.calm_time(),
            };
            self.capacity.note_answer(&answer, self.now);
            // The workers that this answer has shown to be free are not held by abandoned requests.
            self.limit_abandoned(self.capacity.trusted(self.now).saturating_sub(overtaken + 1));
        }
    }
}
