//! The tree of learned templates, and the walk of a request through it.

mod calls;
mod siblings;
#[cfg(feature = "serde")]
pub(super) mod snapshot;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::key::{Key, KeyMap};
use super::parts::{Part, Parts, Role};
use super::shape::{Kind, LONGEST_WORD, Position};
use super::tally::Tally;
use super::template::Label;
use super::vocabulary::{Round, Vocabulary};
use crate::Parameters;
use crate::text::is_id;

/// The good answers that a part needs to enter the table.
const ANSWERS_TO_PROVE: u8 = 3;
const MOST_NODES: usize = 14_000;
/// A full table forgets the nodes that no request has used for this many seconds.
const IDLE_SECONDS: u32 = 600;
const SECONDS_BETWEEN_SWEEPS: u32 = 10;

#[derive(Debug)]
struct Node {
    parent: Key,
    label: Label,
    /// For a literal: its kind, and when it was proven in its parent's vocabulary.
    word: Option<(Kind, Round)>,
    position: Position,
    /// The operations and the names that follow this node.
    vocabularies: [Vocabulary; 2],
    /// Whether several words that follow it have led to the same routes, as names do.
    has_names: bool,
    last_used: AtomicU32,
}

impl Node {
    fn new(parent: Key, label: Label, position: Position, now: u32) -> Self {
        let (vocabularies, last_used) = (Default::default(), AtomicU32::new(now));
        Self { parent, label, word: None, position, vocabularies, has_names: false, last_used }
    }

    fn vocabulary(&self, kind: Kind) -> &Vocabulary {
        &self.vocabularies[usize::from(kind != Kind::Operation)]
    }

    fn vocabulary_mut(&mut self, kind: Kind) -> &mut Vocabulary {
        &mut self.vocabularies[usize::from(kind != Kind::Operation)]
    }

    fn touch(&self, now: u32) {
        // Writing once a second at most keeps the cache line shared between cores.
        if self.last_used.load(Relaxed) < now {
            self.last_used.store(now, Relaxed);
        }
    }
}

/// How one part of a request is read.
struct Step<'t, 'a> {
    /// What it is in the template: itself, or the parameter that stands for it.
    part: Part<'a>,
    key: Key,
    node: Option<&'t Node>,
    /// For a word: its kind, and whether it is proven.
    word: Option<(Kind, bool)>,
}

/// Where a request's walk through the table ended.
pub(super) enum Found {
    /// It `is_settled` if an answer would teach nothing.
    Route { key: Key, is_settled: bool },
    /// Only its first parts are in the table, and `prefix` is their key.
    Unknown { prefix: Key, known_parts: usize },
}

#[derive(Debug)]
pub(super) struct Table {
    nodes: KeyMap<Node>,
    /// The paths at which applications start.
    roots: KeyMap<()>,
    tally: Tally,
    last_sweep: u32,
    /// The nodes that [`add_call`](Self::add_call) has added lately.
    new_calls: calls::Allowance,
}

impl Table {
    pub(super) fn new() -> Self {
        let root = Node::new(Key::ROOT, Label::Root, Position::Top, u32::MAX);
        let nodes = KeyMap::from_iter([(Key::ROOT, root)]);
        let (roots, tally, new_calls) = Default::default();
        Self { nodes, roots, tally, last_sweep: 0, new_calls }
    }

    pub(super) fn add_root(&mut self, path: &str) {
        let mut key = Key::ROOT;
        for segment in path.split('/').filter(|segment| !segment.is_empty()) {
            key = Part::Literal(Role::Segment, segment.as_bytes()).key(key);
        }
        self.roots.insert(key, ());
    }

    /// The labels from the root down to `key`.
    pub(super) fn labels(&self, mut key: Key) -> Option<Vec<&Label>> {
        let mut labels = Vec::new();
        while key != Key::ROOT {
            let node = self.nodes.get(&key)?;
            labels.push(&node.label);
            key = node.parent;
        }
        labels.reverse();
        Some(labels)
    }

    pub(super) fn find(&self, mut parts: Parts<'_>, now: u32) -> (Found, Parameters) {
        let (mut parameters, mut is_settled) = (Parameters::default(), true);
        let (mut prefix, mut parent, mut known_parts) = (Key::ROOT, &self.nodes[&Key::ROOT], 0);
        while let Some(part) = parts.next(parent.position) {
            let Step { part, key, node, word } =
                self.step(prefix, Some(parent), parent.position, part, &parts);
            is_settled &= match word {
                Some((kind, true)) => !parent.vocabulary(kind).is_unsettled(),
                Some((kind, false)) => !parent.vocabulary(kind).is_learning(),
                None => true,
            };
            part.mark(&mut parameters, known_parts);
            let Some(node) = node else {
                return (Found::Unknown { prefix, known_parts }, parameters);
            };
            node.touch(now);
            (prefix, parent, known_parts) = (key, node, known_parts + 1);
        }
        (Found::Route { key: prefix, is_settled }, parameters)
    }

