//! Hands the operator's rules to another process.

use std::time::SystemTime;

use cofferdam_engine::operator_rules::{Action, OperatorRules, Rule};
use serde::{Deserialize, Serialize};

use super::StateFolder;

/// A rule without its counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRule {
    id: u64,
    #[serde(flatten)]
    action: Action,
    target: String,
    since: SystemTime,
    until: Option<SystemTime>,
}

impl SavedRule {
    /// Returns the rules in force.
    pub fn all(rules: &OperatorRules) -> Vec<Self> {
        let save = |rule: &Rule| {
            let Rule { id, action, since, until, .. } = *rule;
            Self { id, action, target: rule.target.to_string(), since, until }
        };
        rules.list().iter().map(|rule| save(rule)).collect()
    }

    /// Puts `saved` in force, in place of the present rules.
    pub fn restore(saved: Vec<Self>, rules: &OperatorRules) {
        let parse = |Self { id, action, target, since, until }| {
            let target = target.parse().inspect_err(|error| {
                tracing::warn!(id, %error, "cannot read a saved rule; starting without it");
            });
            Some(Rule::new(id, action, target.ok()?, since, until))
        };
        let restored = saved.into_iter().filter_map(parse).take(OperatorRules::MOST).collect();
        rules.edit(|rules| *rules = restored);
    }
}

impl StateFolder {
    /// Stores the rules in force, and returns whether that worked.
    pub fn save_rules(&self, rules: &OperatorRules) -> bool {
        self.save("rules", &SavedRule::all(rules))
    }

    pub(super) fn restore_rules(&self, rules: &OperatorRules) {
        SavedRule::restore(self.load("rules").unwrap_or_default(), rules);
        if let count @ 1.. = rules.list().len() {
            tracing::info!(
                count,
                "the operator's rules stay in force; see `cofferdam admin rules`"
            );
        }
    }
}
