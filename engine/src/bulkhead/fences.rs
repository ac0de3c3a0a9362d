//! The one list of all that has fences: pools, upstreams and registered layers.
//!
//! One loop ticks them and logs their changes. Routes, incidents and metrics read the same list.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{Handle, now, sleep};
use cofferdam_pool::admission::{Admission, Blame, FenceChange, FenceEvent, Label, LabelKind};
use parking_lot::Mutex;

const TICK_INTERVAL: Duration = Duration::from_millis(250);

/// The owner of an [`Admission`]. It leaves the list when it is dropped.
pub trait Fenced: Send + Sync {
    /// Its name in the log.
    fn id(&self) -> &str;

    fn admission(&self) -> &Admission;

    fn route_name(&self, route: u64) -> Option<String>;

    /// False once it has been replaced or removed. Its fences then count as lifted, but it is
    /// still ticked for the requests that it has left.
    fn is_current(&self) -> bool {
        true
    }

    /// Returns the ids of the pools whose requests for `route` it admits.
    fn pools(&self, _route: u64) -> Vec<String> {
        vec![self.id().into()]
    }

    fn tick(&self, now: Instant) -> Vec<FenceEvent> {
        self.admission().tick(now)
    }
}

impl dyn Fenced {
    fn route_words(&self, route: u64) -> String {
        self.route_name(route).unwrap_or_else(|| "a rare route".into())
    }
}

/// Returns the one number by which the journal knows a label.
pub(crate) fn label_key(label: Label) -> u64 {
    label.number ^ ((label.kind as u64) << 56)
}

/// A label that explains late requests of a pool, there or at one of its upstreams.
pub struct Blamed {
    pub pool: String,
    pub words: String,
    /// The route of its first late request.
    pub route: String,
    pub blame: Blame,
}

pub struct Fences {
    entries: Mutex<Vec<Entry>>,
    reactor: Handle,
    ticking: Once,
}

struct Entry {
    owner: Weak<dyn Fenced>,
    /// The words for each fence that is up, since an unlearned route's name can change.
    raised: HashMap<Label, String>,
}

impl Fences {
    pub(crate) fn new(reactor: Handle) -> Arc<Self> {
        Arc::new(Self { entries: Mutex::default(), reactor, ticking: Once::new() })
    }

    /// Lists `owner`, unless it is listed.
    pub fn add(self: &Arc<Self>, owner: &Arc<impl Fenced + 'static>) {
        let owner = Arc::downgrade(owner) as Weak<dyn Fenced>;
        let mut entries = self.entries.lock();
        if !entries.iter().any(|it| it.owner.ptr_eq(&owner)) {
            entries.push(Entry { owner, raised: HashMap::new() });
        }
        let fences = Arc::downgrade(self);
        self.ticking.call_once(|| {
            self.reactor.spawn(|| async move {
                while let Some(()) = fences.upgrade().map(|it| it.tick()) {
                    sleep(TICK_INTERVAL).await;
                }
            });
        });
    }

    fn tick(&self) {
        let tick = |entry: &mut Entry| entry.owner.upgrade().map(|it| entry.tick(&*it)).is_some();
        self.entries.lock().retain_mut(tick);
    }

    /// Returns what is blamed now, each label once for each pool, and the fenced ones first.
    pub fn blamed(&self) -> Vec<Blamed> {
        let owners: Vec<_> =
            self.entries.lock().iter().filter_map(|it| it.owner.upgrade()).collect();
        let mut all = Vec::new();
        for owner in owners.iter().filter(|it| it.is_current()) {
            for blame in owner.admission().blamed(Instant::now()) {
                let route = owner.route_words(blame.route);
                let words = blame.label.words(blame.name.as_deref(), &route);
                let of = |pool| Blamed {
                    pool,
                    words: words.clone(),
                    route: route.clone(),
                    blame: blame.clone(),
                };
                all.extend(owner.pools(blame.route).into_iter().map(of));
            }
        }
        all.sort_by_key(|it| !it.blame.fenced);
        let mut seen = HashSet::new();
        all.retain(|it| seen.insert((it.pool.clone(), it.blame.label)));
        all
    }
}

impl Entry {
    fn tick(&mut self, owner: &(dyn Fenced + 'static)) {
        for FenceEvent { change, label, name, route, running, .. } in owner.tick(now()) {
            let words = (self.raised.remove(&label))
                .unwrap_or_else(|| label.words(name.as_deref(), &owner.route_words(route)));
            let what = if label.kind == LabelKind::Route { "Route" } else { "Label" };
            let (pool, shown) = (owner.id().escape_debug(), words.escape_debug());
            let state = format!("{what} {shown} holds {running} places in pool {pool}");
            if change == FenceChange::Raised {
                tracing::info!("{state}. It is fenced, so that other requests keep their places.");
                self.raised.insert(label, words);
            } else {
                tracing::info!("{state}. The fence has lifted.");
            }
        }
    }
}
