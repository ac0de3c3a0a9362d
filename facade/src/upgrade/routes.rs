//! Hands over the routes that pools have learned, and what is usual for each.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::lifecycle::Bulkheads;
use cofferdam_router::LearnerSnapshot;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
struct SavedRoutes {
    templates: LearnerSnapshot,
    usual: Vec<Usual>,
}

#[derive(Serialize, Deserialize)]
struct Usual {
    route: u64,
    places: f64,
    time: Duration,
}

pub(super) fn save(bulkheads: &Bulkheads) -> BTreeMap<String, Value> {
    bulkheads.iter().filter_map(|(id, pool)| Some((id.clone(), save_pool(pool)?))).collect()
}

fn save_pool(bulkhead: &Bulkhead) -> Option<Value> {
    let templates = bulkhead.routes()?.learner.snapshot();
    let usual = bulkhead.admission.routes(Instant::now()).into_iter().filter_map(|it| {
        Some(Usual { route: it.route, places: it.usual_places, time: it.usual_time? })
    });
    serde_json::to_value(SavedRoutes { templates, usual: usual.collect() }).ok()
}

pub(super) fn restore(saved: BTreeMap<String, Value>, bulkheads: &Bulkheads) {
    for (id, saved) in saved {
        let Some(bulkhead) = bulkheads.get(&id) else { continue };
        match serde_json::from_value(saved) {
            Ok(saved) => restore_pool(saved, bulkhead),
            Err(error) => {
                tracing::warn!(pool = id, %error, "cannot read the old process's routes; learning them again")
            }
        }
    }
}

fn restore_pool(saved: SavedRoutes, bulkhead: &Bulkhead) {
    let Some(routes) = bulkhead.routes() else { return };
    let ids = routes.learner.restore(saved.templates);
    for Usual { route, places, time } in saved.usual {
        if let Some(&route) = ids.get(&route.into()) {
            bulkhead.admission.restore(route.into(), places, time, Instant::now());
        }
    }
}
