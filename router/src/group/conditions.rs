//! What a service group asks of a request besides its path.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use crate::RequestHead;

/// A request that meets no condition.
pub(crate) struct NoHead;

impl RequestHead for NoHead {
    fn method(&self) -> &str {
        ""
    }

    fn query(&self) -> &str {
        ""
    }

    fn header_values(&self, _name: &str) -> impl Iterator<Item = &[u8]> {
        std::iter::empty()
    }
}

/// Sets, so that the order in which they were given does not make two of them differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Conditions {
    pub(super) methods: BTreeSet<String>,
    pub(super) headers: BTreeSet<(String, Option<String>)>,
    pub(super) queries: BTreeSet<(String, Option<String>)>,
}

impl Conditions {
    pub(super) fn is_empty(&self) -> bool {
        self.methods.is_empty() && self.headers.is_empty() && self.queries.is_empty()
    }

    /// A method or header name that no request can have (RFC 9110, section 5.6.2).
    pub(super) fn malformed_name(&self) -> Option<&String> {
        let is_allowed =
            |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        let mut names = self.methods.iter().chain(self.headers.iter().map(|(name, _)| name));
        names.find(|name| name.is_empty() || !name.bytes().all(is_allowed))
    }

    pub(super) fn are_met_by(&self, head: &impl RequestHead) -> bool {
        self.allows_method(head.method())
            && self.headers.iter().all(|(name, value)| has_header(head, name, value.as_deref()))
            && self.queries.iter().all(|(name, value)| has_query(head, name, value.as_deref()))
    }

    /// Django and others take `post` for `POST`, so case must not lead around a group.
    fn allows_method(&self, method: &str) -> bool {
        let is_head = method.eq_ignore_ascii_case("HEAD");
        let covers = |it: &String| it.eq_ignore_ascii_case(method) || (is_head && it == "GET");
        self.methods.is_empty() || self.methods.iter().any(covers)
    }
}

fn has_header(head: &impl RequestHead, name: &str, wanted: Option<&str>) -> bool {
    let is_wanted = |value: &[u8]| wanted.is_none_or(|it| it.as_bytes() == value.trim_ascii());
    head.header_values(name)
        .any(|line| is_wanted(line) || line.split(|&byte| byte == b',').any(is_wanted))
}

/// Any occurrence counts, because applications differ in which one they read.
fn has_query(head: &impl RequestHead, name: &str, wanted: Option<&str>) -> bool {
    head.query().split('&').filter(|pair| !pair.is_empty()).any(|pair| {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        decodes_to(key, name) && wanted.is_none_or(|wanted| decodes_to(value, wanted))
    })
}

/// Compares form-encoded text, in which `+` is a space, without allocating.
fn decodes_to(encoded: &str, plain: &str) -> bool {
    let pieces =
        encoded.split('+').map(|piece| [b' '].into_iter().chain(percent_decode_str(piece)));
    pieces.flatten().skip(1).eq(plain.bytes())
}
