//! What a route's answered requests have taught. All times are in seconds.

/// The usual places are an average over about this long.
const MEMORY: f64 = 10.0;
/// The usual time is an average over about this many answers.
const SAMPLES: f64 = 16.0;

/// No request is late sooner than this. The limit is longer for a route that is not well known.
const SHORTEST_LATE_LIMIT: f64 = 0.5;
const UNFAMILIAR_LATE_LIMIT: f64 = 2.0;
const SHORTEST_SILENCE_LIMIT: f64 = 0.05;

/// A route is well known once it has been answering for about this long.
const WELL_KNOWN_AFTER: f64 = 2.0;

const SLOW_TIME: f64 = 0.5;

#[derive(Default)]
pub(super) struct History {
    /// The places that answered requests have kept busy lately. A hung request adds nothing.
    pub(super) usual_places: f64,
    mean_time: f64,
    deviation: f64,
    samples: f64,
    /// The time taken by the requests that were answered since the last `advance`.
    recent_work: f64,
    /// How long the route has been watched since it first answered.
    watched: f64,
    /// The time that it has spent answering. It drains slowly while the route is idle.
    familiarity: f64,
}

impl History {
    /// It is not well known until it has answered here too.
    pub(super) fn restored(usual_places: f64, usual_time: f64) -> Self {
        let mut history = Self::default();
        history.record(usual_time);
        Self { usual_places: usual_places.max(0.0), recent_work: 0.0, watched: MEMORY, ..history }
    }

    pub(super) fn usual_time(&self) -> Option<f64> {
        (self.samples > 0.0).then_some(self.mean_time)
    }

    /// Whether its past is a good guide. A route that is new or seldom used may stand for several
    /// kinds of request, of which only the quick ones have been seen.
    pub(super) fn is_well_known(&self) -> bool {
        self.familiarity >= WELL_KNOWN_AFTER
    }

    /// A slow route loses much by waiting for one of its own requests to end, so it is given room
    /// for its usual peaks.
    pub(super) fn is_slow(&self) -> bool {
        self.mean_time >= SLOW_TIME
    }

    /// The answers that it usually gives in a second.
    pub(super) fn usual_rate(&self) -> f64 {
        if self.mean_time > 0.0 { self.usual_places / self.mean_time } else { 0.0 }
    }

    /// A route that is silent for longer may be hung. Healthy routes pass this now and then.
    pub(super) fn silence_limit(&self) -> f64 {
        let limit = |mean: f64| (1.1 * mean + self.deviation).max(SHORTEST_SILENCE_LIMIT);
        self.usual_time().map_or(UNFAMILIAR_LATE_LIMIT, limit)
    }

    /// A request that takes longer is far past the usual time.
    pub(super) fn late_limit(&self) -> f64 {
        let shortest =
            if self.is_well_known() { SHORTEST_LATE_LIMIT } else { UNFAMILIAR_LATE_LIMIT };
        (2.0 * self.mean_time + 6.0 * self.deviation).max(shortest)
    }

    pub(super) fn record(&mut self, time: f64) {
        if self.samples == 0.0 {
            // One sample says little, so the deviation starts wide, as TCP's does (RFC 6298).
            (self.mean_time, self.deviation) = (time, time / 2.0);
        }
        self.samples = (self.samples + 1.0).min(SAMPLES);
        let error = time - self.mean_time;
        self.mean_time += error / self.samples;
        self.deviation += (error.abs() - self.deviation) / SAMPLES;
        self.recent_work += time;
    }

    /// Folds the last `elapsed` seconds into the usual places. A young route's average covers
    /// only its own life, so that it is right within a second or two of a start.
    pub(super) fn advance(&mut self, elapsed: f64, is_idle: bool) {
        if self.samples == 0.0 || elapsed <= 0.0 {
            return;
        }
        if self.recent_work > 0.0 {
            self.familiarity = (self.familiarity + elapsed.min(0.25)).min(2.0 * WELL_KNOWN_AFTER);
        } else if is_idle {
            self.familiarity = (self.familiarity - elapsed / MEMORY).max(0.0);
        }
        self.watched = (self.watched + elapsed).max(self.mean_time);
        let span = self.watched.min(MEMORY).max(elapsed);
        self.usual_places += (self.recent_work - self.usual_places * elapsed) / span;
        self.recent_work = 0.0;
    }
}
