//! Keeps incidents, rules, and what was learned and blamed, in the state folder.
//!
//! | File | Holds | Written |
//! |---|---|---|
//! | `key.json` | The key of the hashes that stand for clients and labels | Once |
//! | `incidents.json` | The last 1,000 incidents | When one begins or ends |
//! | `open-incidents.json` | Newer figures of the open ones | Each second in which they change |
//! | `rules.json`, `changes.json` | The operator's rules, and the record | By the admin, before it answers |
//! | `pools.json` | Routes, usual times and hung requests | When the last change, and every 30 s |

mod folder;
mod hung;
pub mod learned;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use cofferdam_engine::lifecycle::{Bulkheads, Change, Commit, Engine, Extension, Sampler};
use cofferdam_engine::operator_rules::OperatorRules;
use cofferdam_engine::spec::ServerSpec;
use cofferdam_engine::{Outcome, ServerError};
use cofferdam_monitor::journal::Incident;
pub use folder::StateFolder;
use hung::{HungRequests, Inherited};
use parking_lot::Mutex;
pub use rules::SavedRule;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const INTERVAL: Duration = Duration::from_secs(1);
const POOLS_INTERVAL: Duration = Duration::from_secs(30);
/// After a longer stop, the application has most likely been restarted too.
const HUNG_FOR: Duration = Duration::from_secs(600);
/// A disk that hangs must not hold up the exit.
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct SavedPools {
    /// Since the Unix epoch.
    at: Duration,
    routes: BTreeMap<String, Value>,
    hung: BTreeMap<String, Vec<HungRequests>>,
}

/// Reads the state folder at the start, and then keeps it current from a thread of its own.
pub struct StateKeeper {
    folder: Arc<StateFolder>,
    sampler: Arc<Sampler>,
    /// What is still to be given to the pools.
    pools: Mutex<Option<SavedPools>>,
    inherited: Mutex<Vec<Inherited>>,
    /// Dropping the first stops the thread, which then drops the other end of the second.
    thread: Mutex<Option<(mpsc::Sender<Infallible>, mpsc::Receiver<Infallible>)>>,
}

impl StateKeeper {
    /// Call it before anything hashes a label. Give the result to the engine as an extension.
    pub fn open(
        folder: Arc<StateFolder>,
        sampler: Arc<Sampler>,
        rules: &OperatorRules,
    ) -> Arc<Self> {
        folder.remove_unfinished();
        let saved_key = folder.load("key");
        let key = cofferdam_router::hash_key(saved_key);
        if saved_key.is_none() {
            folder.save("key", &key);
        }
        folder.restore_rules(rules);
        // A later copy of an incident replaces an earlier one.
        let incidents =
            ["incidents", "open-incidents"].map(|name| folder.load::<Vec<Incident>>(name));
        let incidents = incidents.into_iter().flatten().flatten().map(|it| (it.id, it));
        sampler.journal().restore(sampler.now(), BTreeMap::from_iter(incidents).into_values());
        let pools = Mutex::new(folder.load("pools"));
        Arc::new(Self {
            folder,
            sampler,
            pools,
            inherited: Mutex::default(),
            thread: Mutex::default(),
        })
    }

    /// Begins to save, once the engine has started.
    pub fn follow(&self, engine: &Arc<Engine>) -> io::Result<()> {
        let ((keep_running, stopped), (running, ended)) = (mpsc::channel(), mpsc::channel());
        *self.thread.lock() = Some((keep_running, ended));
        let mut inherited = std::mem::take(&mut *self.inherited.lock());
        let (engine, mut saver) = (Arc::downgrade(engine), Saver::new(&self.folder, engine));
        thread::Builder::new().name("state".into()).spawn(move || {
            let (_running, mut is_last) = (running, false);
            while !is_last {
                is_last = !matches!(stopped.recv_timeout(INTERVAL), Err(RecvTimeoutError::Timeout));
                // After an upgrade the folder is the new process's.
                let engine = engine.upgrade().filter(|it| !it.shared.has_successor());
                let Some(engine) = engine else { return };
                inherited.retain_mut(Inherited::make_room_for_probe);
                saver.save_incidents(&engine.sampler);
                saver.save_pools(&engine, is_last);
            }
        })?;
        Ok(())
    }
}

