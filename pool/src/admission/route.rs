//! One route: what it holds, and whether it is answering. All times are in seconds.

use std::time::Duration;

use super::fence::Fence;
use super::history::History;
use super::{Ending, FenceChange, FenceEvent, RouteStats};

/// This many waiters make a burst, for at most this long. A longer one is a flood.
const BURST_SIZE: usize = 3;
const LONGEST_BURST: f64 = 1.0;

/// A route that may be only slow is not fenced while it has this few waiters, for this long.
const FEW_WAITERS: usize = 8;
const LONGEST_PATIENCE: f64 = 10.0;

/// A place that is taken.
pub(super) struct Grant {
    /// The route's index in the table.
    pub(super) index: usize,
    started: f64,
    /// The places that the route held, with this one.
    concurrency: usize,
    /// Whether the route had a burst waiting behind this request.
    in_burst: bool,
    /// The route's limit when the request started, so that one hang's answers cannot raise it
    /// for each other.
    late_limit: f64,
    /// Whether the route had answered before. If not, a long time may be its usual one.
    had_history: bool,
}

#[cfg(feature = "tower")]
impl Grant {
    pub(super) fn is_late(&self, now: f64) -> bool {
        now - self.started > self.late_limit
    }
}

/// The requests of a route that expired since it last answered. Their work may still go on.
#[derive(Clone, Copy)]
pub(super) struct Expiries {
    pub(super) count: usize,
    /// Those among them that were probes: they started after an earlier one had expired.
    pub(super) probes: i32,
    pub(super) last: f64,
}

#[derive(Default)]
pub(super) struct Route {
    /// The caller's number for it. The shared route has none.
    pub(super) number: Option<u64>,
    /// What the tower layer calls it.
    #[cfg(feature = "tower")]
    pub(super) name: Option<std::sync::Arc<str>>,
    /// Its requests that were dropped past their usual time, since it was last heard from.
    pub(super) slow_drops: u32,
    pub(super) running: usize,
    pub(super) history: History,
    /// The places that it held when its last timely answer started.
    pub(super) proven: usize,
    /// When it last showed that it is not hung.
    last_heard: f64,
    /// When it last went from no running request to one.
    busy_since: f64,
    pub(super) last_start: f64,
    /// When one of its requests last started with none waiting behind it.
    last_without_line: f64,
    /// Whether it has answered a request of the burst that is waiting now.
    answered_in_burst: bool,
    pub(super) expiries: Option<Expiries>,
    /// Whether it has been denied a free place since it last took or freed one.
    pub(super) held_back: bool,
    pub(super) fence: Fence,
    pub(super) refused: u64,
    /// Whether the caller has no more use for it.
    pub(super) forgotten: bool,
}

impl Route {
    pub(super) fn new(number: u64, now: f64) -> Self {
        Self { number: Some(number), last_start: now, ..Self::default() }
    }

    /// How long it has had requests running with no sign of life.
    pub(super) fn silence(&self, now: f64) -> f64 {
        if self.running == 0 { 0.0 } else { now - self.last_heard.max(self.busy_since) }
    }

    pub(super) fn is_silent(&self, now: f64) -> bool {
        self.silence(now) > self.history.silence_limit()
    }

    pub(super) fn is_overdue(&self, now: f64) -> bool {
        self.silence(now) > self.history.late_limit()
    }

    /// Whether it is working through a short burst, and has shown that those requests do not hang.
    pub(super) fn is_draining_burst(&self, now: f64) -> bool {
        self.answered_in_burst && now - self.last_without_line < LONGEST_BURST
    }

    /// Takes a place for a request that has `behind` others of its route waiting behind it.
    pub(super) fn start(&mut self, index: usize, behind: usize, now: f64) -> Grant {
        if behind == 0 {
            (self.last_without_line, self.answered_in_burst) = (now, false);
        }
        if self.running == 0 {
            self.busy_since = now;
        }
        self.running += 1;
        self.last_start = now;
        self.held_back = false;
        let late_limit = self.history.late_limit();
        Grant {
            index,
            started: now,
            concurrency: self.running,
            in_burst: behind >= BURST_SIZE,
            late_limit,
            had_history: self.history.usual_time().is_some(),
        }
    }

