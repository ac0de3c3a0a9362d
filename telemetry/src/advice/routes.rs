//! A pool's recent load, by learned route.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_router::{Learner, RouteId, Template};

use crate::traffic::{Load, RouteKey, RouteRecord, Traffic, Window, for_each_running};

/// What a service group could say about a route.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    pub(super) app: String,
    /// Escaped, below the context path, with parameters in braces.
    pub(super) segments: Vec<String>,
    /// How many of them are its handler's URI.
    pub(super) handler_depth: usize,
    pub(super) method: Option<String>,
    /// `name=value`, escaped.
    pub(super) query: Option<String>,
}

/// The age and the path of each request that runs now.
type Running = HashMap<RouteKey, Vec<(Duration, String)>>;

/// Returns the recent requests with those that run now, since one that is stuck may never finish.
/// Requests whose route cannot be named count only in the window's total.
pub(super) fn observe(bulkhead: &Bulkhead, now: Instant) -> (Window, Vec<(Route, Load)>) {
    let (mut window, mut running) = (Traffic::recent(bulkhead, now), Running::new());
    for_each_running(bulkhead, now, |state, age| {
        let key = window.add_running(state, age);
        running.entry(key).or_default().push((age, state.route.path().to_owned()));
    });

    let mut loads = BTreeMap::<_, Load>::new();
    if let Some(routes) = bulkhead.routes() {
        for (key, record) in window.routes() {
            if let Some(template) = template(&routes.learner, key, running.get(key)) {
                *loads.entry(Route::new(&template, record)).or_default() += record.counts.load;
            }
        }
    }
    (window, loads.into_iter().collect())
}

/// A route that hangs at first sight is never learned, so its oldest requests have to name it.
fn template(
    learner: &Learner,
    key: &RouteKey,
    running: Option<&Vec<(Duration, String)>>,
) -> Option<Template> {
    let learned = learner.template(key.route.into());
    if RouteId::from(key.route).is_learned() {
        return learned;
    }
    let running = running?;
    let oldest = running.iter().map(|(age, _)| *age).max()?;
    let paths = running.iter().filter(|(age, _)| *age >= oldest / 2).map(|(_, path)| path.as_str());
    let guess = Template::covering(paths);
    // If only the method or the `fence-by` value is new, the learner can name that too.
    Some(learned.filter(|it| !it.is_prefix() && it.path() == guess.path()).unwrap_or(guess))
}

impl Route {
    fn new(template: &Template, record: &RouteRecord) -> Self {
        let context_depth = segments(&record.app.context_path).count();
        Self {
            app: record.app.id.clone(),
            segments: segments(template.path()).skip(context_depth).map(str::to_owned).collect(),
            handler_depth: record.handler_depth.saturating_sub(context_depth),
            method: template.method().map(str::to_owned),
            query: template.query().map(|(name, value)| format!("{name}={value}")),
        }
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}
