//! Averages that fade, of the places that requests keep busy. All times are in seconds.

/// The averages cover about this long. With less, the reserve follows every lull.
pub(super) const MEMORY: f64 = 10.0;

/// A place that is held for this long is of no use to a quick request, which should start within a
/// second. The simulator's `long_polls` and `slow_page` need it.
pub(super) const SLOW: f64 = 0.5;
/// A route that takes this long cannot wait for several rounds of its answers, as in `long_jobs`.
/// A sooner first answer may be only a `warm_up`.
pub(super) const LONG_JOB: f64 = 3.0;

/// Averages over time: of places in use, or of answers in a second.
#[derive(Clone, Copy, Default)]
pub(super) struct Rates {
    /// The places of all requests.
    pub(super) busy: f64,
    /// The places of those that ended in time.
    pub(super) timely: f64,
    /// The places of those among them that were not slow.
    pub(super) quick: f64,
    /// The requests that ended in time.
    pub(super) answers: f64,
}

impl Rates {
    /// What one request that took `time` adds.
    pub(super) fn of_request(time: f64, is_timely: bool) -> Self {
        let answers = f64::from(is_timely);
        let quick = if time < SLOW { time * answers } else { 0.0 };
        Self { busy: time, timely: time * answers, quick, answers }.times(1.0 / MEMORY)
    }

    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            busy: self.busy * factor,
            timely: self.timely * factor,
            quick: self.quick * factor,
            answers: self.answers * factor,
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            busy: self.busy + other.busy,
            timely: self.timely + other.timely,
            quick: self.quick + other.quick,
            answers: self.answers + other.answers,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    rates: Rates,
    updated_at: f64,
}

impl Usage {
    pub(super) fn at(&self, now: f64) -> Rates {
        self.rates.times(fading(now - self.updated_at))
    }

    pub(super) fn add(&mut self, rates: Rates, now: f64) {
        *self = Self { rates: self.at(now).plus(rates), updated_at: now };
    }
}

/// What is left of an average after `elapsed`. It is close to an exponential decay, and cheaper.
pub(super) fn fading(elapsed: f64) -> f64 {
    let x = elapsed / MEMORY;
    1.0 / (1.0 + x * (1.0 + x * (0.5 + x * (1.0 / 6.0))))
}
