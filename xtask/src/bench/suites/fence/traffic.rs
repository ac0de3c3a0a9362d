//! The workloads, and the seeded schedule of requests that each becomes.
//!
//! The applications keep no state. A request's query says how long it works, and how long it hangs.

use std::f64::consts::TAU;
use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;

use super::Application;
use super::trial::PROMPT;
use crate::bench::load::{Arrival, Patience};

/// The healthy load during an incident, as a share of the places.
const LOAD: f64 = 0.4;
const BYSTANDERS: [&str; 5] =
    ["/shop/cart", "/shop/search", "/products/{slug}", "/api/users/{id}", "/api/orders"];
const OTHER_HALF: [&str; 5] =
    ["/reports", "/billing/invoices", "/billing/plans", "/api/teams/{id}", "/api/events"];
const SLOW_ROUTES: [&str; 10] = [
    "/reports/sales",
    "/reports/stock",
    "/reports/tax",
    "/reports/staff",
    "/reports/returns",
    "/exports/orders",
    "/exports/users",
    "/exports/items",
    "/exports/events",
    "/exports/logs",
];
const SLUG_WORDS: [&str; 12] = [
    "red", "oak", "table", "winter", "coat", "guide", "small", "river", "lamp", "paper", "city",
    "tea",
];
const BURST_PERIOD: f64 = 5.0;
const FOREVER_MS: u32 = 600_000;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Workload {
    Quiet,
    Busiest,
    Slow,
    Half,
    Id,
    Slug,
    Method,
    Unseen,
    Steady,
    Bursts,
    TwoSeconds,
    Saturated,
}

/// The times of a workload, in seconds from its start. Up to `onset` the routes are learned.
#[derive(Clone, Copy)]
pub(super) struct Phases {
    pub(super) onset: f64,
    /// When an incident's hang ends.
    pub(super) relief: f64,
    pub(super) end: f64,
}

/// One route's traffic.
struct Flow {
    method: &'static str,
    path: &'static str,
    mean_seconds: f64,
    /// The share of the places that it would keep busy if it were well, at each time.
    load: Box<dyn Fn(f64) -> f64>,
    /// How long its requests hang at most, during the incident.
    hangs_ms: Option<u32>,
}

pub(super) struct Schedule {
    pub(super) arrivals: Vec<Arrival>,
    /// For each arrival, whether its route is one that hangs.
    pub(super) sick: Vec<bool>,
}

impl Workload {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Quiet => "A quiet route hangs and is flooded",
            Self::Busiest => "The busiest route hangs",
            Self::Slow => "A route slows to 5 s",
            Self::Half => "Half of the routes hang",
            Self::Id => "The hung route has an id",
            Self::Slug => "The hung route has a slug",
            Self::Method => "The hung route differs only in method",
            Self::Unseen => "The hung route was never seen",
            Self::Steady => "Steady",
            Self::Bursts => "Bursts of four times the rate",
            Self::TwoSeconds => "Routes of 2 s",
            Self::Saturated => "One healthy route saturates the places",
        }
    }

    pub(super) fn is_incident(self) -> bool {
        !matches!(self, Self::Steady | Self::Bursts | Self::TwoSeconds | Self::Saturated)
    }

    /// Four workers are too few for several hung routes, and the target of saturation is for 64.
    pub(super) fn suits(self, application: Application) -> bool {
        application == Application::Tomcat || !matches!(self, Self::Half | Self::Saturated)
    }

    pub(super) fn phases(self, quick: bool) -> Phases {
        let (onset, relief, end) = match self {
            _ if quick => (2.0, 4.0, 6.0),
            Self::Saturated => (8.0, 20.0, 20.0),
            _ if self.is_incident() => (10.0, 22.0, 30.0),
            _ => (0.0, 30.0, 30.0),
        };
        Phases { onset, relief, end }
    }

    pub(super) fn patience(self) -> Patience {
        let seconds = Duration::from_secs;
        match self {
            Self::Saturated => Patience { each: seconds(10), at_end: Duration::ZERO },
            // Long enough for the route that slows to 5 s.
            _ if self.is_incident() => Patience { each: seconds(6), at_end: PROMPT },
            _ => Patience { each: seconds(20), at_end: seconds(20) },
        }
    }

    /// The same for every subject. `epoch_ms` is the start, in milliseconds since 1970.
    pub(super) fn schedule(
        self,
        application: Application,
        phases: Phases,
        epoch_ms: u128,
    ) -> Schedule {
        let mut rng = Rng::with_seed(self as u64);
        let until = epoch_ms + (phases.relief * 1e3) as u128;
        let mut all = Vec::new();
        for flow in self.flows(application, phases) {
            for at in flow.arrival_times(application.places().into(), phases.end, &mut rng) {
                let mut target =
                    format!("{}?ms={}", flow.draw_path(&mut rng), flow.draw_ms(&mut rng));
                if let Some(most) = flow.hangs_ms.filter(|_| at >= phases.onset) {
                    target += &format!("&until={until}&most={most}");
                }
                let arrival =
                    Arrival { at: Duration::from_secs_f64(at), method: flow.method, target };
                all.push((arrival, flow.hangs_ms.is_some()));
            }
        }
        all.sort_by_key(|(arrival, _)| arrival.at);
        let (arrivals, sick) = all.into_iter().unzip();
        Schedule { arrivals, sick }
    }

    fn flows(self, application: Application, phases: Phases) -> Vec<Flow> {
        let (mean, most) = (application.mean_seconds(), application.most_healthy_load());
        let well = |paths: &[&'static str], load: f64| Flow::spread(paths, mean, move |_| load);
        let hung = |path, loads| Flow::hung(path, mean, loads, phases);
        // It is quiet at first, is flooded during the incident, and is in steady use afterwards.
        let flooded = |path| hung(path, [0.02, 0.3, 0.05]);
        let beside = |flow| (well(&BYSTANDERS, LOAD - 0.05), vec![flow]);
        let (mut flows, more) = match self {
            Self::Quiet => beside(flooded("/reports")),
            Self::Slow => beside(Flow { hangs_ms: Some(5000), ..flooded("/reports") }),
            Self::Id => beside(flooded("/api/users/{id}/export")),
            Self::Slug => beside(flooded("/wiki/{slug}")),
            Self::Method => beside(Flow { method: "PUT", ..flooded("/api/orders") }),
            Self::Unseen => beside(hung("/admin/rebuild", [0.0, 0.3, 0.05])),
            Self::Busiest => {
                (well(&BYSTANDERS, LOAD / 2.0), vec![hung("/api/feed", [LOAD / 2.0; 3])])
            }
            Self::Half => (
                well(&BYSTANDERS, LOAD / 2.0),
                OTHER_HALF.map(|path| hung(path, [LOAD / 10.0; 3])).into(),
            ),
            Self::Steady => (well(&BYSTANDERS, most), Vec::new()),
            Self::Bursts => {
                let load = move |at: f64| {
                    if at % BURST_PERIOD < BURST_PERIOD - 1.0 { most / 2.0 } else { most * 2.0 }
                };
                (Flow::spread(&BYSTANDERS, mean, load), Vec::new())
            }
            Self::TwoSeconds => (
                well(&BYSTANDERS, most * 0.15),
                Flow::spread(&SLOW_ROUTES, 2.0, move |_| most * 0.85),
            ),
            Self::Saturated => {
                let load = move |at| if at < phases.onset / 2.0 { 0.3 } else { 1.3 };
                (Flow::spread(&["/api/feed"], 0.2, load), Vec::new())
            }
        };
        flows.extend(more);
        flows
    }
}

