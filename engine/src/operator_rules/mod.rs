//! The rules that an operator gives a running server: block, limit, exempt and prefer.
//!
//! They are not part of the spec, so a reload leaves them alone.

mod rule;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use arc_swap::ArcSwap;
use cofferdam_connector::reactor::now;
use cofferdam_router::Candidate;
use parking_lot::Mutex;
pub(crate) use rule::Permit;
pub use rule::{Action, Rule};

use crate::bulkhead::Refusal;
use crate::spec::Workers;

#[derive(Default)]
pub struct OperatorRules {
    /// All that a request reads while there is no rule.
    has_any: AtomicBool,
    rules: ArcSwap<Vec<Arc<Rule>>>,
    editing: Mutex<()>,
}

/// What the rules and its pool's `important` patterns say of one request.
#[derive(Default)]
pub(crate) struct Verdict {
    pub(crate) refusal: Option<Refusal>,
    pub(crate) is_important: bool,
    pub(crate) is_exempt: bool,
    limits: Vec<Arc<Rule>>,
}

impl OperatorRules {
    /// Each request is compared with every rule.
    pub const MOST: usize = 256;

    /// Returns the rules in force, oldest first.
    pub fn list(&self) -> Vec<Arc<Rule>> {
        let now = SystemTime::now();
        self.rules.load().iter().filter(|rule| !rule.has_ended(now)).cloned().collect()
    }

    /// Changes the rules in force, in one step.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Vec<Arc<Rule>>) -> T) -> T {
        let _one_at_a_time = self.editing.lock();
        let mut rules = self.list();
        let outcome = change(&mut rules);
        self.has_any.store(!rules.is_empty(), Relaxed);
        self.rules.store(Arc::new(rules));
        outcome
    }

    pub(crate) fn judge<'a>(
        &self,
        pool: &Workers,
        request: impl FnOnce() -> Candidate<'a>,
    ) -> Verdict {
        let has_rules = self.has_any.load(Relaxed);
        if !has_rules && pool.important.is_empty() {
            return Verdict::default();
        }
        let request = request();
        let mut verdict = if has_rules { self.apply(&request) } else { Verdict::default() };
        verdict.is_important |= pool.important.iter().any(|pattern| pattern.matches(&request));
        verdict
    }

    fn apply(&self, request: &Candidate<'_>) -> Verdict {
        let time = SystemTime::now();
        if self.rules.load().iter().any(|rule| rule.has_ended(time)) {
            self.edit(|_| {});
        }
        let mut verdict = Verdict::default();
        for rule in self.rules.load().iter().filter(|rule| rule.takes(request)) {
            match rule.action {
                Action::Block => return Verdict { refusal: Some(rule.refuse()), ..verdict },
                Action::Limit { .. } => verdict.limits.push(Arc::clone(rule)),
                Action::Exempt => verdict.is_exempt = true,
                Action::Prefer => verdict.is_important = true,
            }
        }
        // Only now, so that a request which is blocked uses up no rate.
        for (index, rule) in verdict.limits.iter().enumerate() {
            if let Err(refusal) = rule.spend_rate(now()) {
                verdict.limits[..index].iter().for_each(|earlier| earlier.refund_rate());
                verdict.refusal = Some(refusal);
                break;
            }
        }
        verdict
    }
}

impl Verdict {
    /// Counts the request against each limit on requests at once.
    pub(crate) fn permits(&self) -> Result<Vec<Permit>, Refusal> {
        self.limits.iter().map(Rule::permit).collect()
    }
}
