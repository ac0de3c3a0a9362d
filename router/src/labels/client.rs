//! Tells one client from another.
//!
//! A client is known by a hash of its credential, so nobody can pass for it without that secret.

use std::fmt;
use std::str::FromStr;

use super::short_text::ShortText;
use crate::{RequestHead, hash};

/// A shorter value is a flag or a date, which many clients share.
const SHORTEST_SESSION_ID: usize = 16;

/// The header or cookie that tells clients apart, in place of `Authorization` and session cookies.
///
/// Its text is `header:NAME`, `cookie:NAME`, a bare `NAME` for the header and else the cookie, or
/// `address` for the address alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientBy(Source);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Source {
    /// Its name is in lower case.
    Header(String),
    Cookie(String),
    /// The header's name in lower case, and the cookie's.
    Either(String, String),
    Address,
}

/// A text that is not a [`ClientBy`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a name, `header:NAME`, `cookie:NAME` or `address`")]
pub struct ClientByError(String);

impl FromStr for ClientBy {
    type Err = ClientByError;

    fn from_str(text: &str) -> Result<Self, ClientByError> {
        // RFC 9110, section 5.6.2, and RFC 6265, section 4.1.1
        let is_token =
            |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        let (source, name) =
            text.split_once(':').map_or((None, text), |it| (Some(it.0), it.1.trim()));
        match source {
            _ if name.is_empty() || !name.bytes().all(is_token) => Err(ClientByError(text.into())),
            Some("header") => Ok(Self(Source::Header(name.to_ascii_lowercase()))),
            Some("cookie") => Ok(Self(Source::Cookie(name.into()))),
            None if text == "address" => Ok(Self(Source::Address)),
            None => Ok(Self(Source::Either(name.to_ascii_lowercase(), name.into()))),
            Some(_) => Err(ClientByError(text.into())),
        }
    }
}

impl fmt::Display for ClientBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Header(name) => write!(f, "header:{name}"),
            Source::Cookie(name) => write!(f, "cookie:{name}"),
            Source::Either(_, name) => f.write_str(name),
            Source::Address => f.write_str("address"),
        }
    }
}

/// The 48 bits of an identity that reports show. A rule names a client by them, so they must be
/// too many for two clients to share.
pub(crate) fn shown_identity(identity: u64) -> u64 {
    hash::strong(identity) >> 16
}

pub(crate) fn identity(head: &impl RequestHead, by: Option<&ClientBy>) -> Option<u64> {
    let header = |name| head.header_values(name).find(|value| !value.is_empty());
    let named_cookie = |wanted: &str| cookie(head, |name, _| name == wanted.as_bytes());
    let credential = match by.map(|by| &by.0) {
        None => header("authorization").or_else(|| cookie(head, is_session)),
        Some(Source::Header(name)) => header(name),
        Some(Source::Cookie(wanted)) => named_cookie(wanted),
        Some(Source::Either(name, wanted)) => header(name).or_else(|| named_cookie(wanted)),
        Some(Source::Address) => None,
    };
    credential.map(hash::strong)
}

fn cookie(head: &impl RequestHead, is_wanted: impl Fn(&[u8], &[u8]) -> bool) -> Option<&[u8]> {
    let pairs = head.header_values("cookie").flat_map(|line| line.split(|&byte| byte == b';'));
    pairs.map(<[u8]>::trim_ascii).find_map(|pair| {
        let (name, value) = pair.split_at(pair.iter().position(|&byte| byte == b'=')?);
        Some(&value[1..]).filter(|value| !value.is_empty() && is_wanted(name, value))
    })
}

/// Most frameworks have `sess` in the name: `JSESSIONID`, `PHPSESSID`, `sessionid`, `_app_session`.
fn is_session(name: &[u8], value: &[u8]) -> bool {
    const STARTS: [&[u8]; 3] = [b"i_like_git", b"wordpress_logged_in", b".AspNetCore.Identity"];
    const NAMES: [&[u8]; 4] = [b"sid", b".AspNetCore.Cookies", b".ASPXAUTH", b"_t"];
    value.len() >= SHORTEST_SESSION_ID
        && (name.windows(4).any(|it| it.eq_ignore_ascii_case(b"sess"))
            || name.ends_with(b".sid")
            || NAMES.contains(&name)
            || STARTS.iter().any(|start| name.starts_with(start)))
}

/// A crawler gives its own name after `compatible;`, behind that of a browser.
pub(super) fn agent(value: &[u8]) -> ShortText {
    const MARK: &str = "compatible; ";
    // Most have no mark, and `contains` finds that out sooner than `find`.
    let mark =
        str::from_utf8(value).ok().filter(|it| it.contains(MARK)).and_then(|it| it.find(MARK));
    let own_name =
        mark.and_then(|at| value[at + MARK.len()..].split(|it| b";)".contains(it)).next());
    ShortText::new(value, own_name.unwrap_or(value))
}
