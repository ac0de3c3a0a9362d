//! A generated site and its traffic. All times are in seconds.
//!
//! It has sixty routes and 200 regular clients, both with Zipf's popularity. A fifth of the requests
//! come from visitors who are seen once. A request takes about 50 ms.

use fastrand::Rng;

use crate::play::{HangEnd, Play, Request, arrivals, log_normal};

const ROUTES: usize = 60;
const REGULARS: usize = 200;
pub(crate) const VALUES: usize = 2000;

const NOUNS: &str = "orders items carts stock prices reviews offers news invoices returns stores \
    brands tags alerts events comments labels teams files keys hooks releases branches members \
    lists filters media reports settings topics";
/// `*` stands for a noun.
const SHAPES: [&str; 9] = [
    "/*",
    "/*/*",
    "/*/{id}",
    "/*/{id}/*",
    "/users/{name}/*",
    "/groups/{name}/*/{id}",
    "/projects/{name}/{name}/*",
    "/projects/{name}/{name}/*/{id}",
    "/projects/{name}/{name}/*/{id}/*",
];

/// When the trouble begins and ends, and when the traffic ends.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    pub(crate) onset: f64,
    pub(crate) cured: f64,
    pub(crate) end: f64,
}

/// Soon after a start, when little has been learned.
pub(crate) const SHORT: Times = Times { onset: 25.0, cured: 45.0, end: 55.0 };
/// Long enough for the application to kill hung workers.
pub(crate) const LONG: Times = Times { onset: 120.0, cured: 180.0, end: 190.0 };

pub(crate) struct Site {
    pub(crate) rng: Rng,
    pub(crate) workers: usize,
    pub(crate) times: Times,
    /// The requests in a second, without trouble.
    pub(crate) rate: f64,
    /// The template and the mean time of each route, busiest first.
    pub(crate) routes: Vec<(String, f64)>,
    pub(crate) words: Vec<String>,
    /// Each request, with the rank of its route.
    pub(crate) requests: Vec<(usize, Request)>,
    visitors: u32,
}

impl Site {
    /// `load` is the share of the workers that are busy.
    pub(crate) fn new(workers: usize, load: f64, times: Times, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let routes = route_table(&mut rng);
        let mean_time =
            routes.iter().enumerate().map(|(rank, it)| it.1 * popularity(rank)).sum::<f64>();
        let word = |_| (0..rng.usize(4..10)).map(|_| rng.lowercase()).collect();
        let words = (0..VALUES).map(word).collect();
        let rate = load * workers as f64 / mean_time;
        let mut site =
            Self { rng, workers, times, rate, routes, words, requests: Vec::new(), visitors: 0 };
        for at in arrivals(rate, 0.0, times.end, &mut site.rng) {
            site.add(at, None, None);
        }
        site
    }

    /// The arrivals of further requests while the trouble lasts.
    pub(crate) fn trouble(&mut self, rate: f64) -> Vec<f64> {
        arrivals(rate, self.times.onset, self.times.cured, &mut self.rng)
    }

    pub(crate) fn zipf(&mut self, count: usize) -> usize {
        (count as f64 + 1.0).powf(self.rng.f64()) as usize - 1
    }

    pub(crate) fn visitor(&mut self) -> Option<u32> {
        self.visitors += 1;
        Some(1000 + self.visitors)
    }

    pub(crate) fn client(&mut self) -> Option<u32> {
        if self.rng.f64() < 0.2 { self.visitor() } else { Some(self.zipf(REGULARS) as u32) }
    }

    /// Adds a request. Its route and the rank of its parameters are random unless they are given.
    pub(crate) fn add(
        &mut self,
        at: f64,
        route: Option<usize>,
        value: Option<usize>,
    ) -> &mut Request {
        let mut left = self.rng.f64();
        let is_drawn = |&rank: &usize| {
            left -= popularity(rank);
            left <= 0.0
        };
        let route = route.or_else(|| (0..ROUTES).find(is_drawn)).unwrap_or(0);
        let (mut target, mean_time) = self.routes[route].clone();
        while let Some((start, end)) = target.find('{').zip(target.find('}')) {
            let rank = value.unwrap_or_else(|| self.zipf(VALUES));
            let is_id = &target[start..=end] == "{id}";
            let text = if is_id { (1000 + rank).to_string() } else { self.words[rank].clone() };
            target.replace_range(start..=end, &text);
        }
        let time = mean_time * log_normal(0.6, &mut self.rng);
        let request = Request::new(at, &target, self.client(), time);
        self.requests.push((route, request));
        &mut self.requests.last_mut().unwrap().1
    }

    /// Adds a request to a route that is not in the table.
    pub(crate) fn add_other(&mut self, request: Request) {
        self.requests.push((usize::MAX, request));
    }

    pub(crate) fn sicken(&mut self, time: f64, is_sick: impl Fn(usize, &Request) -> bool) {
        let sick = self.requests.iter_mut().filter(|(route, request)| is_sick(*route, request));
        sick.for_each(|(_, request)| request.sicken(time));
    }

    /// The application kills a hung worker after 30 s, as gunicorn does. A client waits for 10 s.
    pub(crate) fn play(self) -> Play {
        let Times { onset, cured, end } = self.times;
        let requests = self.requests.into_iter().map(|it| it.1).collect();
        let play = Play::new(self.workers, requests, onset, end);
        Play { cured, hang_end: HangEnd::KilledAfter(30.0), patience: 10.0, ..play }
    }
}

fn popularity(rank: usize) -> f64 {
    const SUM_OVER_ROUTES: f64 = 4.679_87;
    1.0 / (rank as f64 + 1.0) / SUM_OVER_ROUTES
}

fn route_table(rng: &mut Rng) -> Vec<(String, f64)> {
    let nouns: Vec<_> = NOUNS.split_whitespace().collect();
    let mut routes: Vec<(String, f64)> = Vec::new();
    while routes.len() < ROUTES {
        let method =
            if rng.f64() < 0.8 { "GET" } else { ["POST", "PUT", "DELETE"][rng.usize(..3)] };
        let mut template = format!("{method} /api/v1{}", SHAPES[rng.usize(..SHAPES.len())]);
        while template.contains('*') {
            template = template.replacen('*', nouns[rng.usize(..nouns.len())], 1);
        }
        if routes.iter().all(|it| it.0 != template) {
            routes.push((template, (0.051 * log_normal(0.7, rng)).min(0.3)));
        }
    }
    routes
}