    /// Counts a good answer for the proven words of a request. Returns whether there is more to
    /// [`learn`](Self::learn) from it.
    pub(super) fn confirm(&self, mut parts: Parts<'_>) -> bool {
        let (mut prefix, mut parent) = (Key::ROOT, &self.nodes[&Key::ROOT]);
        let mut has_news = false;
        while let Some(part) = parts.next(parent.position) {
            let step = self.step(prefix, Some(parent), parent.position, part, &parts);
            has_news |= match step.word {
                Some((kind, true)) => parent.vocabulary(kind).count_repeat(),
                Some((kind, false)) => parent.vocabulary(kind).is_learning(),
                None => false,
            };
            let Some(node) = step.node else { return true };
            (prefix, parent) = (step.key, node);
        }
        has_news
    }

    /// Counts a good answer for the parts of a request that are not proven yet.
    pub(super) fn learn(&mut self, mut parts: Parts<'_>, now: u32) {
        let (mut prefix, mut position) = (Key::ROOT, Position::Top);
        while let Some(literal) = parts.next(position) {
            let Step { part, key, node, word } =
                self.step(prefix, self.nodes.get(&prefix), position, literal, &parts);
            let known_position = node.map(|node| node.position);
            if let Some((kind, is_proven)) = word {
                self.compare_siblings(prefix, literal, &parts);
                if !is_proven {
                    self.learn_word(prefix, literal, kind, now);
                }
                if let Some(parent) = self.nodes.get_mut(&prefix) {
                    parent.vocabulary_mut(kind).settle_if_ready();
                }
            }
            let is_new_parameter = known_position.is_none() && !matches!(part, Part::Literal(..));
            if is_new_parameter && self.tally.add(key) >= ANSWERS_TO_PROVE && self.has_room(now) {
                self.insert(prefix, part, None, now);
            }
            position = known_position.unwrap_or_else(|| self.position_after(part, key, position));
            prefix = key;
        }
    }

    // Inlined, so that a `Step` stays in registers on the path of a known route.
    #[inline(always)]
    fn step<'a>(
        &self,
        prefix: Key,
        parent: Option<&Node>,
        position: Position,
        part: Part<'a>,
        rest: &Parts<'_>,
    ) -> Step<'_, 'a> {
        let key = part.key(prefix);
        let node = self.nodes.get(&key);
        let Part::Literal(role, text) = part else { return Step { part, key, node, word: None } };
        let (parameter, word) = match node.and_then(|node| node.word) {
            _ if role == Role::Segment
                && parent.is_some_and(|it| it.has_names)
                && self.is_like_siblings(prefix, position, text, rest) =>
            {
                (Some(Part::Name(role)), None)
            }
            Some((kind, round)) => {
                let is_route = parent.is_some_and(|it| it.vocabulary(kind).is_route(kind, round));
                ((!is_route).then_some(Part::Name(role)), Some((kind, true)))
            }
            None if role == Role::Segment && is_id(text) => (Some(Part::Id), None),
            None if role == Role::Segment && text.len() > LONGEST_WORD => {
                (Some(Part::Name(role)), None)
            }
            None => {
                let is_word = role == Role::Segment && !self.roots.contains_key(&key);
                let kind = if is_word { Kind::of(text, position) } else { Kind::Operation };
                let is_open = parent.is_some_and(|it| it.vocabulary(kind).is_open());
                let is_name = is_open || kind.looks_like_data();
                (is_name.then_some(Part::Name(role)), Some((kind, false)))
            }
        };
        let Some(part) = parameter else { return Step { part, key, node, word } };
        let key = part.key(prefix);
        Step { part, key, node: self.nodes.get(&key), word }
    }

    fn learn_word(&mut self, prefix: Key, word: Part<'_>, kind: Kind, now: u32) {
        let answers = self.tally.add(word.key(prefix));
        let is_due = answers >= ANSWERS_TO_PROVE && self.has_room(now);
        let Some(parent) = self.nodes.get_mut(&prefix) else { return };
        let vocabulary = parent.vocabulary_mut(kind);
        if !vocabulary.is_learning() {
            return;
        }
        if answers == 1 {
            vocabulary.count_new(kind);
        } else {
            vocabulary.count_repeat();
        }
        if is_due && let Some(round) = vocabulary.prove(kind) {
            self.insert(prefix, word, Some((kind, round)), now);
        }
    }

    fn insert(&mut self, prefix: Key, part: Part<'_>, word: Option<(Kind, Round)>, now: u32) {
        let Some(parent) = self.nodes.get(&prefix) else { return };
        parent.touch(now);
        let key = part.key(prefix);
        let position = self.position_after(part, key, parent.position);
        self.nodes.insert(key, Node { word, ..Node::new(prefix, Label::of(part), position, now) });
    }

    fn position_after(&self, part: Part<'_>, key: Key, position: Position) -> Position {
        match part.next_position(position) {
            Position::Nested | Position::Collection if self.roots.contains_key(&key) => {
                Position::Top
            }
            next => next,
        }
    }

    /// Whether one more node fits, after forgetting the idle ones if need be.
    fn has_room(&mut self, now: u32) -> bool {
        let may_sweep = now.saturating_sub(self.last_sweep) >= SECONDS_BETWEEN_SWEEPS;
        if self.nodes.len() >= MOST_NODES && may_sweep {
            self.last_sweep = now;
            self.nodes
                .retain(|_, node| now.saturating_sub(*node.last_used.get_mut()) < IDLE_SECONDS);
        }
        self.nodes.len() < MOST_NODES
    }
}
