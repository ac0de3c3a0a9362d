//! What the engine plays: requests, an application, and what admission is told. Times are seconds.

use std::f64::consts::TAU;

use cofferdam_pool::admission::Settings;
use fastrand::Rng;

use crate::application::Workers;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) arrival: f64,
    /// A method, a space, and a path with its query.
    pub(crate) target: String,
    pub(crate) client: Option<u32>,
    pub(crate) time: f64,
    /// How long it takes if it starts during the incident.
    pub(crate) sick_time: f64,
    pub(crate) is_bystander: bool,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Plain,
    /// Its answer begins and never ends, and nothing says that it is a stream.
    Endless,
    /// Its answer begins as soon as a worker takes it, and ends when the work does.
    Chunked,
    /// An event stream, which keeps its worker or does not.
    Stream {
        keeps_worker: bool,
    },
    /// It sends the request with this index through the proxy, and waits for the answer.
    Calls(usize),
}

impl Request {
    pub(crate) fn new(arrival: f64, target: &str, client: Option<u32>, time: f64) -> Self {
        let (target, kind) = (target.to_owned(), Kind::Plain);
        Self { arrival, target, client, time, sick_time: time, is_bystander: true, kind }
    }

    pub(crate) fn sicken(&mut self, sick_time: f64) {
        (self.is_bystander, self.sick_time) = (false, sick_time);
    }
}

/// What becomes of a request that hangs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum HangEnd {
    Never,
    /// It answers when the incident ends.
    Answers,
    /// It fails when the incident ends, as when the application is restarted.
    Fails,
    /// It is given up when the incident ends, and its worker is freed.
    Expires,
    /// Its worker is killed this long after it started, unless the incident ends first.
    KilledAfter(f64),
    /// It is given up this long after it started, and its worker stays stuck.
    ExpiresAfter(f64),
}

#[derive(Clone)]
pub(crate) struct Play {
    pub(crate) requests: Vec<Request>,
    pub(crate) workers: Workers,
    pub(crate) settings: Settings,
    /// The number of places from the onset on, if it changes.
    pub(crate) later_places: Option<usize>,
    pub(crate) has_fences: bool,
    /// When the incident begins, when new requests stop hanging, and when the last arrives.
    pub(crate) onset: f64,
    pub(crate) cured: f64,
    pub(crate) end: f64,
    pub(crate) hang_end: HangEnd,
    /// The whole application stands still for this long from the onset.
    pub(crate) pause: f64,
    /// It also stands still for this long every three seconds, as on a busy machine.
    pub(crate) stutter: f64,
    /// A client waits for this long beyond the usual time.
    pub(crate) patience: f64,
}

impl Play {
    /// An application with one queue, whose number of workers is given.
    pub(crate) fn new(workers: usize, requests: Vec<Request>, onset: f64, end: f64) -> Self {
        Self {
            requests,
            workers: Workers::threads(workers),
            settings: Settings::at_most(workers),
            later_places: None,
            has_fences: true,
            onset,
            cured: f64::INFINITY,
            end,
            hang_end: HangEnd::Never,
            pause: 0.0,
            stutter: 0.0,
            patience: f64::INFINITY,
        }
    }

    pub(crate) fn with(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    pub(crate) fn without_fences(&self) -> Self {
        Self { has_fences: false, ..self.clone() }
    }
}

/// The times of `rate` arrivals a second, with random gaps.
pub(crate) fn arrivals(rate: f64, start: f64, end: f64, rng: &mut Rng) -> Vec<f64> {
    let next = |time: &f64| Some(time - (1.0 - rng.f64()).ln() / rate);
    std::iter::successors(Some(start), next).skip(1).take_while(|&time| time < end).collect()
}

/// A factor with a mean of 1.
pub(crate) fn log_normal(spread: f64, rng: &mut Rng) -> f64 {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
    (spread * normal - spread * spread / 2.0).exp()
}

/// Whether to add the runs that take longest.
pub(crate) fn is_thorough() -> bool {
    seeds().end > 1
}

/// The numbers of workers that a site is tried with.
pub(crate) fn sizes() -> &'static [usize] {
    if is_thorough() { &[4, 8, 16, 32] } else { &[4, 8, 16] }
}

pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(1, |count| count.parse().expect("SEEDS is a number"))
}
