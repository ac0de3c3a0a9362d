//! The one list of all that has fences: pools, upstreams and registered layers.
//!
//! One loop ticks them and sends their alerts. Routes, incidents and metrics read the same list.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{Handle, now, sleep};
use cofferdam_monitor::{Alert, AlertSender, Phase};
use cofferdam_pool::admission::{Admission, Blame, FenceChange, FenceEvent, Label, LabelKind};
use parking_lot::Mutex;

const TICK_INTERVAL: Duration = Duration::from_millis(250);

/// The owner of an [`Admission`]. It leaves the list when it is dropped.
pub trait Fenced: Send + Sync {
    /// Its name in alerts.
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
    fn words(&self, label: Label, name: Option<&str>, route: u64) -> String {
        label.words(name, self.route_name(route).as_deref().unwrap_or("a rare route"))
    }
}

/// A label that explains late requests of a pool, there or at one of its upstreams.
pub struct Blamed {
    pub pool: String,
    pub words: String,
    pub blame: Blame,
}

pub struct Fences {
    entries: Mutex<Vec<Entry>>,
    alerts: AlertSender,
    reactor: Handle,
    ticking: Once,
}

struct Entry {
    owner: Weak<dyn Fenced>,
    id: String,
    places: usize,
    /// Each fence that is up, and its words, since an unlearned route's name can change.
    raised: HashMap<Label, (String, FenceEvent)>,
    /// Whether the alerts say that those are up.
    is_reported: bool,
}

impl Fences {
    pub(crate) fn new(reactor: Handle, alerts: AlertSender) -> Arc<Self> {
        Arc::new(Self { entries: Mutex::default(), alerts, reactor, ticking: Once::new() })
    }

    /// Lists `owner`, unless it is listed.
    pub fn add(self: &Arc<Self>, owner: &Arc<impl Fenced + 'static>) {
        let (id, owner) = (owner.id().into(), Arc::downgrade(owner) as Weak<dyn Fenced>);
        let mut entries = self.entries.lock();
        if !entries.iter().any(|it| it.owner.ptr_eq(&owner)) {
            entries.push(Entry { owner, id, places: 0, raised: HashMap::new(), is_reported: true });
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
        self.entries.lock().retain_mut(|entry| {
            let owner = entry.owner.upgrade();
            let is_current = owner.as_ref().is_some_and(|it| it.is_current());
            if std::mem::replace(&mut entry.is_reported, is_current) != is_current {
                let phase = if is_current { Phase::Raised } else { Phase::Recovered };
                for (words, event) in entry.raised.values() {
                    self.alerts.send(entry.alert(phase, words, event));
                }
            }
            owner.inspect(|owner| entry.tick(&**owner, &self.alerts)).is_some()
        });
    }

    /// Returns what is blamed now, each label once for each pool, and the fenced ones first.
    pub fn blamed(&self) -> Vec<Blamed> {
        let owners: Vec<_> =
            self.entries.lock().iter().filter_map(|it| it.owner.upgrade()).collect();
        let mut all = Vec::new();
        for owner in owners.iter().filter(|it| it.is_current()) {
            for blame in owner.admission().blamed(Instant::now()) {
                let words = owner.words(blame.label, blame.name.as_deref(), blame.route);
                let of = |pool| Blamed { pool, words: words.clone(), blame: blame.clone() };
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
    fn tick(&mut self, owner: &(dyn Fenced + 'static), alerts: &AlertSender) {
        for event in owner.tick(now()) {
            self.places = owner.admission().stats().places;
            let words = match self.raised.remove(&event.label) {
                Some((words, _)) => words,
                None => owner.words(event.label, event.name.as_deref(), event.route),
            };
            let is_raised = event.change == FenceChange::Raised;
            if self.is_reported {
                let phase = if is_raised { Phase::Raised } else { Phase::Recovered };
                alerts.send(self.alert(phase, &words, &event));
            }
            if is_raised {
                self.raised.insert(event.label, (words, event));
            }
        }
    }

    fn alert(&self, phase: Phase, words: &str, event: &FenceEvent) -> Alert {
        Alert::fence(phase, &self.id, words, event.running, self.places, event.usual_time)
            .of_label(event.label.kind != LabelKind::Route)
    }
}
