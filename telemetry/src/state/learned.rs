//! Hands to another process the routes that pools have learned, and what is usual for each.

use std::collections::{BTreeMap, HashMap};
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

/// Returns what each pool has learned, by its id.
pub fn save(bulkheads: &Bulkheads) -> BTreeMap<String, Value> {
    bulkheads.iter().filter_map(|(id, pool)| Some((id.clone(), save_pool(pool)?))).collect()
}

fn save_pool(bulkhead: &Bulkhead) -> Option<Value> {
    let templates = bulkhead.routes()?.learner.snapshot();
    let usual = bulkhead.admission.routes(Instant::now()).into_iter().filter_map(|it| {
        Some(Usual { route: it.route, places: it.usual_places, time: it.usual_time? })
    });
    serde_json::to_value(SavedRoutes { templates, usual: usual.collect() }).ok()
}

/// Returns the new number of each saved route, by the id of its pool.
pub fn restore(
    saved: BTreeMap<String, Value>,
    bulkheads: &Bulkheads,
) -> BTreeMap<String, HashMap<u64, u64>> {
    let restored = saved.into_iter().filter_map(|(id, saved)| {
        let bulkhead = bulkheads.get(&id)?;
        let saved = serde_json::from_value(saved).inspect_err(|error| {
            tracing::warn!(pool = id, %error, "cannot read the old process's routes; learning them again")
        });
        Some((id, restore_pool(saved.ok()?, bulkhead)?))
    });
    restored.collect()
}

fn restore_pool(saved: SavedRoutes, bulkhead: &Bulkhead) -> Option<HashMap<u64, u64>> {
    let ids = bulkhead.routes()?.learner.restore(saved.templates);
    let ids: HashMap<u64, u64> =
        ids.into_iter().map(|(old, new)| (old.into(), new.into())).collect();
    for Usual { route, places, time } in saved.usual {
        if let Some(&route) = ids.get(&route) {
            bulkhead.admission.restore(route, places, time, Instant::now());
        }
    }
    Some(ids)
}
