//! `fence-by`.

use std::fmt;
use std::str::FromStr;

use http::HeaderName;

/// The part of a request whose value belongs to its route, beside the method and the path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FenceBy {
    /// A header.
    Header(HeaderName),
    /// A query parameter.
    Query(String),
    /// The header if the request has it, and otherwise the query parameter.
    HeaderOrQuery(HeaderName, String),
}

/// Reads `header:NAME`, `query:NAME`, `?NAME`, or a bare name that may be either.
impl FromStr for FenceBy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |it: char| it.is_ascii_graphic() && !"&=#?,:".contains(it);
        let query =
            |name: &str| (!name.is_empty() && name.chars().all(is_plain)).then(|| name.to_owned());
        let parsed = match text.split_once([':', '?']) {
            Some(("header", name)) => name.parse().ok().map(Self::Header),
            Some(("query" | "", name)) => query(name).map(Self::Query),
            Some(_) => None,
            None => query(text).map(|name| match text.parse() {
                Ok(header) => Self::HeaderOrQuery(header, name),
                Err(_) => Self::Query(name),
            }),
        };
        parsed.ok_or("write one name, as in header:X-Tenant or query:cmd")
    }
}

impl fmt::Display for FenceBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Query(name) => write!(f, "query:{name}"),
            Self::HeaderOrQuery(_, name) => f.write_str(name),
        }
    }
}
