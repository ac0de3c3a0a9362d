//! Templates as text.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::FenceBy;
use super::parts::{Part, Role};
use super::shape::LONGEST_WORD;
use crate::hash;
use crate::text::{SecretFinder, is_id, looks_random};

/// What is left is safe in a log line, and means itself in a service group's `uri`.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':').remove(b'@');

/// A part of a template, as the table keeps it.
#[derive(Clone, Debug)]
pub(super) enum Label {
    Root,
    Literal(Role, Box<[u8]>),
    Parameter(Role, &'static str),
}

impl Label {
    pub(super) fn of(part: Part<'_>) -> Label {
        match part {
            Part::Literal(role, text) => {
                Label::Literal(role, text[..text.len().min(LONGEST_WORD)].into())
            }
            Part::Call(name) => Label::Literal(Role::Segment, name.into()),
            Part::Name(Role::Segment) => Label::Parameter(Role::Segment, "{name}"),
            Part::Name(role) => Label::Parameter(role, "*"),
            Part::Id => Label::Parameter(Role::Segment, "{id}"),
            Part::File => Label::Parameter(Role::Segment, "{file}"),
        }
    }

    pub(super) fn is_segment(&self) -> bool {
        matches!(self, Label::Literal(Role::Segment, _) | Label::Parameter(Role::Segment, _))
    }
}

/// A learned route, such as `GET /api/users/{id}/export`. Its text is all printable ASCII, and a
/// segment that may be a secret is shown as a hash, as in `{hidden-5f1c09}`.
///
/// Paths that are not known yet share a route that ends in `/*`, with `*` for its method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    method: Option<String>,
    path: String,
    is_prefix: bool,
    value: Option<(FenceBy, Option<String>)>,
}

impl Template {
    /// With `is_prefix`, the template covers what is unknown below `labels`.
    pub(super) fn new(labels: &[&Label], is_prefix: bool, by: Option<&FenceBy>) -> Self {
        let mut template = Template { method: None, path: String::new(), is_prefix, value: None };
        let (mut value, mut secrets) = (None, SecretFinder::default());
        let hides_values = match by {
            Some(FenceBy::Query(name)) => SecretFinder::is_before_secret(name.as_bytes()),
            _ => true,
        };
        for label in labels {
            let (role, text) = match label {
                Label::Root => continue,
                Label::Literal(role @ Role::Segment, text) if secrets.is_secret(text) => {
                    (role, format!("{{hidden-{}}}", hash::short(text)))
                }
                Label::Literal(role @ Role::Value, text) if hides_values || looks_random(text) => {
                    (role, format!("#{}", hash::short(text)))
                }
                Label::Literal(role, text) => (role, percent_encode(text, ESCAPED).to_string()),
                Label::Parameter(role, name) => (role, (*name).to_owned()),
            };
            let literal = matches!(label, Label::Literal(..));
            match role {
                Role::Segment => template.path.extend(["/", &text]),
                Role::Method => {
                    template.method = literal.then_some(text);
                    template.is_prefix = false;
                    value = is_prefix.then_some(None);
                }
                Role::Value => value = Some(literal.then_some(text)),
            }
        }
        template.value = by.cloned().zip(value);
        template
    }

    /// A guess at what these canonical paths have in common, for requests with no learned route.
    pub fn covering<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let part = |segment: &'a str| match segment.as_bytes() {
            segment if is_id(segment) => Part::Id,
            segment if segment.len() > LONGEST_WORD => Part::Name(Role::Segment),
            segment => Part::Literal(Role::Segment, segment),
        };
        let parts = |path: &'a str| path.split('/').filter(|it| !it.is_empty()).map(part);
        let mut paths = paths.into_iter();
        let mut common: Vec<_> = parts(paths.next().unwrap_or_default()).collect();
        for path in paths {
            let merge = |(a, b)| if a == b { a } else { Part::Name(Role::Segment) };
            common = common.into_iter().zip(parts(path)).map(merge).collect();
        }
        let labels: Vec<_> = common.into_iter().map(Label::of).collect();
        Self::new(&Vec::from_iter(&labels), true, None)
    }

    /// Whether this is a route for paths that are not known yet.
    pub fn is_prefix(&self) -> bool {
        self.is_prefix
    }

    /// The method, unless the route has several.
    pub fn method(&self) -> Option<&str> {
        self.method.as_deref()
    }

    /// The path, escaped, with parameters in braces and with no `/*` at its end.
    pub fn path(&self) -> &str {
        if self.path.is_empty() { "/" } else { &self.path }
    }

    /// The escaped name and value of the `fence-by` query parameter, if the route has one and
    /// it is not hidden.
    pub fn query(&self) -> Option<(String, &str)> {
        match &self.value {
            Some((FenceBy::Query(name), Some(value))) if !value.starts_with('#') => {
                Some((percent_encode(name.as_bytes(), ESCAPED).to_string(), value))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.method().unwrap_or("*"))?;
        if self.is_prefix {
            write!(f, "{}/*", self.path)?;
        } else {
            f.write_str(self.path())?;
        }
        let Some((by, value)) = &self.value else { return Ok(()) };
        let value = value.as_deref().unwrap_or("*");
        match by {
            FenceBy::Query(name) => {
                write!(f, "?{}={value}", percent_encode(name.as_bytes(), ESCAPED))
            }
            FenceBy::Header(name) => write!(f, " [{}: {value}]", name.escape_default()),
        }
    }
}
