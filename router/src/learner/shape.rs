//! What a segment's spelling, and the segment before it, suggest that it is.

use crate::text::{is_common, is_id, is_version, split_extension};

/// A longer segment is never a word of a template.
pub(super) const LONGEST_WORD: usize = 64;
/// A gRPC service's name includes its package.
const LONGEST_CALL_NAME: usize = 160;

/// What usually follows a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Position {
    /// After `api` or `v2`: operations, however they are spelled.
    Api,
    /// At the top of an application or after an id: operations, and sometimes titles.
    Top,
    /// After a plural, such as `users`: names, and a few operations.
    Collection,
    /// After any other word: a few operations, or names.
    Nested,
}

impl Position {
    /// The position that follows `word` at this one.
    pub(super) fn after(self, word: &[u8]) -> Position {
        const API_WORDS: &[&[u8]] = &[b"rest", b"rpc", b"ajax", b"admin", b"app", b"internal"];
        let is_plural = matches!(word, [_, _, .., before, b's'] if !b"su".contains(before));
        let is_language = matches!(word, [_, _] | [_, _, b'-', _, _]);
        if is_version(word) || word.ends_with(b"api") || API_WORDS.contains(&word) {
            Position::Api
        } else if is_language && self == Position::Top {
            Position::Top
        } else if is_plural || word == b"wiki" {
            Position::Collection
        } else {
            Position::Nested
        }
    }

    /// Whether most words here are operations.
    pub(super) fn expects_operations(self) -> bool {
        matches!(self, Position::Api | Position::Top)
    }
}

/// How likely a word is to be data, and not part of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Kind {
    /// `getOrders`, `list.do`, a method, a common word, or a plain word where operations are expected.
    Operation,
    /// `heatmap`, `alice`
    Word,
    /// `red-shoes`, `Paris`, or a plain word in a collection
    Phrase,
    /// `my-first-post`, `Q3 results.pdf`
    Title,
}

impl Kind {
    pub(super) fn of(word: &[u8], position: Position) -> Kind {
        const SCRIPTS: &[&[u8]] = &[b"do", b"action", b"jsp", b"php", b"aspx", b"ashx", b"cgi"];
        const DOCUMENTS: &[&[u8]] = &[b"pdf", b"zip", b"gz", b"tgz", b"docx", b"xlsx", b"md"];
        let (stem, extension) = split_extension(word);
        let is_code = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:$".contains(byte);
        let is_separator = |byte: &&u8| matches!(byte, b'-' | b'_');
        let separators = stem.iter().filter(is_separator).count();
        let is_capitalized = stem.first().is_some_and(u8::is_ascii_uppercase);
        let is_camel_case = !is_capitalized && stem.iter().any(u8::is_ascii_uppercase);
        if SCRIPTS.contains(&extension) {
            return Kind::Operation;
        }
        if !word.iter().all(is_code) || DOCUMENTS.contains(&extension) {
            return Kind::Title;
        }
        let is_in_collection = position == Position::Collection;
        if !(is_capitalized && is_in_collection) && is_common(stem) {
            return Kind::Operation;
        }
        match (position, separators) {
            (Position::Api, _) | (Position::Top, 0 | 1) => Kind::Operation,
            (_, 0) if is_camel_case => Kind::Operation,
            (_, 0) if !is_capitalized && !is_in_collection => Kind::Word,
            (_, 0 | 1) => Kind::Phrase,
            _ => Kind::Title,
        }
    }

    /// Whether a word of this kind is taken for data until it has proved otherwise.
    pub(super) fn looks_like_data(self) -> bool {
        matches!(self, Kind::Phrase | Kind::Title)
    }
}

/// Whether the path is that of a gRPC method: `/package.Service/Method`, where the package is optional.
pub(super) fn is_call(method: &[u8], path: &[u8]) -> bool {
    let is_code = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    let is_name = |name: &[u8]| {
        name.len() <= LONGEST_CALL_NAME
            && name.first().is_some_and(u8::is_ascii_alphabetic)
            && name.iter().all(is_code)
    };
    let mut segments = path.split(|&byte| byte == b'/').skip(1);
    method == b"POST"
        && segments.next().is_some_and(|service| {
            let last = service.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
            last.first().is_some_and(u8::is_ascii_uppercase) && is_name(service)
        })
        && segments.next().is_some_and(|name| is_name(name) && !is_id(name))
        && segments.next().is_none()
}

/// Whether the path names a style sheet, script, image, font or the like.
pub(super) fn is_asset(path: &[u8]) -> bool {
    matches!(
        split_extension(path).1,
        b"css"
            | b"js"
            | b"mjs"
            | b"map"
            | b"wasm"
            | b"png"
            | b"jpg"
            | b"jpeg"
            | b"gif"
            | b"svg"
            | b"ico"
            | b"webp"
            | b"avif"
            | b"woff"
            | b"woff2"
            | b"ttf"
            | b"otf"
            | b"eot"
            | b"mp3"
            | b"mp4"
            | b"webm"
    )
}
