//! `/api/routes`: the routes that pools have learned, the other labels that are blamed, and
//! their fences.

use std::cmp::Reverse;
use std::time::Instant;

use cofferdam_engine::bulkhead::Blamed;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_pool::admission::{Blame, LabelKind, RouteStats};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct RouteView {
    pub(super) pool: String,
    /// A template, or another label in words.
    pub(super) route: String,
    is_label: bool,
    fenced: bool,
    running: usize,
    queued: usize,
    refused: u64,
    usual_places: f64,
    usual_ms: Option<f64>,
}

impl RouteView {
    fn new(pool: &str, route: String, stats: &RouteStats) -> Self {
        Self {
            pool: pool.to_owned(),
            route,
            is_label: false,
            fenced: stats.fenced,
            running: stats.running,
            queued: stats.queued,
            refused: stats.refused,
            usual_places: (stats.usual_places * 100.0).round() / 100.0,
            usual_ms: stats.usual_time.map(|time| time.as_micros() as f64 / 1000.0),
        }
    }

    fn of_blame(pool: String, words: String, blame: &Blame) -> Self {
        Self {
            pool,
            route: words,
            is_label: blame.label.kind != LabelKind::Route,
            fenced: blame.fenced,
            running: blame.running,
            queued: 0,
            refused: blame.refused,
            usual_places: 0.0,
            usual_ms: blame.usual_time.map(|time| time.as_micros() as f64 / 1000.0),
        }
    }
}

/// Returns the fenced routes, and then the others, those that usually hold most places first.
pub(crate) fn routes(engine: &Engine) -> Vec<RouteView> {
    let mut routes = Vec::new();
    for bulkhead in engine.running.load().bulkheads.values() {
        if !bulkhead.settings.load().auto_fence {
            continue;
        }
        for stats in bulkhead.admission.routes(Instant::now()) {
            let Some(route) = bulkhead.route_name(stats.route) else { continue };
            routes.push(RouteView::new(bulkhead.id(), route, &stats));
        }
    }
    for layer in &engine.registered {
        for (route, stats) in layer.routes() {
            routes.push(RouteView::new(&layer.id, route.to_string(), &stats));
        }
    }
    for Blamed { pool, words, blame, .. } in engine.fences.blamed() {
        match routes.iter_mut().find(|it| it.pool == pool && it.route == words) {
            Some(route) => {
                (route.fenced, route.refused) = (blame.fenced, route.refused.max(blame.refused));
            }
            None => routes.push(RouteView::of_blame(pool, words, &blame)),
        }
    }
    // Whole places, so that small changes do not shuffle the list.
    let rank = |it: &RouteView| Reverse((it.fenced, it.is_label, it.usual_places as usize));
    routes.sort_by(|a, b| (rank(a), &a.pool, &a.route).cmp(&(rank(b), &b.pool, &b.route)));
    routes
}
