//! Catches a name that is used twice.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Node;

/// The line on which each key of one scope first appeared.
#[derive(Default)]
pub(crate) struct Unique(HashMap<String, usize>);

impl Unique {
    /// Returns whether `key` is new, and reports it as `what` if it is not.
    pub(crate) fn claim(&mut self, key: &str, node: Node<'_>, what: &str, fix: &str) -> bool {
        match self.0.entry(key.to_owned()) {
            Entry::Occupied(first) => {
                node.error(format!("{what} is already used on line {}", first.get()), fix);
                false
            }
            Entry::Vacant(entry) => {
                entry.insert(node.location().line);
                true
            }
        }
    }

    /// The same for the name of a `kind` of thing.
    pub(crate) fn claim_name(&mut self, name: &str, node: Node<'_>, kind: &str) -> bool {
        self.claim(name, node, &format!("the {kind} `{name}`"), "rename one of them")
    }
}