impl Flow {
    /// Healthy routes that share `load` equally.
    fn spread(
        paths: &[&'static str],
        mean_seconds: f64,
        load: impl Fn(f64) -> f64 + Copy + 'static,
    ) -> Vec<Self> {
        let routes = paths.len() as f64;
        let flow = |&path| {
            let load = Box::new(move |at| load(at) / routes);
            Self { method: "GET", path, mean_seconds, load, hangs_ms: None }
        };
        paths.iter().map(flow).collect()
    }

    fn hung(
        path: &'static str,
        mean_seconds: f64,
        [before, during, after]: [f64; 3],
        phases: Phases,
    ) -> Self {
        let load = Box::new(move |at| match at {
            _ if at < phases.onset => before,
            _ if at < phases.relief => during,
            _ => after,
        });
        Self { method: "GET", path, mean_seconds, load, hangs_ms: Some(FOREVER_MS) }
    }

    /// A Poisson process whose rate changes: arrivals at a higher rate, of which some are kept.
    fn arrival_times(&self, places: f64, end: f64, rng: &mut Rng) -> Vec<f64> {
        const HIGHEST_LOAD: f64 = 1.5;
        let (mut times, mut at) = (Vec::new(), 0.0);
        loop {
            at -= (1.0 - rng.f64()).ln() * self.mean_seconds / (places * HIGHEST_LOAD);
            if at >= end {
                return times;
            }
            if rng.f64() * HIGHEST_LOAD < (self.load)(at) {
                times.push(at);
            }
        }
    }

    fn draw_path(&self, rng: &mut Rng) -> String {
        // Some slugs are far more popular than others.
        let mut word = || SLUG_WORDS[(rng.f64().powi(2) * SLUG_WORDS.len() as f64) as usize];
        let slug = format!("{}-{}", word(), word());
        self.path.replace("{slug}", &slug).replace("{id}", &rng.u32(1..100_000).to_string())
    }

    /// Log-normal, and cut off at four times the mean so that no healthy request looks hung.
    fn draw_ms(&self, rng: &mut Rng) -> u32 {
        const SIGMA: f64 = 0.6;
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        let factor = (SIGMA * normal - SIGMA * SIGMA / 2.0).exp().min(4.0);
        (self.mean_seconds * factor * 1e3).round() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_traffic_asks_for_seventy_percent_of_the_places() {
        let phases = Workload::Steady.phases(false);
        let schedule = Workload::Steady.schedule(Application::Tomcat, phases, 0);
        let ms =
            |arrival: &Arrival| arrival.target.rsplit('=').next().unwrap().parse::<f64>().unwrap();
        let load = schedule.arrivals.iter().map(ms).sum::<f64>() / 1e3 / phases.end / 64.0;
        assert!((0.67..0.73).contains(&load), "{load}");
    }

    #[test]
    fn only_the_sick_route_hangs_and_only_from_the_onset() {
        let phases = Workload::Quiet.phases(false);
        let Schedule { arrivals, sick } = Workload::Quiet.schedule(Application::Django, phases, 5);
        assert!(arrivals.is_sorted_by_key(|arrival| arrival.at) && sick.contains(&true));
        for (arrival, sick) in arrivals.iter().zip(sick) {
            let hangs = sick && arrival.at.as_secs_f64() >= phases.onset;
            assert_eq!(arrival.target.contains("&until=22005&"), hangs, "{}", arrival.target);
        }
    }
}
