//! Some requests, as an operator names them: by route, URL or client.

mod url;

use std::cell::OnceCell;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::request::Parts;
use ipnet::IpNet;
use url::UrlPattern;

use crate::labels::{identity, shown_identity};
use crate::{CanonicalPath, ClientBy, RequestHead, lenient};

const LONGEST: usize = 1024;
const FORMS: &str = "write a path such as `GET /users/{id}/export` or `/reports/*`, an address, \
    `client #ID`, `user agent NAME` or `host NAME`";

/// Names some requests. The words of a learned route or of a client are such a pattern.
///
/// | Text | Names |
/// |---|---|
/// | `/orders/7`, `POST /users/{id}/export` | That path. A name in braces is any one segment. |
/// | `/reports/*` | That path and all below it |
/// | `/index.php?action=export` | That path, if its query has this parameter among any others |
/// | `https://shop.test/cart`, `host shop.test` | That path, or all paths, on one host |
/// | `10.0.0.7`, `10.0.0.0/24` | All clients there. An IPv6 address stands for its /64. |
/// | `client #5f1c09a2b3c4` | The client with that credential, at any address |
/// | `user agent ExampleBot` | Requests whose `User-Agent` holds this text |
#[derive(Clone, Debug)]
pub struct RequestPattern {
    text: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Url(UrlPattern),
    Network(IpNet),
    Identity(u64),
    Agent(String),
}

/// A text that is not a [`RequestPattern`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

/// A routed request, to be compared with patterns. It works out each of its parts only once.
#[derive(Debug)]
pub struct Candidate<'a> {
    head: &'a Parts,
    host: &'a str,
    path: &'a str,
    address: IpAddr,
    client_by: Option<&'a ClientBy>,
    other_paths: OnceCell<Vec<String>>,
    identity: OnceCell<Option<u64>>,
}

impl<'a> Candidate<'a> {
    /// `host` and `path` are canonical, and `address` is the client's.
    pub fn new(
        head: &'a Parts,
        (host, path): (&'a str, &'a str),
        address: IpAddr,
        client_by: Option<&'a ClientBy>,
    ) -> Self {
        let (address, other_paths, identity) =
            (address.to_canonical(), OnceCell::new(), OnceCell::new());
        Self { head, host, path, address, client_by, other_paths, identity }
    }

    /// The canonical path, and those that an upstream reads if it takes `%2F` for a separator.
    fn paths(&self) -> impl Iterator<Item = &str> {
        let others = self.other_paths.get_or_init(|| {
            let raw = self.head.uri.path();
            let readings = if raw.contains('%') { lenient::as_separators(raw) } else { Vec::new() };
            readings
                .iter()
                .filter_map(|it| Some(CanonicalPath::parse(it).ok()?.to_string()))
                .collect()
        });
        [self.path].into_iter().chain(others.iter().map(String::as_str))
    }
}

impl RequestPattern {
    /// Whether the request is plainly one of these. Ask this to give it a favour.
    pub fn matches(&self, request: &Candidate<'_>) -> bool {
        match &self.kind {
            Kind::Url(url) => url.matches(request),
            Kind::Network(network) => network.contains(&request.address),
            Kind::Identity(shown) => {
                let find = || identity(request.head, request.client_by).map(shown_identity);
                *request.identity.get_or_init(find) == Some(*shown)
            }
            Kind::Agent(name) => request.head.header_values("user-agent").any(|agent| {
                agent.windows(name.len()).any(|part| part.eq_ignore_ascii_case(name.as_bytes()))
            }),
        }
    }

    /// Whether some application would take the request for one of these. Ask this to refuse it.
    ///
    /// It ignores letter case, a last segment's extension, and a number's leading zeros. It reads
    /// an encoded slash both ways, and counts `HEAD` as `GET`.
    pub fn may_match(&self, request: &Candidate<'_>) -> bool {
        match &self.kind {
            Kind::Url(url) => url.may_match(request),
            _ => self.matches(request),
        }
    }

    /// Whether it names who asks, and not what is asked for.
    pub fn is_client(&self) -> bool {
        !matches!(self.kind, Kind::Url(_))
    }

    /// Extends a path to all below it. `/` stays the front page alone.
    #[must_use]
    pub fn and_below(mut self) -> Self {
        if let Kind::Url(url) = &mut self.kind {
            url.extend_below();
        }
        self
    }
}

impl Kind {
    fn parse(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("user agent ") {
            // Reports cut a long name short.
            let name = name.strip_suffix("...").unwrap_or(name).trim();
            return if name.is_empty() { Err(FORMS.into()) } else { Ok(Self::Agent(name.into())) };
        }
        if let Some(host) = text.strip_prefix("host ") {
            return UrlPattern::parse(&format!("http://{host}/*")).map(Self::Url);
        }
        let named =
            ["client ", "clients at ", "network "].iter().find_map(|it| text.strip_prefix(it));
        let client = named.unwrap_or(text);
        if let Some(id) = client.strip_prefix('#') {
            let id = id.split_once(" at ").map_or(id, |it| it.0);
            let number = u64::from_str_radix(id, 16).ok().filter(|_| id.len() == 12);
            return number.map(Self::Identity).ok_or("a client's id has 12 hex digits".into());
        }
        if let Ok(address) = client.parse::<IpAddr>().map(|it| it.to_canonical()) {
            let bits = if address.is_ipv4() { 32 } else { 64 };
            return Ok(Self::Network(IpNet::new_assert(address, bits).trunc()));
        }
        match client.parse::<IpNet>() {
            Ok(network) => Ok(Self::Network(network.trunc())),
            Err(_) if named.is_some() => Err("it is not an address or a CIDR range".into()),
            Err(_) => UrlPattern::parse(text).map(Self::Url),
        }
    }
}

impl FromStr for RequestPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let text = text.trim();
        if text.len() > LONGEST || text.contains(char::is_control) {
            return Err(PatternError(format!("a pattern is one line of at most {LONGEST} bytes")));
        }
        let refuse = |cause| PatternError(format!("`{text}` names no requests: {cause}"));
        Ok(Self { kind: Kind::parse(text).map_err(refuse)?, text: text.into() })
    }
}

/// Two texts may name the same requests.
impl PartialEq for RequestPattern {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl fmt::Display for RequestPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
