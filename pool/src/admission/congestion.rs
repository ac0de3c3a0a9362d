//! A lower limit for an application whose requests slow each other, as they do when its processor
//! is the bottleneck. All times are in seconds. The simulator's `bound_by_processor` needs every
//! number here, and `slow_database` those that end a limit.
//!
//! When most answers are far slower than usual, the limit falls towards the number at which they
//! would be quick, by Little's law. If fewer are answered as a result, or none sooner, the load was
//! not the cause, and the limit is lifted.

use super::record::NEVER;

/// An answer is slowed if it takes this many times its usual time, and at least the target.
const SLOWED: f64 = 2.0;
/// The time to aim for. It is long enough to keep every core busy.
const TARGET: f64 = 0.2;
/// A limit is set when this share of the answers is slowed.
const MOST: f64 = 0.6;
/// A step takes at least this long and this many answers, and at most doubles the limit.
const SHORTEST_STEP: f64 = 0.25;
const FEWEST_ANSWERS: f64 = 12.0;
const LOWEST_LIMIT: usize = 4;
/// A step divides the limit by at most this.
const DEEPEST_CUT: usize = 8;
/// The limit is lifted if the rate of answers falls to this share of what it was, in two steps in a
/// row or twice over in one. What it was is an average over about this many steps.
const HARMFUL: f64 = 0.65;
/// The rate is noisy, so that counts only while answers take this many times the target.
const FAR_FROM_TARGET: f64 = 1.5;
const BASELINE_STEPS: f64 = 4.0;
/// Twice the limit is tried this often, and again while the rate grows this much. Varied times can
/// pass for slowed ones, which would otherwise be limited for good in `random_healthy_sites`.
const STEPS_BETWEEN_TRIES: u32 = 16;
const GAIN: f64 = 1.4;
/// After a limit that did harm, none is tried for this long. The pause doubles each time, up to the longest.
const FIRST_PAUSE: f64 = 15.0;
const LONGEST_PAUSE: f64 = 600.0;
/// A request counts as hung after this many times the mean time, and at least this long.
const HUNG_FACTOR: f64 = 8.0;
const SHORTEST_HUNG: f64 = 2.0;
/// The limit is also lifted when no request has waited for this long.
const CALM: f64 = 2.0;

#[derive(Default)]
struct Step {
    began: f64,
    answers: f64,
    slowed: f64,
    slowed_time: f64,
    time: f64,
    usual_time: f64,
}

struct Limit {
    places: usize,
    target: f64,
    /// What the slowed answers took before it was set.
    slowed_time: f64,
    was_harmful: bool,
    steps: u32,
    /// The rate of answers before this step, if it tries twice the limit.
    rate_before: Option<f64>,
    needed_at: f64,
}

pub(super) struct Congestion {
    step: Step,
    limit: Option<Limit>,
    /// The rate of answers without a limit, or with one under which they are quick.
    baseline: f64,
    /// The mean time of the last step's answers.
    time: f64,
    failed_at: f64,
    pause: f64,
}

impl Congestion {
    pub(super) fn new() -> Self {
        Self {
            step: Step::default(),
            limit: None,
            baseline: 0.0,
            time: 0.0,
            failed_at: NEVER,
            pause: FIRST_PAUSE / 2.0,
        }
    }

    pub(super) fn limit(&self) -> Option<usize> {
        self.limit.as_ref().map(|limit| limit.places)
    }

    /// Under a limit every request is slowed on purpose, so none is late before this.
    pub(super) fn shortest_late(&self) -> f64 {
        self.limit.as_ref().map_or(0.0, |limit| 2.0 * SLOWED * limit.target)
    }

    /// A request that has run for longer is held up by something else than the load.
    pub(super) fn longest_slowed(&self) -> f64 {
        (HUNG_FACTOR * self.time).max(SHORTEST_HUNG)
    }

    /// Returns whether the answer was slowed.
    pub(super) fn note_answer(&mut self, time: f64, usual_time: f64) -> bool {
        let is_slowed = time > (SLOWED * usual_time).max(TARGET);
        self.step.answers += 1.0;
        self.step.slowed += f64::from(is_slowed);
        self.step.slowed_time += if is_slowed { time } else { 0.0 };
        self.step.time += time;
        self.step.usual_time += usual_time;
        is_slowed
    }

    pub(super) fn review(&mut self, running: usize, has_waiters: bool, now: f64) {
        self.limit.take_if(|limit| {
            if has_waiters || running > limit.places {
                limit.needed_at = now;
            }
            now - limit.needed_at > CALM
        });
        let (step, elapsed) = (&self.step, now - self.step.began);
        let time = step.time / step.answers;
        // A change of the limit shows only after the time of one answer.
        let (shortest, fewest) = match self.limit {
            Some(_) => (SHORTEST_STEP.max(time), 2.0 * FEWEST_ANSWERS),
            None => (SHORTEST_STEP, FEWEST_ANSWERS),
        };
        if step.answers < fewest || elapsed < shortest {
            return;
        }
        let rate = step.answers / elapsed;
        let target = TARGET.max(SLOWED * step.usual_time / step.answers);
        let towards_target = |from: usize| {
            ((rate * target) as usize).clamp(from / DEEPEST_CUT, 2 * from).max(LOWEST_LIMIT)
        };

        let slowed_time = step.slowed_time / step.slowed;
        // The baseline may be from a time in which the slowed route was held back.
        let is_useless = self.limit.as_ref().is_some_and(|limit| {
            limit.places == LOWEST_LIMIT
                && running <= 2 * LOWEST_LIMIT
                && slowed_time > (HARMFUL * limit.slowed_time).max(SLOWED * target)
        });
        let is_try = self.limit.as_ref().is_some_and(|limit| limit.rate_before.is_some());
        let is_harmful =
            !is_try && time > FAR_FROM_TARGET * target && rate < HARMFUL * self.baseline
                || is_useless;
        if self.limit.is_none() || time <= target {
            self.baseline += (rate - self.baseline) / BASELINE_STEPS;
        }
        match &mut self.limit {
            Some(limit)
                if is_harmful
                    && (limit.was_harmful || rate < HARMFUL * HARMFUL * self.baseline) =>
            {
                (self.limit, self.failed_at) = (None, now);
                self.pause = (2.0 * self.pause).min(LONGEST_PAUSE);
            }
            Some(limit) if is_harmful => limit.was_harmful = true,
            Some(limit) => {
                limit.steps += 1;
                let tries_more = match limit.rate_before {
                    Some(before) if has_waiters => rate > GAIN * before,
                    Some(_) => limit.places <= 2 * running,
                    None => limit.steps.is_multiple_of(STEPS_BETWEEN_TRIES),
                };
                limit.rate_before = tries_more.then_some(rate);
                limit.places =
                    if tries_more { 2 * limit.places } else { towards_target(limit.places) };
                (limit.target, limit.was_harmful) = (target, false);
            }
            None if step.slowed >= MOST * step.answers
                && running > 2 * LOWEST_LIMIT
                && now - self.failed_at > self.pause =>
            {
                self.baseline = self.baseline.max(rate);
                let places = towards_target(running);
                self.limit = Some(Limit {
                    places,
                    target,
                    slowed_time,
                    was_harmful: false,
                    steps: 0,
                    rate_before: None,
                    needed_at: now,
                });
            }
            None => {}
        }
        self.time = time;
        self.step = Step { began: now, ..Step::default() };
    }
}
