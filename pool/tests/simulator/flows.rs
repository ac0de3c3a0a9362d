//! Scenarios of a few routes, each with a flow of its own. All times are in seconds.

use cofferdam_pool::admission::Settings;
use fastrand::Rng;

use crate::outcome::Outcome;
use crate::play::{HangEnd, Play, Request, arrivals, log_normal};

/// When the traffic changes or the incident begins. Figures count from here.
pub(crate) const ONSET: f64 = 12.0;

/// A stream of requests to one URL pattern, with random gaps.
#[derive(Clone)]
pub(crate) struct Flow {
    /// A method and a path, in which `{n}` and `{slug}` stand for random values.
    pattern: String,
    rate: f64,
    later_rate: f64,
    mean_time: f64,
    is_steady: bool,
    /// This many requests come at once, at this interval.
    bursts: Option<(usize, f64)>,
    /// The share of its requests that hang during the incident.
    hanging: f64,
    slowed_to: Option<f64>,
}

/// `rate` requests a second, whose times are log-normal around `mean_time`.
pub(crate) fn flow(pattern: &str, rate: f64, mean_time: f64) -> Flow {
    Flow {
        pattern: pattern.to_owned(),
        rate,
        later_rate: rate,
        mean_time,
        is_steady: false,
        bursts: None,
        hanging: 0.0,
        slowed_to: None,
    }
}

/// `count` flows like `model`, each with a word of its own added to the path.
pub(crate) fn several(count: usize, model: Flow) -> Vec<Flow> {
    const WORDS: &str = "orders users items carts search stock prices reviews offers news help \
        login profile invoices returns stores brands tags alerts events";
    let with_word = |word| Flow { pattern: format!("{}/{word}", model.pattern), ..model.clone() };
    let flows: Vec<_> = WORDS.split(' ').take(count).map(with_word).collect();
    assert_eq!(flows.len(), count, "there are too few words");
    flows
}

impl Flow {
    pub(crate) fn later(self, later_rate: f64) -> Self {
        Self { later_rate, ..self }
    }

    /// Every request takes the mean time.
    pub(crate) fn steady(self) -> Self {
        Self { is_steady: true, ..self }
    }

    pub(crate) fn bursts(self, size: usize, interval: f64) -> Self {
        Self { bursts: Some((size, interval)), ..self }
    }

    pub(crate) fn hangs(self) -> Self {
        self.hangs_for_share(1.0)
    }

    pub(crate) fn hangs_for_share(self, hanging: f64) -> Self {
        Self { hanging, ..self }
    }

    pub(crate) fn slows_to(self, time: f64) -> Self {
        Self { slowed_to: Some(time), ..self }
    }

    fn arrivals(&self, end: f64, rng: &mut Rng) -> Vec<f64> {
        let mut times = arrivals(self.rate, 0.0, ONSET, rng);
        times.extend(arrivals(self.later_rate, ONSET, end, rng));
        if let Some((size, interval)) = self.bursts {
            for burst in 1..(end / interval).ceil() as u32 {
                times.extend(vec![f64::from(burst) * interval; size]);
            }
        }
        times
    }

    fn draw(&self, arrival: f64, rng: &mut Rng) -> Request {
        let factor = if self.is_steady { 1.0 } else { log_normal(0.8, rng) };
        let slug: String = (0..7).map(|_| rng.lowercase()).collect();
        let target = self.pattern.replace("{n}", &rng.u32(1..99_999).to_string());
        let hangs = rng.f64() < self.hanging;
        let target = target.replace("{slug}", &slug);
        let sick_time = self.slowed_to.unwrap_or(self.mean_time) * factor;
        Request {
            sick_time: if hangs { f64::INFINITY } else { sick_time },
            is_bystander: self.hanging == 0.0 && self.slowed_to.is_none(),
            ..Request::new(arrival, &target, None, self.mean_time * factor)
        }
    }
}

#[derive(Clone)]
pub(crate) struct Scenario {
    pub(crate) places: usize,
    pub(crate) flows: Vec<Flow>,
    pub(crate) end: f64,
    /// When new requests stop hanging.
    pub(crate) cured: f64,
    pub(crate) hang_end: HangEnd,
    /// The places from the onset on.
    pub(crate) later_places: Option<usize>,
}

pub(crate) fn scenario<const N: usize>(places: usize, groups: [Vec<Flow>; N]) -> Scenario {
    Scenario {
        places,
        flows: groups.concat(),
        end: ONSET + 12.0,
        cured: f64::INFINITY,
        hang_end: HangEnd::Never,
        later_places: None,
    }
}

impl Scenario {
    pub(crate) fn lasting(self, seconds: f64) -> Self {
        Self { end: ONSET + seconds, ..self }
    }

    pub(crate) fn cured_after(self, seconds: f64) -> Self {
        Self { cured: ONSET + seconds, ..self }
    }

    pub(crate) fn hangs_end(self, hang_end: HangEnd) -> Self {
        Self { hang_end, ..self }
    }

    pub(crate) fn resized_to(self, later_places: usize) -> Self {
        Self { later_places: Some(later_places), ..self }
    }

    fn play(&self, seed: u64) -> Play {
        let mut rng = Rng::with_seed(seed);
        let mut requests = Vec::new();
        for flow in &self.flows {
            for arrival in flow.arrivals(self.end, &mut rng) {
                requests.push(flow.draw(arrival, &mut rng));
            }
        }
        let Self { places, end, cured, hang_end, later_places, .. } = *self;
        let settings = Settings::new(places);
        Play { settings, cured, hang_end, later_places, ..Play::new(places, requests, ONSET, end) }
    }
}

pub(crate) fn with_fences(scenario: &Scenario, seed: u64) -> Outcome {
    scenario.play(seed).run()
}

pub(crate) fn without_fences(scenario: &Scenario, seed: u64) -> Outcome {
    scenario.play(seed).without_fences().run()
}
