//! The service groups of one context, indexed.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::Group;
use super::pattern::{Pattern, Segment, lower_case, segments, split_first, stem_of_last};
use crate::BuildError;
use crate::RequestHead;
use crate::prefix::PrefixMap;

#[derive(Clone, Debug)]
pub(crate) struct GroupTable<P> {
    groups: Vec<(Group, P)>,
    /// From a URI that is only a literal prefix to the index of its group.
    plain: PrefixMap<usize>,
    /// The other URIs. The root is first, and there is none if there are no such URIs.
    tree: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// By the hash of a segment in lower case. A collision only adds patterns to check.
    literals: HashMap<u64, usize>,
    parameter: Option<usize>,
    /// The patterns that end here, each with the index of its group.
    patterns: Vec<(Pattern, usize)>,
}

/// A URI that matches a request, and its group.
#[derive(Debug)]
pub(crate) struct GroupMatch<'r, P> {
    pub(crate) group: &'r Group,
    pub(crate) pool: &'r P,
    pub(crate) prefix: &'r str,
    index: usize,
    /// Empty for a plain prefix.
    pattern: &'r [Segment],
}

impl<P> GroupTable<P> {
    /// A group may repeat a prefix of its own.
    pub(crate) fn new(context: &str, groups: Vec<(Group, P)>) -> Result<Self, BuildError> {
        let (mut plain, mut tree, mut owners) = (PrefixMap::default(), Vec::new(), HashMap::new());
        for (index, (group, _)) in groups.iter().enumerate() {
            if let Some(name) = group.conditions.malformed_name().cloned() {
                return Err(BuildError::BadCondition { context: context.to_owned(), name });
            }
            for uri in &group.uris {
                let pattern = Pattern::parse(uri, group.has_parameters).map_err(|cause| {
                    BuildError::BadUri { context: context.to_owned(), uri: uri.clone(), cause }
                })?;
                match owners.insert((pattern.segments.clone(), &group.conditions), index) {
                    Some(owner) if owner == index => {}
                    Some(_) => {
                        let (context, prefix) = (context.to_owned(), pattern.text);
                        return Err(BuildError::DuplicateGroupPrefix { context, prefix });
                    }
                    None if is_plain(group, &pattern) => plain.insert(pattern.text, index),
                    None => insert(&mut tree, pattern, index),
                }
            }
        }
        Ok(Self { groups, plain, tree })
    }

    /// The best match for `path`, which is relative to the context.
    pub(crate) fn find(&self, path: &str, head: &impl RequestHead) -> Option<GroupMatch<'_, P>> {
        let plain = self.plain.longest_match(path);
        let mut best = plain.map(|entry| self.found(entry.value, &entry.prefix, &[]));
        if self.tree.is_empty() {
            return best;
        }
        self.visit(0, path, &mut |pattern, index| {
            let found = self.found(index, &pattern.text, &pattern.segments);
            let group = found.group;
            if group.conditions.are_met_by(head)
                && pattern.matches(path, group.ignore_case, group.ignore_extension)
                && best.as_ref().is_none_or(|best| found.compare(best).is_gt())
            {
                best = Some(found);
            }
        });
        best
    }

    /// Offers each pattern at or below `node` that may match `rest` of a path.
    fn visit<'r>(&'r self, node: usize, rest: &str, offer: &mut impl FnMut(&'r Pattern, usize)) {
        let node = &self.tree[node];
        for (pattern, index) in &node.patterns {
            offer(pattern, *index);
        }
        let Some((segment, after)) = split_first(rest) else { return };
        let child = |segment| node.literals.get(&hash_in_lower_case(segment)).copied();
        let children =
            [child(segment), stem_of_last(segment, after).and_then(child), node.parameter];
        for child in children.into_iter().flatten() {
            self.visit(child, after, offer);
        }
    }

    fn found<'r>(
        &'r self,
        index: usize,
        prefix: &'r str,
        pattern: &'r [Segment],
    ) -> GroupMatch<'r, P> {
        let (group, pool) = &self.groups[index];
        GroupMatch { group, pool, prefix, index, pattern }
    }
}

impl<P> GroupMatch<'_, P> {
    /// The order of precedence: the greater one wins.
    fn compare(&self, other: &Self) -> Ordering {
        let (mine, theirs) = (self.literals(), other.literals());
        (self.literals().count().cmp(&other.literals().count()))
            .then_with(|| mine.map(|it| it.is_some()).cmp(theirs.map(|it| it.is_some())))
            .then_with(|| self.group.has_conditions().cmp(&other.group.has_conditions()))
            .then_with(|| other.index.cmp(&self.index))
    }

    pub(crate) fn has_same_group(&self, other: &Self) -> bool {
        self.index == other.index
    }

    /// Whether every path below the other's prefix is below this one's.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        let mut others = other.literals();
        self.literals().all(|mine| others.next().is_some_and(|it| mine.is_none() || mine == it))
    }

    /// Each segment, or `None` for a parameter.
    fn literals(&self) -> impl Iterator<Item = Option<&str>> {
        let is_literal = |index| self.pattern.get(index) != Some(&Segment::Parameter);
        segments(self.prefix)
            .enumerate()
            .map(move |(index, text)| is_literal(index).then_some(text))
    }
}

fn is_plain(group: &Group, pattern: &Pattern) -> bool {
    pattern.is_literal()
        && group.conditions.is_empty()
        && !group.ignore_case
        && !group.ignore_extension
}

fn insert(tree: &mut Vec<Node>, pattern: Pattern, group: usize) {
    if tree.is_empty() {
        tree.push(Node::default());
    }
    let mut node = 0;
    for segment in &pattern.segments {
        let new = tree.len();
        node = match segment {
            Segment::Literal(text) => {
                *tree[node].literals.entry(hash_in_lower_case(text)).or_insert(new)
            }
            Segment::Parameter => *tree[node].parameter.get_or_insert(new),
        };
        if node == new {
            tree.push(Node::default());
        }
    }
    tree[node].patterns.push((pattern, group));
}

/// FNV-1a, over characters.
fn hash_in_lower_case(segment: &str) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for character in lower_case(segment) {
        hash = (hash ^ u64::from(character)).wrapping_mul(0x0100_0000_01b3);
    }
    hash
}
