//! The headers that concern one connection, and that a proxy does not pass on (RFC 9110, 7.6.1).

use http::header::{CONNECTION, TE};
use http::{HeaderMap, HeaderName, HeaderValue};
use smallvec::SmallVec;

/// RFC 9113, section 8.2.2. Only `TE: trailers` is an exception.
#[cfg(feature = "http2")]
pub(crate) const FORBIDDEN_IN_HTTP2: [&str; 6] =
    ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

/// Removes the hop-by-hop headers, and those that `Connection` names.
///
/// `Trailer` stays, since it describes the message.
pub fn remove(headers: &mut HeaderMap) {
    remove_with(headers, |_| false);
}

/// Like [`remove`], and also removes the headers that `also` picks.
pub fn remove_with(headers: &mut HeaderMap, also: impl Fn(&HeaderName) -> bool) {
    let mut names = SmallVec::<[HeaderName; 4]>::new();
    for (name, value) in &*headers {
        if name == CONNECTION {
            let named = list(value).filter(|option| !option.eq_ignore_ascii_case(b"keep-alive"));
            names.extend(named.filter_map(|option| HeaderName::from_bytes(option).ok()));
        }
        if is_hop_by_hop(name) || also(name) {
            names.push(name.clone());
        }
    }
    for name in &names {
        headers.remove(name);
    }
}

/// Returns whether `Connection` lists `option`.
pub fn has_option(headers: &HeaderMap, option: &str) -> bool {
    members(headers, CONNECTION).any(|member| member.eq_ignore_ascii_case(option.as_bytes()))
}

/// Returns whether a request says `TE: trailers`.
pub fn accepts_trailers(headers: &HeaderMap) -> bool {
    members(headers, TE).any(|member| member.eq_ignore_ascii_case(b"trailers"))
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "http2-settings"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// Returns the members of the comma-separated lists in the headers called `name`.
pub fn members(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    headers.get_all(name).into_iter().flat_map(list)
}

fn list(value: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|byte| *byte == b',').map(<[u8]>::trim_ascii)
}
