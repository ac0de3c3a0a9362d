//! Draws a seeded schedule of requests from a workload's traffic.

use std::f64::consts::TAU;
use std::net::Ipv4Addr;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::workload::Phases;
use super::{Application, Workload};
use crate::bench::load::Arrival;

const SLUG_WORDS: [&str; 12] = [
    "red", "oak", "table", "winter", "coat", "guide", "small", "river", "lamp", "paper", "city",
    "tea",
];
const FOREVER_MS: u32 = 600_000;
/// Each has an address in a network of its own.
const VISITORS: u8 = 40;

/// Requests of one kind.
pub(super) struct Flow {
    pub(super) method: &'static str,
    pub(super) path: &'static str,
    /// The name of a GraphQL query, and of the field that it asks for.
    pub(super) operation: Option<&'static str>,
    /// Who sends them, if not the visitors.
    pub(super) client: Option<Ipv4Addr>,
    pub(super) mean_seconds: f64,
    /// The share of the places that it would keep busy if it were well, at each time.
    pub(super) load: Box<dyn Fn(f64) -> f64>,
    /// Whether it is the culprit of the trouble.
    pub(super) sick: bool,
    /// How long a culprit hangs at most, in an application that hangs when it is asked to.
    pub(super) hangs_ms: u32,
}

pub(super) struct Schedule {
    pub(super) arrivals: Vec<Arrival>,
    /// For each arrival, whether it belongs to the culprit.
    pub(super) sick: Vec<bool>,
    /// How many usual requests the application can answer in a second.
    pub(super) capacity: f64,
}

impl Workload {
    /// The same for every proxy. `epoch_ms` is the start, in milliseconds since 1970.
    pub(super) fn schedule(
        self,
        application: Application,
        places: f64,
        phases: Phases,
        epoch_ms: u128,
    ) -> Schedule {
        let mut rng = Rng::with_seed(self as u64);
        let until = epoch_ms + (phases.relief * 1e3) as u128;
        let mut all = Vec::new();
        for flow in self.flows(application, phases) {
            for at in flow.arrival_times(places, phases.end, &mut rng) {
                let mut arrival = flow.draw(at, application, &mut rng);
                if flow.sick && at >= phases.onset && application != Application::Shop {
                    // In the query, these would tell a proxy which requests hang.
                    arrival.fields =
                        format!("Hang-Until: {until}\r\nHang-Most: {}\r\n", flow.hangs_ms);
                }
                all.push((arrival, flow.sick));
            }
        }
        all.sort_by_key(|(arrival, _)| arrival.at);
        let (arrivals, sick) = all.into_iter().unzip();
        Schedule { arrivals, sick, capacity: places / application.mean_seconds() }
    }
}

impl Flow {
    pub(super) fn new(
        path: &'static str,
        mean_seconds: f64,
        load: impl Fn(f64) -> f64 + 'static,
    ) -> Self {
        Self {
            method: "GET",
            path,
            operation: None,
            client: None,
            mean_seconds,
            load: Box::new(load),
            sick: false,
            hangs_ms: FOREVER_MS,
        }
    }

    /// Healthy routes that share `load` equally.
    pub(super) fn spread(
        paths: &[&'static str],
        mean_seconds: f64,
        load: impl Fn(f64) -> f64 + Copy + 'static,
    ) -> Vec<Self> {
        let routes = paths.len() as f64;
        paths
            .iter()
            .map(|path| Self::new(path, mean_seconds, move |at| load(at) / routes))
            .collect()
    }

    pub(super) fn culprit(
        path: &'static str,
        mean_seconds: f64,
        [before, during, after]: [f64; 3],
        phases: Phases,
    ) -> Self {
        let load = move |at| match at {
            _ if at < phases.onset => before,
            _ if at < phases.relief => during,
            _ => after,
        };
        Self { sick: true, ..Self::new(path, mean_seconds, load) }
    }

    /// A Poisson process whose rate changes on whole seconds: arrivals at its highest rate, of
    /// which some are kept.
    fn arrival_times(&self, places: f64, end: f64, rng: &mut Rng) -> Vec<f64> {
        let highest = (0..end as u32).map(|second| (self.load)(second.into())).fold(0.0, f64::max);
        let (mut times, mut at) = (Vec::new(), 0.0);
        loop {
            at -= (1.0 - rng.f64()).ln() * self.mean_seconds / (places * highest);
            if at >= end {
                return times;
            }
            if rng.f64() * highest < (self.load)(at) {
                times.push(at);
            }
        }
    }

    fn draw(&self, at: f64, application: Application, rng: &mut Rng) -> Arrival {
        // Some slugs are far more popular than others.
        let mut word = || SLUG_WORDS[(rng.f64().powi(2) * SLUG_WORDS.len() as f64) as usize];
        let (slug, id) = (format!("{}-{}", word(), word()), rng.u32(100..10_000));
        let path = self.path.replace("{slug}", &slug).replace("{id}", &id.to_string());
        let target = match application {
            Application::Shop => path,
            Application::ComputingTomcat => format!("{path}?cpu={}", self.draw_ms(rng)),
            Application::Django | Application::Tomcat => format!("{path}?ms={}", self.draw_ms(rng)),
        };
        let json = self.operation.map(|name| {
            let query = format!("query {name}($id: Int!) {{ {}(id: $id) }}", name.to_lowercase());
            json!({ "operationName": name, "query": query, "variables": { "id": id } }).to_string()
        });
        Arrival {
            client: self.client.unwrap_or(Ipv4Addr::new(127, rng.u8(1..=VISITORS), 0, 1)),
            method: self.method,
            json: json.unwrap_or_default(),
            ..Arrival::new(Duration::from_secs_f64(at), target)
        }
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
        let schedule = Workload::Steady.schedule(Application::Tomcat, 64.0, phases, 0);
        let ms =
            |arrival: &Arrival| arrival.target.rsplit('=').next().unwrap().parse::<f64>().unwrap();
        let load = schedule.arrivals.iter().map(ms).sum::<f64>() / 1e3 / phases.end / 64.0;
        assert!((0.67..0.73).contains(&load), "{load}");
    }

    #[test]
    fn only_the_sick_route_hangs_and_only_from_the_onset() {
        let phases = Workload::Quiet.phases(false);
        let Schedule { arrivals, sick, .. } =
            Workload::Quiet.schedule(Application::Django, 4.0, phases, 5);
        assert!(arrivals.is_sorted_by_key(|arrival| arrival.at) && sick.contains(&true));
        for (arrival, sick) in arrivals.iter().zip(sick) {
            let hangs = sick && arrival.at.as_secs_f64() >= phases.onset;
            assert_eq!(arrival.fields.contains("Hang-Until: 22005\r"), hangs, "{}", arrival.target);
        }
    }
}
