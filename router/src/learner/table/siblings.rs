//! Finds names by what follows them, however few they are.
//!
//! `/alice/website/issues` and `/bob/parser/issues` differ only in words that no application names
//! its routes with. When several such words lead to the same common word, they are the values of a
//! parameter. A mistake costs little, because a parameter's value is one of a request's labels.

use super::Table;
use crate::learner::key::Key;
use crate::learner::parts::{Part, Parts, Role};
use crate::learner::shape::Position;
use crate::text::{is_common, is_id};

/// A word counts at its second good answer, so that a scanner's single guesses do not.
const ANSWERS_TO_COUNT: u8 = 2;
/// The words that must lead to the same common word. In a collection, names are expected.
const WORDS_TO_PROVE: u8 = 3;
const WORDS_TO_PROVE_IN_COLLECTION: u8 = 2;
/// How many segments later the common word may come: an owner is followed by a repository.
const FARTHEST: usize = 2;
/// Keeps these counts apart from those of parts, whose tags are lower.
const TAG: u8 = 32;

impl Table {
    /// Counts a good answer for the word `part`, which follows `prefix` and comes before `rest`.
    pub(super) fn compare_siblings(&mut self, prefix: Key, part: Part<'_>, rest: &Parts<'_>) {
        let Part::Literal(Role::Segment, word) = part else { return };
        if is_common(word) || !self.may_be_name(prefix, word) {
            return;
        }
        let mut later = rest.segments().take(FARTHEST).take_while(|it| !is_id(it)).zip(TAG..);
        let Some((common, tag)) = later.find(|(it, _)| is_common(it)) else { return };
        let Some(parent) = self.nodes.get_mut(&prefix) else { return };
        let needed = match parent.position {
            Position::Collection => WORDS_TO_PROVE_IN_COLLECTION,
            _ => WORDS_TO_PROVE,
        };
        let ending = prefix.then(tag, common);
        if self.tally.add(part.key(ending)) == ANSWERS_TO_COUNT && self.tally.add(ending) >= needed
        {
            parent.has_names = true;
        }
    }

    /// Whether `word` is a name, given that names follow `prefix`.
    pub(super) fn is_like_siblings(
        &self,
        prefix: Key,
        position: Position,
        word: &[u8],
        rest: &Parts<'_>,
    ) -> bool {
        let next = rest.segments().next();
        let is_name = match (is_common(word), position.expects_operations()) {
            (false, false) => true,
            // `/impressum` and `/kunden/7` are routes, even beside `/{owner}/{repository}`.
            (false, true) => next.is_some_and(|next| !is_id(next)),
            // A repository may be called `search`, if it leads where the other names do.
            (true, false) => next.is_some_and(|next| {
                let name = Part::Name(Role::Segment).key(prefix);
                self.nodes.contains_key(&Part::Literal(Role::Segment, next).key(name))
            }),
            (true, true) => false,
        };
        is_name
            && !is_id(word)
            && (!position.expects_operations() || self.may_be_name(prefix, word))
    }

    fn may_be_name(&self, prefix: Key, word: &[u8]) -> bool {
        Position::Nested.after(word) != Position::Api
            && !self.roots.contains_key(&Part::Literal(Role::Segment, word).key(prefix))
    }
}