impl Extension for StateKeeper {
    fn own_paths(&self, _: &ServerSpec) -> Vec<PathBuf> {
        vec![self.folder.path().into()]
    }

    fn prepare<'a>(&'a self, _: Change<'a>) -> Result<Commit<'a>, ServerError> {
        Ok(Box::new(|| ()))
    }

    fn before_serving(&self, engine: &Engine, bulkheads: &Bulkheads) {
        // The old process of an upgrade hands over its routes and its running requests itself.
        let is_upgrade = engine.settings.upgrades.as_ref().is_some_and(|it| it.has_predecessor());
        let Some(saved) = self.pools.lock().take().filter(|_| !is_upgrade) else { return };
        let mut numbers = learned::restore(saved.routes, bulkheads);
        if self.sampler.now().saturating_sub(saved.at) > HUNG_FOR {
            return;
        }
        for (id, hung) in saved.hung {
            let Some(bulkhead) = bulkheads.get(&id) else { continue };
            let numbers: HashMap<_, _> = numbers.remove(&id).unwrap_or_default();
            let renumber = |route| numbers.get(&route).copied().unwrap_or(route);
            let restored = hung.into_iter().filter_map(|it| it.restore(bulkhead, renumber));
            self.inherited.lock().extend(restored);
        }
    }

    fn close(&self, _: &Outcome) {
        if let Some((keep_running, ended)) = self.thread.lock().take() {
            drop(keep_running);
            let Err(_) = ended.recv_timeout(LAST_SAVE_TIMEOUT);
        }
    }
}

/// Remembers what the files hold, so that only changes are written.
struct Saver {
    folder: Arc<StateFolder>,
    newest_incident: Option<u64>,
    open_incidents: Vec<Incident>,
    hung: BTreeMap<String, Vec<HungRequests>>,
    pools_saved_at: Duration,
}

impl Saver {
    fn new(folder: &Arc<StateFolder>, engine: &Engine) -> Self {
        Self {
            folder: Arc::clone(folder),
            newest_incident: None,
            open_incidents: Vec::new(),
            hung: BTreeMap::new(),
            pools_saved_at: engine.sampler.now(),
        }
    }

    fn save_incidents(&mut self, sampler: &Sampler) {
        let journal = sampler.journal();
        let open: Vec<_> = journal.incidents().filter(|it| it.ended.is_none()).cloned().collect();
        let newest = journal.incidents().next().map(|it| it.id);
        let are_same_open =
            open.iter().map(|it| it.id).eq(self.open_incidents.iter().map(|it| it.id));
        let all = (newest != self.newest_incident || !are_same_open)
            .then(|| Vec::from_iter(journal.incidents().cloned()));
        drop(journal);
        if all.is_none() && open == self.open_incidents {
            return;
        }
        // In this order, a kill between the two loses no incident.
        if all.is_none_or(|all| self.folder.save("incidents", &all))
            && self.folder.save("open-incidents", &open)
        {
            (self.newest_incident, self.open_incidents) = (newest, open);
        }
    }

    fn save_pools(&mut self, engine: &Engine, is_last: bool) {
        let (now, running) = (engine.sampler.now(), engine.running.load_full());
        let hung = running.bulkheads.iter().map(|(id, pool)| (id.clone(), HungRequests::of(pool)));
        let mut hung: BTreeMap<_, _> = hung.filter(|(_, hung)| !hung.is_empty()).collect();
        // A shutdown closes the connections of hung requests, which does not end them.
        if engine.is_ending() {
            hung.clone_from(&self.hung);
        }
        if is_last || hung != self.hung || now >= self.pools_saved_at + POOLS_INTERVAL {
            let saved = SavedPools { at: now, routes: learned::save(&running.bulkheads), hung };
            self.folder.save("pools", &saved);
            (self.hung, self.pools_saved_at) = (saved.hung, now);
        }
    }
}
