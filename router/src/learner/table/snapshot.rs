//! The table as data that another process can read.
//!
//! Keys differ between processes, so the reader computes each one again from its parent's.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{MOST_NODES, Node, Table};
use crate::learner::key::Key;
use crate::learner::parts::{Part, Role};
use crate::learner::shape::{Kind, Position};
use crate::learner::template::Label;
use crate::learner::vocabulary::{Round, Vocabulary};

/// What a [`Learner`](crate::Learner) has learned. It may hold `fence-by` values, which may be secrets.
#[derive(Serialize, Deserialize)]
pub struct LearnerSnapshot {
    root: [Vocabulary; 2],
    #[serde(default)]
    root_has_names: bool,
    /// Each comes after its parent.
    nodes: Vec<SavedNode>,
}

#[derive(Serialize, Deserialize)]
struct SavedNode {
    key: u64,
    parent: u64,
    part: SavedPart,
    word: Option<(Kind, Round)>,
    position: Position,
    vocabularies: [Vocabulary; 2],
    #[serde(default)]
    has_names: bool,
}

#[derive(Serialize, Deserialize)]
enum SavedPart {
    Literal(Role, Box<[u8]>),
    Name(Role),
    Id,
    File,
    Call(Box<[u8]>),
}

impl SavedPart {
    /// Returns `None` for the root, and for a literal whose label was cut short.
    fn of(key: Key, node: &Node) -> Option<Self> {
        let candidates = match &node.label {
            Label::Root => return None,
            Label::Literal(role, text) => {
                vec![Self::Literal(*role, text.clone()), Self::Call(text.clone())]
            }
            Label::Parameter(role, _) => vec![Self::Name(*role), Self::Id, Self::File],
        };
        candidates.into_iter().find(|saved| saved.part().key(node.parent) == key)
    }

    fn part(&self) -> Part<'_> {
        match self {
            Self::Literal(role, text) => Part::Literal(*role, text),
            Self::Name(role) => Part::Name(*role),
            Self::Id => Part::Id,
            Self::File => Part::File,
            Self::Call(name) => Part::Call(name),
        }
    }
}

impl Table {
    pub(in crate::learner) fn snapshot(&self) -> LearnerSnapshot {
        let save = |(&key, node): (&Key, &Node)| {
            Some(SavedNode {
                key: key.0,
                parent: node.parent.0,
                part: SavedPart::of(key, node)?,
                word: node.word,
                position: node.position,
                vocabularies: node.vocabularies.clone(),
                has_names: node.has_names,
            })
        };
        let mut nodes: Vec<_> = self.nodes.iter().filter_map(save).collect();
        nodes.sort_by_cached_key(|node| self.labels(Key(node.key)).map(|labels| labels.len()));
        let root = &self.nodes[&Key::ROOT];
        LearnerSnapshot { root: root.vocabularies.clone(), root_has_names: root.has_names, nodes }
    }

    /// Returns the key here for each key of the snapshot.
    pub(in crate::learner) fn restore(&mut self, snapshot: LearnerSnapshot) -> HashMap<u64, Key> {
        self.nodes.entry(Key::ROOT).and_modify(|root| {
            (root.vocabularies, root.has_names) = (snapshot.root, snapshot.root_has_names);
        });
        let mut keys = HashMap::from([(Key::ROOT.0, Key::ROOT)]);
        for saved in snapshot.nodes.into_iter().take(MOST_NODES.saturating_sub(self.nodes.len())) {
            let Some(&parent) = keys.get(&saved.parent) else { continue };
            let (part, word, vocabularies) = (saved.part.part(), saved.word, saved.vocabularies);
            let node = Node::new(parent, Label::of(part), saved.position, 0);
            self.nodes.insert(
                part.key(parent),
                Node { word, vocabularies, has_names: saved.has_names, ..node },
            );
            keys.insert(saved.key, part.key(parent));
        }
        keys
    }
}
