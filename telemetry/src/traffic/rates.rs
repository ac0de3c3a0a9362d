//! The last seconds of each route and client, as the admin API sends them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::lifecycle::Bulkheads;
use cofferdam_router::ClientId;
use foldhash::HashMap;
use serde::Serialize;

use super::{Clients, Counts, Traffic, for_each_running};

const MOST_CLIENTS: usize = 100;
const NOTABLE_LOSS: f64 = 0.05;

/// What became of some requests in the last 10 to 15 seconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Rates {
    /// Those that have a place now.
    pub running: usize,
    per_second: f64,
    failed_per_second: f64,
    refused_per_second: f64,
    abandoned_per_second: f64,
    mean_ms: Option<f64>,
}

/// One client's use of all pools.
#[derive(Debug, Serialize)]
pub struct ClientRates {
    /// Its name, which a rule can take.
    pub client: String,
    /// The places that it kept busy, on average.
    places: f64,
    #[serde(flatten)]
    rates: Rates,
}

impl Rates {
    /// Whether none has run or ended lately.
    pub fn is_idle(&self) -> bool {
        self.running == 0 && self.per_second == 0.0
    }

    /// Whether more of them are lost than any site loses.
    pub fn is_losing(&self) -> bool {
        let lost = self.failed_per_second + self.refused_per_second + self.abandoned_per_second;
        lost > NOTABLE_LOSS * self.per_second
    }

    fn new(counts: &Counts, running: usize, covered: Duration) -> Self {
        let rate = |count: u64| rounded(count as f64 / covered.as_secs_f64());
        let mean_ms = || 1000.0 * counts.answer_time.as_secs_f64() / counts.answered() as f64;
        Self {
            running,
            per_second: rate(counts.load.requests),
            failed_per_second: rate(counts.failed),
            refused_per_second: rate(counts.refused),
            abandoned_per_second: rate(counts.given_up),
            mean_ms: (counts.answered() > 0).then(|| rounded(mean_ms())),
        }
    }
}

/// Returns the routes of a pool that have been asked lately, by their names.
pub fn route_rates(bulkhead: &Bulkhead) -> BTreeMap<String, Rates> {
    let now = Instant::now();
    let ((mut routes, covered), mut running) = (Traffic::latest(bulkhead, now), HashMap::default());
    for_each_running(bulkhead, now, |state, _| {
        routes.entry(state.route.key).or_default();
        *running.entry(state.route.key).or_default() += 1;
    });
    let mut named = BTreeMap::<_, (Counts, usize)>::new();
    for (route, counts) in routes {
        let Some(name) = bulkhead.route_name(route) else { continue };
        let sum = named.entry(name).or_default();
        sum.0 += &counts;
        sum.1 += running.get(&route).unwrap_or(&0);
    }
    named.into_iter().map(|(name, it)| (name, Rates::new(&it.0, it.1, covered))).collect()
}

impl Clients {
    /// Returns those that use the most, heaviest first.
    pub(crate) fn heaviest(&self, bulkheads: &Bulkheads) -> Vec<ClientRates> {
        let now = Instant::now();
        let ((mut clients, covered), mut running) = (self.latest(now), HashMap::default());
        for bulkhead in bulkheads.values() {
            // A request that hangs is never counted as finished.
            for_each_running(bulkhead, now, |state, age| {
                let Some(client) = state.client() else { return };
                let (_, counts) =
                    clients.entry(client.number()).or_insert((client, Counts::default()));
                counts.load.worker_time += age.min(covered);
                *running.entry(client.number()).or_default() += 1;
            });
        }
        let mut clients = Vec::from_iter(clients);
        clients.sort_by_key(|(_, (_, counts))| Reverse(counts.weight()));
        let describe = |(number, (client, counts)): &(u64, (ClientId, Counts))| ClientRates {
            client: client.to_string(),
            places: rounded(counts.load.worker_time.div_duration_f64(covered)),
            rates: Rates::new(counts, running.get(number).copied().unwrap_or(0), covered),
        };
        clients.iter().take(MOST_CLIENTS).map(describe).collect()
    }
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
