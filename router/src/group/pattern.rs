//! One URI of a service group.

use crate::PrefixError;
use crate::prefix::canonical_prefix;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Segment {
    Literal(String),
    Parameter,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// The canonical prefix, with the names of its parameters.
    pub(super) text: String,
    pub(super) segments: Vec<Segment>,
}

impl Pattern {
    pub(super) fn parse(uri: &str, has_parameters: bool) -> Result<Self, PrefixError> {
        let text = canonical_prefix(uri)?;
        // Once decoded, `%7Bid%7D` looks like `{id}`. So the URI is decoded again with its
        // parameters masked, and the segments that differ are the parameters.
        let mask = |segment| if has_parameters && is_parameter(segment) { "_" } else { segment };
        let masked = canonical_prefix(&uri.split('/').map(mask).collect::<Vec<_>>().join("/"))?;
        let read = |(segment, masked): (&str, &str)| {
            if segment == masked {
                Segment::Literal(segment.to_owned())
            } else {
                Segment::Parameter
            }
        };
        let segments = segments(&text).zip(segments(&masked)).map(read).collect();
        Ok(Self { text, segments })
    }

    pub(super) fn is_literal(&self) -> bool {
        !self.segments.contains(&Segment::Parameter)
    }

    /// Whether the pattern is a prefix of `path`.
    pub(super) fn matches(&self, path: &str, ignore_case: bool, ignore_extension: bool) -> bool {
        let same = |a: &str, b: &str| a == b || (ignore_case && lower_case(a).eq(lower_case(b)));
        let mut rest = path;
        for segment in &self.segments {
            let Some((given, after)) = split_first(rest) else { return false };
            rest = after;
            let Segment::Literal(wanted) = segment else { continue };
            let stem = stem_of_last(given, after).filter(|_| ignore_extension);
            if !same(wanted, given) && !stem.is_some_and(|stem| same(wanted, stem)) {
                return false;
            }
        }
        true
    }
}

fn is_parameter(segment: &str) -> bool {
    let name = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or("");
    !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '-'))
}

pub(super) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// The first segment of a canonical path, and what follows it.
pub(super) fn split_first(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix('/').filter(|path| !path.is_empty())?;
    Some(path.split_at(path.find('/').unwrap_or(path.len())))
}

/// A segment without its extension, if it has one and no segment comes `after` it.
pub(super) fn stem_of_last<'a>(segment: &'a str, after: &str) -> Option<&'a str> {
    if after.len() > 1 { None } else { Some(segment.rsplit_once('.')?.0) }
}

pub(super) fn lower_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}
