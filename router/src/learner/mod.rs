//! Learns an application's routes from its traffic.
//!
//! The table is a tree of segments, with methods and `fence-by` values as its leaves. A part enters
//! it after a few good answers. `shape` guesses which segments are data, `vocabulary` corrects the
//! guess from how often new words arrive, and `trial` keeps unknown paths apart.

mod key;
mod parts;
mod shape;
mod table;
mod tally;
mod template;
mod trial;
mod vocabulary;

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Instant;

use key::Key;
use parts::Parts;
use table::{Found, Table};
pub use template::Template;
use trial::Trials;

/// Turns the key of a prefix into that of the route for unknown paths below it, and back.
const UNKNOWN_BELOW: u64 = 0x9e37_79b9_7f4a_7c15;

/// Names a route. A template has the same id in every learner of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RouteId(u64);

impl From<RouteId> for u64 {
    fn from(id: RouteId) -> u64 {
        id.0
    }
}

impl From<u64> for RouteId {
    fn from(id: u64) -> RouteId {
        RouteId(id)
    }
}

/// The header or query parameter whose value is part of a route.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FenceBy {
    /// A template shows a hash of the value, which may be a secret.
    Header(String),
    /// A template shows the value.
    Query(String),
}

/// Sorts requests into routes, and learns the routes from the answers.
///
/// A known route costs no allocation and no exclusive lock. A learner holds under 10 MB, and has
/// fewer than 30,000 routes at a time. Paths are given in canonical form.
///
/// ```
/// # use std::time::Instant;
/// let (learner, now) = (cofferdam_router::Learner::new(), Instant::now());
/// for path in ["/users/1/export", "/users/2/export", "/users/3/export"] {
///     learner.observe("GET", path, None, 200, now);
/// }
/// let route = learner.classify("GET", "/users/4/export", None, now);
/// assert_eq!(learner.template(route).unwrap().to_string(), "GET /users/{id}/export");
/// ```
#[derive(Debug)]
pub struct Learner {
    table: RwLock<Table>,
    /// Locked after `table`.
    trials: Mutex<Trials>,
    /// The routes that `trials` lends. A copy, so that other routes need not take its lock.
    spare_routes: [Key; 2],
    fence_by: Option<FenceBy>,
    created: Instant,
}

impl Default for Learner {
    fn default() -> Self {
        Self::new()
    }
}

impl Learner {
    /// A learner that knows no route.
    pub fn new() -> Self {
        let trials = Trials::new();
        Self {
            table: RwLock::new(Table::new()),
            spare_routes: trials.routes,
            trials: Mutex::new(trials),
            fence_by: None,
            created: Instant::now(),
        }
    }

    /// Says where the `fence_by` values come from, so that templates can show them.
    #[must_use]
    pub fn fence_by(self, source: FenceBy) -> Self {
        Self { fence_by: Some(source), ..self }
    }

    /// Says that an application starts at `path`, so that many words right below it are taken
    /// for routes and not for names. Call it before the application's first request.
    pub fn add_context(&self, path: &str) {
        self.write().add_root(path);
    }

    /// The route of a request that is about to be served.
    pub fn classify(
        &self,
        method: &str,
        path: &str,
        fence_by: Option<&[u8]>,
        now: Instant,
    ) -> RouteId {
        let now = self.seconds(now);
        let found = self.read().find(Parts::new(method, path, fence_by), now);
        match found {
            Found::Route(key) => RouteId(key.0),
            Found::Unknown { prefix, part, key } => {
                let spare = self.trials().route(prefix, part, key, now);
                RouteId(spare.map_or(prefix.0 ^ UNKNOWN_BELOW, |spare| spare.0))
            }
        }
    }

    /// Learns from an answer that has ended. Only a status below 400 makes a route.
    pub fn observe(
        &self,
        method: &str,
        path: &str,
        fence_by: Option<&[u8]>,
        status: u16,
        now: Instant,
    ) {
        // A gateway makes these up, while the application may still be working on the request.
        if matches!(status, 502..=504) {
            return;
        }
        let parts = Parts::new(method, path, fence_by);
        let is_good = status < 400;
        if is_good && !self.read().confirm(parts) {
            return;
        }
        let now = self.seconds(now);
        if is_good {
            let mut table = self.write();
            self.end_trial(&table, parts, now);
            table.learn(parts, now);
        } else {
            self.end_trial(&self.read(), parts, now);
        }
    }

    /// What a route stands for, unless it has been forgotten.
    pub fn template(&self, route: RouteId) -> Option<Template> {
        let (table, by) = (self.read(), self.fence_by.as_ref());
        if let Some(trial) = self.trials().on_route(Key(route.0)) {
            let mut labels = table.labels(trial.prefix)?;
            labels.push(&trial.label);
            return Some(Template::new(&labels, trial.key, trial.label.is_segment(), by));
        }
        let template =
            |key, is_prefix| Some(Template::new(&table.labels(key)?, key, is_prefix, by));
        template(Key(route.0 ^ UNKNOWN_BELOW), true).or_else(|| template(Key(route.0), false))
    }

    /// Whether the route stands for one template, and not for whatever is unknown.
    pub fn is_learned(&self, route: RouteId) -> bool {
        self.read().labels(Key(route.0)).is_some()
    }

    /// Says that a classified request was refused or dropped, so that it is not taken for hung.
    pub fn cancel(&self, route: RouteId) {
        if let Some(index) = self.spare_routes.iter().position(|spare| spare.0 == route.0) {
            self.trials().cancel(index);
        }
    }

    /// The route that a request has now. Unlike [`classify`](Self::classify), it changes nothing.
    pub fn peek(&self, method: &str, path: &str, fence_by: Option<&[u8]>, now: Instant) -> RouteId {
        let found = self.read().find(Parts::new(method, path, fence_by), 0);
        match found {
            Found::Route(key) => RouteId(key.0),
            Found::Unknown { prefix, key, .. } => {
                let spare = self.trials().route_of(key, self.seconds(now));
                RouteId(spare.map_or(prefix.0 ^ UNKNOWN_BELOW, |spare| spare.0))
            }
        }
    }

    fn end_trial(&self, table: &Table, parts: Parts<'_>, now: u32) {
        if let Found::Unknown { key, .. } = table.find(parts, now) {
            self.trials().end(key);
        }
    }

    fn seconds(&self, now: Instant) -> u32 {
        now.saturating_duration_since(self.created).as_secs().try_into().unwrap_or(u32::MAX)
    }

    fn read(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn trials(&self) -> MutexGuard<'_, Trials> {
        self.trials.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
