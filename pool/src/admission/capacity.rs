//! How many requests the application works on at once. All times are in seconds.
//!
//! An answer that overtakes `n` earlier requests proves that the application had a worker for each
//! of them, and one more. So does an answer that follows theirs by less than its own work takes.

use std::collections::VecDeque;
use std::ops::Range;

use super::settings::Places;
use super::usage::SLOW;

/// What is assumed before anything is proved. With fewer, a cold start would be served one request
/// at a time.
const ASSUMED: usize = 4;
/// Safe requests may go to this many times what is proved, which is how more is proved. With less,
/// `steady_slow_requests` takes too many rounds to find its places.
const HEADROOM: usize = 2;
/// Proof lasts for between one and two of these, since an application can shrink.
const PROOF_SPAN: f64 = 300.0;

/// The number is tested on this many answers that proved no more, although each started with this
/// many times the proved number running. `number_too_high` needs few, and `crowd` enough that a
/// right number is not doubted.
const TRIES: u32 = 24;
const EXCESS: f64 = 1.5;
/// If they took this many times as long as with fewer running, they waited.
/// If they stayed under the second figure, there are more workers, as in `requests_of_like_length`.
const WAITED: f64 = 1.35;
const DID_NOT_WAIT: f64 = 1.08;
/// By Little's law, their waits say how many are worked on at once. That must be this near to what
/// is proved, or something else has slowed them, as in `bound_by_processor`.
const AGREEMENT: Range<f64> = 0.6..1.3;

/// The number is found when they have waited for this long, since a busy proxy looks the same for
/// a moment.
const FOUND_AFTER: f64 = 3.0;

/// After a stall with more running than is proved, only what is proved is risked for this long. It
/// outlasts gunicorn's timeout of 30 s, after which the same hang would fill the workers again.
const DISTRUST: f64 = 60.0;

/// Only this share of an answer's own work is counted on, to allow for delays in the proxy.
const SURE_SHARE: f64 = 0.9;
const MOST_RECENT_ENDS: usize = 1024;

pub(super) struct Capacity {
    pub(super) places: Places,
    /// The most that was proved in this span, and in the one before.
    proved: [usize; 2],
    span_began: f64,
    /// What is counted on without proof.
    assumed: usize,
    tries: Tries,
    waited: Option<Waited>,
    stall: Option<Stall>,
    /// The time and start number of the latest answers.
    recent_ends: VecDeque<(f64, u64)>,
}

/// When nothing was last answered, and the most that were running meanwhile.
#[derive(Clone, Copy)]
struct Stall {
    at: f64,
    running: usize,
}

/// When the tries first and last showed a wait, and what was proved at first.
#[derive(Clone, Copy)]
struct Waited {
    first_at: f64,
    last_at: f64,
    proved: usize,
}

#[derive(Default)]
struct Tries {
    count: u32,
    time: f64,
    calm_time: f64,
    /// The sum of each one's calm time, times the requests that were running.
    work: f64,
}

/// An answer that came in time.
pub(super) struct Answer {
    pub(super) start: u64,
    /// The requests that were running once it had started.
    pub(super) concurrency: usize,
    /// The earlier requests that are still running.
    pub(super) overtaken: usize,
    /// The time that its own work is sure to have taken.
    pub(super) sure_time: f64,
    pub(super) time: f64,
    /// What its route takes when no request can have waited.
    pub(super) calm_time: Option<f64>,
}

impl Capacity {
    pub(super) fn new(places: Places) -> Self {
        Self {
            places,
            proved: [0; 2],
            span_began: 0.0,
            assumed: ASSUMED,
            tries: Tries::default(),
            waited: None,
            stall: None,
            recent_ends: VecDeque::new(),
        }
    }

    pub(super) fn is_exact(&self) -> bool {
        matches!(self.places, Places::Exactly(_))
    }

    fn proved(&self) -> usize {
        self.proved[0].max(self.proved[1])
    }

    pub(super) fn is_within_proof(&self, concurrency: usize) -> bool {
        self.is_exact() || concurrency <= self.proved().max(1)
    }

    pub(super) fn found(&self) -> Option<usize> {
        let is_found = self.waited.is_some_and(|it| it.last_at - it.first_at >= FOUND_AFTER);
        (!self.is_exact() && is_found).then(|| self.proved().max(1))
    }

    /// The places that are sure to exist.
    pub(super) fn sure(&self) -> usize {
        let most = self.places.most();
        if self.is_exact() {
            most
        } else {
            self.found().unwrap_or(self.proved().max(self.assumed)).min(most)
        }
    }

