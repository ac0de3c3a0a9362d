//! A pattern for the method, host, path and query.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::{Candidate, FORMS};
use crate::{CanonicalPath, RequestHead, canonical_host, hash, lenient};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct UrlPattern {
    method: Option<String>,
    host: Option<String>,
    segments: Vec<Wanted>,
    is_prefix: bool,
    query: Vec<(String, Wanted)>,
}

/// A segment of the path, or the value of a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Wanted {
    Any,
    Text(String),
    /// The short hash that reports show for what may be a secret.
    Hidden(String),
}

impl UrlPattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let is_method = |word: &str| word == "*" || word.bytes().all(|it| it.is_ascii_alphabetic());
        let (method, url) =
            text.split_once(' ').filter(|it| is_method(it.0)).unwrap_or(("*", text));
        let (url, query) = url.trim_start().split_once('?').unwrap_or((url.trim_start(), ""));
        let (host, path, query) = match url.strip_prefix("http://").or(url.strip_prefix("https://"))
        {
            Some(rest) => {
                let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (Some(canonical_host(host).map_err(|it| it.to_string())?.into()), path, query)
            }
            None if url.starts_with('/') => (None, url, query),
            // Reports name a blamed parameter with no path.
            None if url == text && url.contains('=') && !url.contains(' ') => (None, "/*", url),
            None => return Err(FORMS.into()),
        };
        if path.contains(" [") {
            return Err("a pattern cannot name a header; leave out the part in brackets".into());
        }
        let (path, is_prefix) = path.strip_suffix("/*").map_or((path, false), |it| (it, true));
        // `fence-by` shows a route for all other values as `?name=*`.
        let pairs = query.split('&').filter(|it| !matches!(*it, "" | "...") && !it.ends_with("=*"));
        Ok(Self {
            method: (method != "*").then(|| method.to_ascii_uppercase()),
            host,
            segments: segments(path).map(Wanted::segment).collect::<Result<_, _>>()?,
            is_prefix,
            query: pairs.map(Wanted::pair).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn extend_below(&mut self) {
        self.is_prefix |= !self.segments.is_empty();
    }

    pub(super) fn matches(&self, request: &Candidate<'_>) -> bool {
        let has_only = |(name, wanted): &(String, Wanted)| {
            let named = request.head.query().split('&').map(split_pair);
            let mut values = named.filter(|it| decode(it.0) == *name).peekable();
            values.peek().is_some() && values.all(|it| wanted.is_value(it.1, str::eq))
        };
        self.host.as_ref().is_none_or(|host| host == request.host)
            && self.method.as_ref().is_none_or(|method| method == request.head.method.as_str())
            && self.has_path(request.path, self.is_prefix, |wanted, given, _| {
                wanted.is(given, str::eq)
            })
            && self.query.iter().all(has_only)
    }

    pub(super) fn may_match(&self, request: &Candidate<'_>) -> bool {
        let is_method = |wanted: &String| {
            let given = request.head.method.as_str();
            given.eq_ignore_ascii_case(wanted) || (wanted == "GET" && given == "HEAD")
        };
        let is_segment = |wanted: &Wanted, given: &str, is_last: bool| {
            // No name has many extensions, and each costs a comparison.
            let mut stems = given.rmatch_indices('.').take(3).map(|(at, _)| &given[..at]);
            wanted.is(given, is_alike) || (is_last && stems.any(|stem| wanted.is(stem, is_alike)))
        };
        // A script also runs for the paths below it.
        let is_script =
            matches!(self.segments.last(), Some(Wanted::Text(it)) if it.ends_with(".php"));
        let has = |(name, wanted): &(String, Wanted)| {
            // Some frameworks also split a query at `;`.
            let query = request.head.query();
            let mut pairs = query.split('&').chain(query.split(['&', ';'])).map(split_pair);
            pairs.any(|it| is_alike(name, &decode(it.0)) && wanted.is_value(it.1, is_alike))
        };
        self.host.as_ref().is_none_or(|host| host == request.host)
            && self.method.as_ref().is_none_or(is_method)
            && request.paths().any(|it| self.has_path(it, self.is_prefix || is_script, is_segment))
            && self.query.iter().all(has)
    }

    /// `is_segment` is also told whether the segment is the pattern's last.
    fn has_path(
        &self,
        path: &str,
        is_prefix: bool,
        is_segment: impl Fn(&Wanted, &str, bool) -> bool,
    ) -> bool {
        let mut given = segments(path);
        let starts_well = (1..).zip(&self.segments).all(|(count, wanted)| {
            given.next().is_some_and(|it| is_segment(wanted, it, count == self.segments.len()))
        });
        starts_well && (is_prefix || given.next().is_none())
    }
}

impl Wanted {
    fn segment(text: &str) -> Result<Self, String> {
        let in_braces = text.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
        if let Some(hash) =
            in_braces.map_or(text.strip_prefix('#'), |it| it.strip_prefix("hidden-"))
        {
            return Ok(Self::Hidden(hash.into()));
        }
        if in_braces.is_some() || text == "*" {
            return Ok(Self::Any);
        }
        if text.contains(['*', '{', '}']) {
            return Err("`*` and `{name}` stand only for a whole segment".into());
        }
        let raw = lenient::as_data(&format!("/{text}"));
        match CanonicalPath::parse(&raw).map_err(|cause| cause.to_string())?.as_str() {
            "/" => Err("the path has an empty or `.` segment".into()),
            path => Ok(Self::Text(path[1..].into())),
        }
    }

    fn pair(text: &str) -> Result<(String, Self), String> {
        let (name, value) = split_pair(text);
        if name.starts_with('#') {
            return Err("a parameter's name is hidden; write it out, or leave it out".into());
        }
        let hidden = value.strip_prefix('#').map(|hash| Self::Hidden(hash.into()));
        Ok((decode(name).into(), hidden.unwrap_or_else(|| Self::Text(decode(value).into()))))
    }

    fn is(&self, segment: &str, is_same: fn(&str, &str) -> bool) -> bool {
        match self {
            Self::Any => true,
            Self::Text(text) => is_same(text, segment),
            // A path's segments are hashed as bytes, and a query's values as text.
            Self::Hidden(hash) => {
                hash::short(segment.as_bytes()).to_string() == *hash
                    || hash::short(segment).to_string() == *hash
            }
        }
    }

    /// A hidden value was hashed as it came.
    fn is_value(&self, raw: &str, is_same: fn(&str, &str) -> bool) -> bool {
        self.is(&decode(raw), is_same) || (matches!(self, Self::Hidden(_)) && self.is(raw, is_same))
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|it| !it.is_empty())
}

fn split_pair(pair: &str) -> (&str, &str) {
    pair.split_once('=').unwrap_or((pair, ""))
}

fn decode(text: &str) -> Cow<'_, str> {
    if !text.contains(['%', '+']) {
        return text.into();
    }
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned().into()
}

/// Whether they differ only in letter case, outer spaces, or the way that a number is written.
fn is_alike(first: &str, second: &str) -> bool {
    fn plain(text: &str) -> impl Iterator<Item = char> {
        let text = text.trim();
        let digits = text.strip_prefix('+').unwrap_or(text);
        let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
        let zeros = || digits.bytes().take(digits.len() - 1).take_while(|&it| it == b'0').count();
        (if is_number { &digits[zeros()..] } else { text }).chars().flat_map(char::to_lowercase)
    }
    plain(first).eq(plain(second))
}
