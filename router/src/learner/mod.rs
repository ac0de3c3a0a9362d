//! Learns an application's routes from its traffic.
//!
//! The table is a tree of segments, with methods and `fence-by` values as its leaves. A part enters
//! it after a few good answers. `shape` guesses which segments are data, `vocabulary` corrects the
//! guess from how often new words arrive, `table::siblings` from what follows them, and `pending`
//! keeps unknown paths apart.

mod key;
mod parts;
mod pending;
mod shape;
mod table;
mod tally;
mod template;
mod vocabulary;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard, ShardedLockWriteGuard};
use key::Key;
use parts::Parts;
use pending::{Guess, Pending, Unknown};
#[cfg(feature = "serde")]
pub use table::snapshot::LearnerSnapshot;
use table::{Found, Table};
use template::Label;
pub use template::Template;

use crate::Parameters;

/// Names a route. A template has the same id in every learner of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RouteId(u64);

impl RouteId {
    /// Whether the route stands for one template, and not for paths that are not known yet.
    pub fn is_learned(self) -> bool {
        !Key(self.0).is_shared()
    }
}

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

/// What a learner makes of one request.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Classified {
    /// Its route.
    pub route: RouteId,
    /// If `route` is not learned, the one that it is likely to have once it is.
    pub likely_route: Option<RouteId>,
    /// The segments of its path that are data.
    pub parameters: Parameters,
    /// Whether its answer would teach nothing, so that [`Learner::observe`] can be left out.
    pub is_settled: bool,
}

/// The header or query parameter whose value is part of a route.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FenceBy {
    /// A template shows a hash of the value, which may be a secret.
    Header(String),
    /// A template shows the value, unless it or the parameter's name suggests a secret.
    Query(String),
}

/// Sorts requests into routes, and learns the routes from the answers.
///
/// A known route costs no allocation and no lock that threads contend for. A learner holds under 10 MB, and has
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
    table: ShardedLock<Table>,
    /// Locked after `table`.
    pending: Mutex<Pending>,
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
        static LEARNERS: AtomicU64 = AtomicU64::new(0);
        let spare = Key::ROOT.then(u8::MAX, &LEARNERS.fetch_add(1, Relaxed).to_le_bytes()).shared();
        let (table, pending) = (ShardedLock::new(Table::new()), Mutex::new(Pending::new(spare)));
        Self { table, pending, fence_by: None, created: Instant::now() }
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

    /// The route of a request that is about to be served. Call [`release`](Self::release) later.
    pub fn classify(
        &self,
        method: &str,
        path: &str,
        fence_by: Option<&[u8]>,
        now: Instant,
    ) -> RouteId {
        self.classify_fully(method, path, fence_by, now).route
    }

    /// Like [`classify`](Self::classify), with all that it finds.
    pub fn classify_fully(
        &self,
        method: &str,
        path: &str,
        fence_by: Option<&[u8]>,
        now: Instant,
    ) -> Classified {
        let (parts, now) = (Parts::new(method, path, fence_by), self.seconds(now));
        if parts.is_call && self.read().wants_call(parts, now) {
            self.write().add_call(Parts::new(method, path, None), now);
        }
        self.find(parts, now, |request| self.pending().add(request, now))
    }

    /// The route that a request has now. Unlike [`classify`](Self::classify), it changes nothing.
    pub fn peek(&self, method: &str, path: &str, fence_by: Option<&[u8]>) -> RouteId {
        let parts = Parts::new(method, path, fence_by);
        self.find(parts, 0, |request| self.pending().route_for(request)).route
    }

    /// Says that a request which was given `route` is not hanging: it was answered or refused.
    pub fn release(&self, route: RouteId, method: &str, path: &str, fence_by: Option<&[u8]>) {
        if !route.is_learned() {
            let guess = Guess::of(Parts::new(method, path, fence_by));
            self.pending().remove(Key(route.0), &guess);
        }
    }

    /// Learns from an answer that has ended. Only a status below 400 teaches anything.
    pub fn observe(
        &self,
        method: &str,
        path: &str,
        fence_by: Option<&[u8]>,
        status: u16,
        now: Instant,
    ) {
        let parts = Parts::new(method, path, fence_by);
        if status >= 400 || !self.read().confirm(parts) {
            return;
        }
        let now = self.seconds(now);
        let was_unknown = matches!(self.read().find(parts, now).0, Found::Unknown { .. });
        self.write().learn(parts, now);
        if was_unknown {
            let guess = Guess::of(parts);
            self.pending().remove_all(&guess);
        }
    }

    /// What a route stands for, unless it has been forgotten. A route for unknown paths is named
    /// after the requests that hang on it, if they are alike. A
    /// [likely route](Classified::likely_route) has a name while one of its requests is unanswered.
    pub fn template(&self, route: RouteId) -> Option<Template> {
        let (table, key, by) = (self.read(), Key(route.0), self.fence_by.as_ref());
        if route.is_learned() {
            return Some(match table.labels(key) {
                Some(labels) => Template::new(&labels, false, by),
                None => Template::new(&Vec::from_iter(self.pending().guessed(key)?), false, by),
            });
        }
        Some(match self.pending().repeated_on(key) {
            Some(labels) => {
                let is_prefix = labels.iter().all(Label::is_segment);
                Template::new(&Vec::from_iter(labels), is_prefix, by)
            }
            None => Template::new(&table.labels(key.prefix()).unwrap_or_default(), true, by),
        })
    }

    /// What it has learned, for a learner in another process.
    #[cfg(feature = "serde")]
    pub fn snapshot(&self) -> LearnerSnapshot {
        self.read().snapshot()
    }

    /// Takes over what another learner had learned. Returns the id that each of its routes has here.
    #[cfg(feature = "serde")]
    pub fn restore(
        &self,
        snapshot: LearnerSnapshot,
    ) -> std::collections::HashMap<RouteId, RouteId> {
        let ids = self.write().restore(snapshot).into_iter();
        ids.map(|(old, new)| (RouteId(old), RouteId(new.0))).collect()
    }

    fn find(
        &self,
        parts: Parts<'_>,
        now: u32,
        unknown: impl FnOnce(&Unknown<'_>) -> Key,
    ) -> Classified {
        let (found, mut parameters) = self.read().find(parts, now);
        match found {
            Found::Route { key, is_settled } => {
                Classified { route: RouteId(key.0), likely_route: None, parameters, is_settled }
            }
            Found::Unknown { prefix, known_parts } => {
                let request =
                    Unknown { guess: Guess::of(parts), known_parts, shared: prefix.shared() };
                request.guess.mark(&mut parameters);
                let (route, likely_route) =
                    (RouteId(unknown(&request).0), Some(RouteId(request.guess.key().0)));
                Classified { route, likely_route, parameters, is_settled: false }
            }
        }
    }

    fn seconds(&self, now: Instant) -> u32 {
        now.saturating_duration_since(self.created).as_secs().try_into().unwrap_or(u32::MAX)
    }

    fn read(&self) -> ShardedLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> ShardedLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