    /// The same, or the given number while nothing speaks against it.
    pub(super) fn trusted(&self, now: f64) -> usize {
        if matches!(self.places, Places::Unknown(_)) { self.sure() } else { self.hoped(now) }
    }

    /// The places that may exist, while nothing speaks against that.
    pub(super) fn hoped(&self, now: f64) -> usize {
        let is_doubted = self.found().is_some() || self.recent_stall(now).is_some();
        if is_doubted { self.sure() } else { self.limit() }
    }

    fn recent_stall(&self, now: f64) -> Option<Stall> {
        self.stall.filter(|stall| now - stall.at < DISTRUST)
    }

    /// The most requests that run at once.
    pub(super) fn limit(&self) -> usize {
        self.limit_beside(0)
    }

    /// The same, when some of them are late. Those need no headroom, which would only add to the
    /// queue inside the application.
    pub(super) fn limit_beside(&self, late: usize) -> usize {
        match self.places {
            Places::Exactly(places) => places,
            Places::AtMost(places) if self.found().is_none() => places,
            places => (HEADROOM * self.sure() - late.min(self.sure() / 2)).min(places.most()),
        }
    }

    pub(super) fn prove(&mut self, places: usize) {
        // Then no worker was lacking, and nothing was answered because nothing else was asked.
        self.stall.take_if(|stall| places > stall.running);
        if places > self.proved() {
            self.tries = Tries::default();
            // Proof creeps up in a long overload, which must not undo the finding each time.
            self.waited.take_if(|it| places > it.proved + it.proved / 4);
        }
        self.proved[0] = self.proved[0].max(places);
    }

    /// With no number, counts on this many places until a quick answer shows how many there are.
    pub(super) fn assume(&mut self, places: usize) {
        if matches!(self.places, Places::Unknown(_)) {
            self.assumed = self.assumed.max(places);
        }
    }

    pub(super) fn note_answer(&mut self, answer: &Answer, now: f64) {
        if self.is_exact() {
            return;
        }
        if answer.time < SLOW {
            self.assumed = ASSUMED;
        }
        let proved = self.proved();
        if answer.concurrency > self.proved[0] {
            let began = now - SURE_SHARE * answer.sure_time;
            let just_ended = self.recent_ends.iter().rev().take_while(|end| end.0 > began);
            let beside = just_ended.filter(|end| end.1 < answer.start).count();
            self.prove(answer.overtaken + beside + 1);
        }
        if self.proved() == proved
            && answer.concurrency as f64 >= EXCESS * proved as f64
            && let Some(calm_time) = answer.calm_time
        {
            self.note_try(answer, calm_time, now);
        }
        if self.recent_ends.len() >= (HEADROOM * self.sure()).min(MOST_RECENT_ENDS) {
            self.recent_ends.pop_front();
        }
        self.recent_ends.push_back((now, answer.start));
    }

    fn note_try(&mut self, answer: &Answer, calm_time: f64, now: f64) {
        self.tries.count += 1;
        self.tries.time += answer.time;
        self.tries.work += calm_time * answer.concurrency as f64;
        self.tries.calm_time += calm_time;
        if self.tries.count < TRIES {
            return;
        }
        let tries = std::mem::take(&mut self.tries);
        let agrees = AGREEMENT.contains(&(tries.work / tries.time / self.proved() as f64));
        if tries.time >= WAITED * tries.calm_time && agrees {
            let first = Waited { first_at: now, last_at: now, proved: self.proved() };
            self.waited.get_or_insert(first).last_at = now;
        } else if tries.time <= DID_NOT_WAIT * tries.calm_time {
            self.prove(self.proved() + self.proved().div_ceil(4));
        }
    }

    /// Nothing is being answered, while this many run.
    pub(super) fn note_stall(&mut self, running: usize, now: f64) {
        if running > self.sure() {
            let running = self.recent_stall(now).map_or(running, |it| it.running.max(running));
            self.stall = Some(Stall { at: now, running });
        }
    }

    pub(super) fn review(&mut self, now: f64) {
        self.waited.take_if(|it| now - it.last_at > PROOF_SPAN);
        if now - self.span_began >= PROOF_SPAN {
            // A number that was found must not shrink because the load is light.
            let last = if self.found().is_some() { self.proved() } else { self.proved[0] };
            (self.proved, self.span_began) = ([0, last], now);
        }
    }
}
