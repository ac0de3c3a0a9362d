//! Which segments of a path are data, and the labels that follow from that.

use super::label::Label;
use crate::text::is_id;

/// The segments of a path that are parameters of its route. Only the first 16 can be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// A bit for each segment.
    ids: u16,
    names: u16,
}

impl Parameters {
    /// The segments of `path` that are ids, or that differ from those of its `template`.
    pub fn of(template: Option<&str>, path: &str) -> Self {
        let (mut parameters, mut expected) = (Self::default(), template.map(segments));
        for (index, segment) in segments(path).take(u16::BITS as usize).enumerate() {
            match expected.as_mut().map(|it| it.next() == Some(segment)) {
                Some(true) => {}
                _ if is_id(segment.as_bytes()) => parameters.add_id(index),
                Some(false) => parameters.add_name(index),
                None => {}
            }
        }
        parameters
    }

    pub(crate) fn add_id(&mut self, index: usize) {
        self.ids |= bit(index);
    }

    pub(crate) fn add_name(&mut self, index: usize) {
        self.names |= bit(index);
    }

    pub(super) fn is_empty(self) -> bool {
        self.ids | self.names == 0
    }

    /// What a template has in place of this segment, if it is a parameter.
    pub(super) fn placeholder(self, index: usize) -> Option<&'static str> {
        let is_id = self.ids & bit(index) != 0;
        (is_id || self.names & bit(index) != 0).then_some(if is_id { "{id}" } else { "{name}" })
    }

    /// The first parameter, which is the object or its owner, and the last name after it, which is
    /// a repository, or an operation that the learner has taken for a name.
    pub(super) fn telling(self, path: &str) -> [Option<Label<'_>>; 2] {
        let first = (self.ids | self.names).trailing_zeros();
        let last_name = self.names.checked_ilog2().filter(|&last| last != first);
        let up_to = |index: u32| first_segments(path, index as usize + 1);
        let label = if self.ids & bit(first as usize) == 0 { Label::Name } else { Label::Object };
        [(!self.is_empty()).then(|| label(up_to(first))), last_name.map(up_to).map(Label::Name)]
    }

    /// The template up to its first id, and the template without its last segment. The routes of
    /// one table of a database usually share one of them.
    pub(super) fn prefixes(self, path: &str) -> [Option<Label<'_>>; 2] {
        let count = segments(path).count();
        let without_parameters = |count: usize| {
            (0..count).rev().find(|&index| self.placeholder(index).is_none()).map(|last| last + 1)
        };
        let collection = without_parameters(count.min(self.ids.trailing_zeros() as usize));
        let parent =
            without_parameters(count.saturating_sub(1)).filter(|&it| Some(it) != collection);
        [collection, parent].map(|count| Some(Label::Prefix(first_segments(path, count?), self)))
    }
}

fn bit(index: usize) -> u16 {
    if index < u16::BITS as usize { 1 << index } else { 0 }
}

pub(super) fn segments(path: &str) -> impl Iterator<Item = &str> {
    // On texts this short, a search for a `char` takes several times as long.
    path.split(['/']).filter(|segment| !segment.is_empty())
}

fn first_segments(path: &str, count: usize) -> &str {
    let bytes = path.as_bytes();
    let mut ends = (1..bytes.len()).filter(|&at| bytes[at] == b'/' && bytes[at - 1] != b'/');
    &path[..ends.nth(count - 1).unwrap_or(path.len())]
}
