//! The operator's rules, the record of each change made through the API, and its undoing.

mod new_rule;
mod setting;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use cofferdam_engine::ServerError;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_engine::operator_rules::{OperatorRules, Rule};
use cofferdam_telemetry::StateFolder;
pub(crate) use new_rule::NewRule;
use new_rule::describe;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub(crate) use setting::{Setting, drain_warning};

const RECORDED: usize = 200;

pub(crate) struct Levers {
    rules: Arc<OperatorRules>,
    /// Newest first. A rule has the id of the entry that made it.
    record: Mutex<VecDeque<Entry>>,
    folder: Option<Arc<StateFolder>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    id: u64,
    at: SystemTime,
    description: String,
    /// What the change replaced, until it is undone. A restart undoes it too.
    #[serde(skip)]
    previous: Option<Setting>,
}

/// A change as it was recorded.
pub(crate) struct Recorded {
    pub(crate) id: u64,
    pub(crate) description: String,
}

impl Levers {
    pub(crate) fn new(rules: Arc<OperatorRules>, folder: Option<Arc<StateFolder>>) -> Self {
        let record = folder.as_ref().and_then(|it| it.load("changes")).unwrap_or_default();
        Self { rules, record: Mutex::new(record), folder }
    }

    /// Writes the rules and the record to the state folder. Returns false if that failed.
    pub(crate) fn save(&self, engine: &Engine) -> bool {
        // After an upgrade the folder is the new process's.
        let folder = self.folder.as_ref().filter(|_| !engine.shared.has_successor());
        let record = self.record.lock().clone();
        folder.is_none_or(|it| it.save_rules(&self.rules) && it.save("changes", &record))
    }

    pub(crate) fn record(&self, description: String, previous: Option<Setting>) -> Recorded {
        let mut record = self.record.lock();
        // A rule may have come from another process without its entry.
        let rules = self.rules.list();
        let ids = rules.iter().map(|it| it.id).chain(record.front().map(|it| it.id));
        let id = ids.max().unwrap_or(0) + 1;
        let at = SystemTime::now();
        record.push_front(Entry { id, at, description: description.clone(), previous });
        record.truncate(RECORDED);
        Recorded { id, description }
    }

    /// It replaces a rule of the same kind for the same requests.
    pub(crate) fn add(&self, new: NewRule, engine: &Engine) -> Result<Recorded, ServerError> {
        refuse_while_stopping(engine)?;
        let (description, since) = (new.to_string(), SystemTime::now());
        let recorded = self.rules.edit(|rules| {
            rules.retain(|rule| !new.replaces(rule));
            if rules.len() >= OperatorRules::MOST {
                let cause = format!("there are {} rules already; undo one", rules.len());
                return Err(ServerError::server(cause));
            }
            let recorded = self.record(description, None);
            let until = new.lasts.map(|time| since + time);
            rules.push(Rule::new(recorded.id, new.action, new.target, since, until));
            Ok(recorded)
        })?;
        tracing::info!("rule {}: {}", recorded.id, recorded.description.escape_debug());
        Ok(recorded)
    }

    pub(crate) fn can_undo(&self, id: u64) -> bool {
        self.rules.list().iter().any(|rule| rule.id == id)
            || self.record.lock().iter().any(|entry| entry.id == id && entry.previous.is_some())
    }

    pub(crate) fn undo(&self, id: u64, engine: &Engine) -> Result<Recorded, ServerError> {
        refuse_while_stopping(engine)?;
        let remove = |rules: &mut Vec<Arc<Rule>>| rules.extract_if(.., |it| it.id == id).next();
        let undone = match self.rules.edit(remove) {
            Some(rule) => describe(rule.action, &rule.target),
            None => self.restore_setting(id, engine)?,
        };
        tracing::info!("undid {id}: {}", undone.escape_debug());
        Ok(self.record(format!("undo {id}: {undone}"), None))
    }

    /// Returns the words for the change that it has undone.
    fn restore_setting(&self, id: u64, engine: &Engine) -> Result<String, ServerError> {
        let copy = |entry: &Entry| Some((entry.description.clone(), entry.previous.clone()?));
        let found = self.record.lock().iter().find(|it| it.id == id).and_then(copy);
        let (description, previous) =
            found.ok_or_else(|| ServerError::Unknown(format!("rule or change {id} to undo")))?;
        previous.apply(engine)?;
        if let Some(entry) = self.record.lock().iter_mut().find(|it| it.id == id) {
            entry.previous = None;
        }
        Ok(description)
    }

    pub(crate) fn view(&self, engine: &Engine) -> Value {
        let rules = self.rules.list();
        let describe_entry = |entry: &Entry| {
            json!({
                "id": entry.id,
                "at": timestamp(entry.at),
                "description": entry.description,
                "can_undo": entry.previous.is_some() || rules.iter().any(|it| it.id == entry.id),
            })
        };
        let running = engine.running.load();
        let fenced = running.spec.pools().filter(|pool| pool.workers.auto_fence);
        json!({
            "rules": rules.iter().map(|rule| describe_rule(rule)).collect::<Value>(),
            "record": self.record.lock().iter().map(describe_entry).collect::<Value>(),
            "observe": fenced.map(|pool| pool.workers.observe).max(),
        })
    }
}

/// The process that takes over would not learn of the change.
fn refuse_while_stopping(engine: &Engine) -> Result<(), ServerError> {
    let is_stopping = engine.shutdown.has_begun() || engine.shared.successor.load().is_some();
    if is_stopping { Err(ServerError::Stopping) } else { Ok(()) }
}

fn describe_rule(rule: &Rule) -> Value {
    let left = |until: SystemTime| until.duration_since(SystemTime::now()).unwrap_or_default();
    let action = json!(rule.action);
    json!({
        "id": rule.id,
        "action": action["action"],
        "target": rule.target.to_string(),
        "at_once": action["at_once"],
        "per_second": action["per_second"],
        "since": timestamp(rule.since),
        "until": rule.until.map(timestamp),
        "seconds_left": rule.until.map(|until| left(until).as_secs()),
        "matched": rule.matched.load(Relaxed),
        "refused": rule.refused.load(Relaxed),
    })
}

fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}