    pub(super) fn hear(&mut self, now: f64) {
        self.last_heard = now;
        self.slow_drops = 0;
        self.expiries = None;
        self.fence.note_recovery();
    }

    /// Frees a place. With no `ending`, nothing is learned.
    pub(super) fn end(&mut self, grant: &Grant, ending: Option<Ending>, now: f64) {
        self.running -= 1;
        self.held_back = false;
        let time = now - grant.started;
        match (ending, time <= grant.late_limit) {
            (Some(Ending::Answered), true) => {
                self.hear(now);
                self.proven = grant.concurrency;
                self.answered_in_burst |= grant.in_burst && grant.started > self.last_without_line;
                self.history.record(time);
            }
            (Some(Ending::Answered), false) => {
                (self.expiries, self.slow_drops) = (None, 0);
                if self.fence.may_learn_from_late_answer(grant.started, now) {
                    let is_trusted = !grant.had_history && !self.fence.is_up();
                    let limit = if is_trusted { time } else { 2.0 * grant.late_limit };
                    self.history.record(time.min(limit));
                }
            }
            // A prompt failure holds no place for long, so it is no reason for a fence.
            (Some(Ending::Failed), true) => self.hear(now),
            // One lost request is no hang, if the route was heard from while it was running.
            (Some(Ending::Expired), _) if now - self.last_heard > time / 2.0 => {
                self.note_expiry(grant, now);
            }
            _ => {}
        }
    }

    fn note_expiry(&mut self, grant: &Grant, now: f64) {
        // The requests that were dropped before this one may still be at work too.
        let count = self.slow_drops.saturating_sub(1) as usize;
        let expiries = self.expiries.get_or_insert(Expiries { count, probes: 0, last: now });
        expiries.count += 1;
        expiries.probes += i32::from(grant.started > expiries.last);
        expiries.last = now;
    }

    /// The periodic step: ages what was learned, and raises or lifts the fence.
    pub(super) fn tick(&mut self, queued: usize, elapsed: f64, now: f64) -> Option<FenceEvent> {
        self.history.advance(elapsed, self.running == 0);
        self.proven = self.proven.min(self.running + 1);
        self.number?;
        let awaits_probe = self.expiries.is_some() && (self.held_back || self.running > 0);
        let hung = awaits_probe || self.is_overdue(now);
        if self.running == 0 && queued == 0 {
            self.held_back = false;
            self.fence.note_recovery();
        }
        // Requests that have only just started may still answer.
        let is_stopped = self.held_back && now - self.last_start > self.history.late_limit() / 2.0;
        let is_due = is_stopped && !self.may_be_only_slow(queued, now);
        let change = self.fence.tick(hung, is_due, self.refused, now)?;
        self.event(change)
    }

    /// The rule protects the others with or without a fence, and a few waiters cost nothing. So
    /// only a route that is known to be quick, or is flooded, is fenced early.
    fn may_be_only_slow(&self, queued: usize, now: f64) -> bool {
        let is_known_quick = self.history.is_well_known() && !self.history.is_slow();
        let is_patient = queued <= FEW_WAITERS && self.silence(now) < LONGEST_PATIENCE;
        is_patient && !is_known_quick && self.expiries.is_none()
    }

    pub(super) fn event(&self, change: FenceChange) -> Option<FenceEvent> {
        Some(FenceEvent {
            change,
            route: self.number?,
            running: self.running,
            usual_time: self.usual_time(),
            refused: self.refused - self.fence.refused_before,
        })
    }

    fn usual_time(&self) -> Option<Duration> {
        self.history.usual_time().map(|seconds| Duration::from_secs_f64(seconds.max(0.0)))
    }

    pub(super) fn stats(&self, queued: usize) -> Option<RouteStats> {
        Some(RouteStats {
            route: self.number?,
            running: self.running,
            queued,
            usual_places: self.history.usual_places,
            usual_time: self.usual_time(),
            fenced: self.fence.is_up(),
            refused: self.refused,
        })
    }
}
