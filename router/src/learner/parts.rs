//! A request as the sequence that the table is keyed by: segments, method, `fence-by` value.

use super::key::Key;
use super::shape::{Position, is_asset, is_call};
use crate::Parameters;

/// Later segments play no part in a route.
const MOST_SEGMENTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Role {
    Segment,
    Method,
    /// The value of the `fence-by` header or query parameter.
    Value,
}

/// One part of a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part<'a> {
    Literal(Role, &'a [u8]),
    /// Any word that is not a literal at this position.
    Name(Role),
    Id,
    /// An asset, with the folders above it.
    File,
    /// The service or the method of a gRPC call, which is never data.
    Call(&'a [u8]),
}

impl Part<'_> {
    #[inline(always)]
    pub(super) fn key(self, parent: Key) -> Key {
        match self {
            Part::Literal(role, text) => parent.then(role as u8, text),
            Part::Name(role) => parent.then(3 + role as u8, b""),
            Part::Id => parent.then(6, b""),
            Part::File => parent.then(7, b""),
            Part::Call(name) => parent.then(8, name),
        }
    }

    /// Adds this part to `parameters` if it is one. It is the request's part number `index`.
    #[inline(always)]
    pub(super) fn mark(self, parameters: &mut Parameters, index: usize) {
        match self {
            Part::Name(Role::Segment) | Part::File => parameters.add_name(index),
            Part::Id => parameters.add_id(index),
            _ => {}
        }
    }

    /// The position that follows this part at `position`.
    pub(super) fn next_position(self, position: Position) -> Position {
        match self {
            Part::Literal(Role::Segment, word) => position.after(word),
            Part::Id => Position::Top,
            _ => Position::Nested,
        }
    }
}

/// The parts of a request that have not been read yet.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    path: &'a [u8],
    segments_left: usize,
    is_asset: bool,
    pub(super) is_call: bool,
    method: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
}

impl<'a> Parts<'a> {
    pub(super) fn new(method: &'a str, path: &'a str, value: Option<&'a [u8]>) -> Self {
        let (path, method) = (path.as_bytes(), method.as_bytes());
        let (is_asset, is_call) = (is_asset(path), is_call(method, path));
        Self { path, segments_left: MOST_SEGMENTS, is_asset, is_call, method: Some(method), value }
    }

    /// The next part: a literal, a file or a part of a call.
    #[inline(always)]
    pub(super) fn next(&mut self, position: Position) -> Option<Part<'a>> {
        if let Some(segment) = self.next_segment() {
            if self.is_call {
                return Some(Part::Call(segment));
            }
            if self.is_asset && (!position.expects_operations() || self.path.is_empty()) {
                self.path = &[];
                return Some(Part::File);
            }
            return Some(Part::Literal(Role::Segment, segment));
        }
        if let Some(method) = self.method.take() {
            return Some(Part::Literal(Role::Method, method));
        }
        self.value.take().map(|value| Part::Literal(Role::Value, value))
    }

    /// The segments that have not been read yet.
    pub(super) fn segments(mut self) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || self.next_segment())
    }

    fn next_segment(&mut self) -> Option<&'a [u8]> {
        self.segments_left = self.segments_left.checked_sub(1)?;
        let start = self.path.iter().position(|&byte| byte != b'/')?;
        let rest = &self.path[start..];
        let end = rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len());
        self.path = &rest[end..];
        Some(&rest[..end])
    }
}
