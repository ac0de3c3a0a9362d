//! `/api/routes`: the routes that pools have learned, the other labels that are blamed, and
//! their fences.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Blamed;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_pool::admission::{Blame, LabelKind, RouteStats};
use cofferdam_router::RequestPattern;
use cofferdam_telemetry::{Rates, route_rates};
use serde::Serialize;

#[derive(Default, Serialize)]
pub(crate) struct RouteView {
    pub(super) pool: String,
    /// A template, or another label in words.
    pub(super) route: String,
    /// What a rule for these requests would name.
    target: Option<String>,
    is_label: bool,
    fenced: bool,
    queued: usize,
    refused: u64,
    usual_places: f64,
    usual_ms: Option<f64>,
    #[serde(flatten)]
    rates: Rates,
}

impl RouteView {
    fn new(pool: &str, route: String, rates: Rates) -> Self {
        // A rule for the paths that are not learned yet would take the learned ones too.
        let has_rule = !route.starts_with('*') && route.parse::<RequestPattern>().is_ok();
        let target = has_rule.then(|| route.clone());
        Self { pool: pool.to_owned(), route, target, rates, ..Self::default() }
    }

    fn with_stats(mut self, stats: &RouteStats) -> Self {
        self.rates.running = stats.running;
        Self {
            fenced: stats.fenced,
            queued: stats.queued,
            refused: stats.refused,
            usual_places: (stats.usual_places * 100.0).round() / 100.0,
            usual_ms: stats.usual_time.map(milliseconds),
            ..self
        }
    }

    fn with_blame(mut self, blame: &Blame) -> Self {
        self.rates.running = blame.running;
        Self {
            is_label: blame.label.kind != LabelKind::Route,
            fenced: blame.fenced,
            refused: blame.refused,
            usual_ms: blame.usual_time.map(milliseconds),
            ..self
        }
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// Returns the routes in trouble, and then those that usually hold most places.
pub(crate) fn routes(engine: &Engine) -> Vec<RouteView> {
    let mut routes = Vec::new();
    for bulkhead in engine.running.load().bulkheads.values() {
        let (pool, mut rates) = (bulkhead.id(), route_rates(bulkhead));
        if bulkhead.settings.load().auto_fence {
            for stats in bulkhead.admission.routes(Instant::now()) {
                let Some(route) = bulkhead.route_name(stats.route) else { continue };
                let rates = rates.remove(&route).unwrap_or_default();
                routes.push(RouteView::new(pool, route, rates).with_stats(&stats));
            }
        }
        routes.extend(rates.into_iter().map(|(route, rates)| RouteView::new(pool, route, rates)));
    }
    for layer in &engine.registered {
        for (route, stats) in layer.routes() {
            // No rule reaches into the program's own layer.
            let view = RouteView::new(&layer.id, route.to_string(), Rates::default());
            routes.push(RouteView { target: None, ..view.with_stats(&stats) });
        }
    }
    for Blamed { pool, words, blame, .. } in engine.fences.blamed() {
        match routes.iter_mut().find(|it| it.pool == pool && it.route == words) {
            Some(route) => {
                (route.fenced, route.refused) = (blame.fenced, route.refused.max(blame.refused));
            }
            None => routes.push(RouteView::new(&pool, words, Rates::default()).with_blame(&blame)),
        }
    }
    // The route of the paths that are not learned yet matters only while it has some.
    routes.retain(|it| {
        !(it.route.starts_with("* ") && it.rates.is_idle() && it.queued == 0) || it.fenced
    });
    // Whole places, so that small changes do not shuffle the list.
    let rank = |it: &RouteView| {
        Reverse((it.fenced, it.is_label, it.rates.is_losing(), it.usual_places as usize))
    };
    routes.sort_by(|a, b| (rank(a), &a.pool, &a.route).cmp(&(rank(b), &b.pool, &b.route)));
    routes
}
