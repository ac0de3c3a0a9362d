//! How long the requests of a route usually take. All times are in seconds.

use super::usage::{LONG_JOB, SLOW};

/// A request is late after this many times the mean, plus this many deviations. About one healthy
/// request in 300 is, for a moment. Each step up costs `dependency` another worker.
const LATE_MEANS: f64 = 2.0;
const LATE_DEVIATIONS: f64 = 4.0;
/// No request is late sooner, since a busy machine delays any request by this much.
const SHORTEST_LATE: f64 = 0.15;
/// The first request of a route is late after this long, the second after half of it, and so on.
const FIRST_LATE: f64 = 2.0;

/// No route is silent sooner, or the quickest would often be.
const SHORTEST_SILENCE: f64 = 0.05;
/// A route's shortest time is trusted only if it is this share of the mean, and doubly so before
/// this many answers. Otherwise `number_too_high` is taken for right.
const STEADY: f64 = 0.4;
const SURE_AFTER: f64 = 64.0;

/// A route with this many answers is known. Until then, a late answer may be its usual one, as in
/// `long_polls`.
const KNOWN_AFTER: u32 = 4;
/// The mean covers this many answers, and at least this long. A busy route must not get used to an
/// overload before that is noticed, as in `bound_by_processor`.
const FEWEST_SAMPLES: f64 = 16.0;
const SHORTEST_MEMORY: f64 = 30.0;
/// The calm time covers this many answers.
const CALM_SAMPLES: u32 = 32;
/// The shortest time rises by this factor with each longer answer, so that one outlier fades.
const SHORTEST_DRIFT: f64 = 1.01;

#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    samples: u32,
    mean: f64,
    deviation: f64,
    shortest: f64,
    /// The mean of the answers that cannot have waited inside the application, and their number.
    calm: (f64, u32),
    learned_at: f64,
    has_long_answers: bool,
}

impl Timing {
    pub(super) fn restored(usual_time: f64) -> Self {
        let (mean, deviation) = (usual_time, usual_time / 2.0);
        Self { samples: KNOWN_AFTER, mean, deviation, ..Self::default() }
    }

    pub(super) fn usual(&self) -> Option<f64> {
        (self.samples > 0).then_some(self.mean)
    }

    /// A time that hardly any of its requests stays under.
    pub(super) fn shortest(&self) -> f64 {
        self.shortest
    }

    /// A time that each of its requests is sure to take. Few or varied answers make it zero.
    pub(super) fn sure_time(&self) -> f64 {
        let margin = 1.0 + SURE_AFTER / f64::from(self.samples);
        // Waits inside the application make steady work look varied, as in `bursts_on_too_few_workers`.
        let mean = self.calm_time().map_or(self.mean, |calm| calm.min(self.mean));
        let sure = mean - margin * (mean - self.shortest).abs();
        let has_enough = self.samples >= if self.is_slow() { 2 } else { 2 * KNOWN_AFTER };
        if has_enough && sure > STEADY * mean { sure } else { 0.0 }
    }

    /// A route that has not answered for this long may hang. Healthy ones pass this now and then.
    pub(super) fn silence_limit(&self) -> f64 {
        (self.mean + self.deviation).max(SHORTEST_SILENCE)
    }

    pub(super) fn calm_time(&self) -> Option<f64> {
        (self.calm.1 >= KNOWN_AFTER).then_some(self.calm.0)
    }

    pub(super) fn is_known(&self) -> bool {
        self.samples >= KNOWN_AFTER
    }

    /// Whether it was [allowed](Self::allow) a long time, and still needs that.
    pub(super) fn has_long_answers(&self) -> bool {
        self.has_long_answers
    }

    pub(super) fn has_long_jobs(&self) -> bool {
        self.has_long_answers || self.mean >= LONG_JOB
    }

    /// One quick answer is not enough, since a long poll may end at once.
    pub(super) fn is_quick(&self) -> bool {
        self.samples > 1 && !self.is_slow()
    }

    pub(super) fn is_slow(&self) -> bool {
        self.mean >= SLOW
    }

    pub(super) fn late_limit(&self) -> f64 {
        let shortest = SHORTEST_LATE.max(FIRST_LATE / (f64::from(self.samples) + 1.0));
        (LATE_MEANS * self.mean + LATE_DEVIATIONS * self.deviation).max(shortest)
    }

    /// Makes the route slow and `time` a usual one, until further answers have said otherwise.
    pub(super) fn allow(&mut self, time: f64, now: f64) {
        if self.samples == 0 {
            self.learn(time, true, now);
        }
        self.has_long_answers = true;
        self.mean = self.mean.max(2.0 * SLOW);
        self.deviation = self.deviation.max(time / 2.0);
    }

    /// For an answer that says nothing of the usual time.
    pub(super) fn learn_shortest(&mut self, time: f64) {
        self.shortest = self.shortest.min(time);
    }

    /// `may_have_queued` says that the time may include a wait inside the application.
    pub(super) fn learn(&mut self, time: f64, may_have_queued: bool, now: f64) {
        if !may_have_queued {
            let (mean, count) = (self.calm.0, (self.calm.1 + 1).min(CALM_SAMPLES));
            self.calm = (mean + (time - mean) / f64::from(count), count);
        }
        if self.samples == 0 {
            // One sample says little, so the deviation starts wide, as TCP's does (RFC 6298).
            *self = Self { samples: 1, mean: time, deviation: time / 2.0, ..*self };
            (self.shortest, self.learned_at) = (time, now);
            return;
        }
        let drift = if may_have_queued { 1.0 } else { SHORTEST_DRIFT };
        self.shortest = if self.shortest > 0.0 { time.min(self.shortest * drift) } else { time };
        self.samples = self.samples.saturating_add(1);
        let by_age = ((now - self.learned_at) / SHORTEST_MEMORY).min(1.0 / FEWEST_SAMPLES);
        let weight = by_age.max(1.0 / f64::from(self.samples));
        self.deviation += ((time - self.mean).abs() - self.deviation) * weight;
        self.mean += (time - self.mean) * weight;
        self.has_long_answers &= self.mean >= SLOW / 2.0;
        self.learned_at = now;
    }
}
