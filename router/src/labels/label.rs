//! One label of a request: its kind, its number, and its words.

use std::fmt::{self, Display, Formatter};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::parameters::segments;
use super::short_text::ShortText;
use super::{MOST_QUERY_PARAMETERS, Parameters, Target, shown_identity};
use crate::hash::{self, quick};
use crate::text::{looks_random, mask_path};

/// The query parameters whose values are shown, if they are words or small numbers.
const PUBLIC_PARAMETERS: &str = "act action category cmd command controller do format func function \
    id method mod mode module op operation operationname option page report rest_route route sort \
    tab task title type view";

const ESCAPED: &AsciiSet = &CONTROLS.add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\');
/// Each text that a client has chosen is cut to this many bytes.
const LONGEST_SHOWN: usize = 120;

/// What requests with the same label have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelKind {
    /// A credential, or else an address.
    Client,
    /// The address of a client that has a credential. An IPv6 address counts as its /64.
    Address,
    /// The /24 or /48 of the address.
    Network,
    /// The user agent.
    Agent,
    /// The host.
    Host,
    /// The method, path and query.
    Url,
    /// The value of a path parameter.
    Parameter,
    /// A query parameter, or the operation that a header or the body names.
    Operation,
    /// A group of routes: those whose templates start alike, or all that write.
    Prefix,
}

/// Who sent a request. It displays as its label does.
#[derive(Clone, Copy)]
pub struct ClientId(pub(super) Label<'static>);

impl ClientId {
    /// The number of its label.
    pub fn number(self) -> u64 {
        self.0.number()
    }

    /// Where the request came from.
    pub fn address(self) -> Option<IpAddr> {
        match self.0 {
            Label::Identity(_, address) => address,
            Label::Client(address) => Some(address),
            _ => None,
        }
    }
}

impl Display for ClientId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Label<'a> {
    /// The hash of a credential. The address only helps an operator to find the client.
    Identity(u64, Option<IpAddr>),
    Client(IpAddr),
    Address(IpAddr),
    Network(IpAddr),
    Agent(&'a ShortText),
    Host(&'a str),
    Url(&'a Target<'a>),
    /// A path that ends in an id. Order 7 is not user 7, so all of the path counts.
    Object(&'a str),
    /// A path that ends in a name, which is the same label on every route.
    Name(&'a str),
    Query(&'a str),
    Operation(&'a ShortText),
    Prefix(&'a str, Parameters),
    /// All requests that may change something. They hang together when a database stops taking writes.
    Writes,
}

impl Label<'_> {
    pub(super) fn kind(self) -> LabelKind {
        match self {
            Self::Identity(..) | Self::Client(_) => LabelKind::Client,
            Self::Address(_) => LabelKind::Address,
            Self::Network(_) => LabelKind::Network,
            Self::Agent(_) => LabelKind::Agent,
            Self::Host(_) => LabelKind::Host,
            Self::Url(_) => LabelKind::Url,
            Self::Object(_) | Self::Name(_) => LabelKind::Parameter,
            Self::Query(_) | Self::Operation(_) => LabelKind::Operation,
            Self::Prefix(..) | Self::Writes => LabelKind::Prefix,
        }
    }

    /// Each variant starts from a state of its own, so that one text gives each another number.
    pub(super) fn number(self) -> u64 {
        let then = |state, text: &str| quick(state, 1, text.as_bytes());
        let of_address = |address| match address {
            IpAddr::V4(address) => quick(0, 1, &address.octets()),
            IpAddr::V6(address) => quick(0, 1, &address.octets()),
        };
        match self {
            Self::Identity(hash, _) => hash,
            Self::Client(address) | Self::Address(address) => of_address(machine(address)),
            Self::Network(address) => of_address(network(address)),
            Self::Agent(text) | Self::Operation(text) => text.hash,
            Self::Host(text) => then(1, text),
            Self::Object(text) => then(2, text),
            Self::Query(text) => then(3, text),
            Self::Url(it) => [it.method, it.host, it.path, it.query].into_iter().fold(4, then),
            Self::Name(path) => then(5, last_segment(path)),
            Self::Prefix(path, parameters) => template(path, parameters).fold(6, then),
            Self::Writes => then(7, ""),
        }
    }
}

impl Display for Label<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Identity(hash, None) => write!(f, "client #{:012x}", shown_identity(hash)),
            Self::Identity(hash, Some(at)) => write!(f, "{} at {at}", Self::Identity(hash, None)),
            Self::Client(address) => write!(f, "client {}", shown_machine(address)),
            Self::Address(address) => write!(f, "clients at {}", shown_machine(address)),
            Self::Network(address) => {
                let bits = if address.is_ipv4() { 24 } else { 48 };
                write!(f, "network {}/{bits}", network(address))
            }
            Self::Agent(text) => write!(f, "user agent {}", printable(text.shown())),
            Self::Host(host) => write!(f, "host {}", printable(host)),
            Self::Url(Target { method, path, query, .. }) => {
                write!(f, "{} {}", printable(method), shown_path(path))?;
                let mut pairs = query.split('&').filter(|it| !it.is_empty());
                for (pair, before) in pairs.by_ref().take(MOST_QUERY_PARAMETERS).zip("?&&".chars())
                {
                    write!(f, "{before}{}", Self::Query(pair))?;
                }
                f.write_str(if pairs.next().is_some() { "&..." } else { "" })
            }
            Self::Object(path) => write!(f, "{}/*", shown_path(path)),
            Self::Name(path) => {
                write!(f, "paths with /{}", printable(last_segment(&mask_path(path).to_string())))
            }
            Self::Query(pair) => write_pair(f, pair),
            Self::Operation(text) => write!(f, "operation {}", unless_random(text.shown())),
            Self::Prefix(path, parameters) => {
                let path: String = template(path, parameters).flat_map(|it| ["/", it]).collect();
                write!(f, "{}/*", shown_path(&path))
            }
            Self::Writes => f.write_str("POST|PUT|PATCH|DELETE /*"),
        }
    }
}

/// One machine is usually given a whole /64.
fn machine(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

fn shown_machine(address: IpAddr) -> String {
    format!("{}{}", machine(address), if address.is_ipv6() { "/64" } else { "" })
}

fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits() >> 8 << 8).into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 80 << 80).into(),
    }
}

fn template(path: &str, parameters: Parameters) -> impl Iterator<Item = &str> {
    segments(path).enumerate().map(move |(index, it)| parameters.placeholder(index).unwrap_or(it))
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A parameter with no value may be a bare token, with or without Base64's padding.
fn write_pair(f: &mut Formatter<'_>, pair: &str) -> fmt::Result {
    let has_value = |(_, value): &(&str, &str)| value.bytes().any(|byte| byte != b'=');
    let Some((name, value)) = pair.split_once('=').filter(has_value) else {
        return write!(f, "#{}", hash::short(pair));
    };
    write!(f, "{}=", unless_random(name.as_bytes()))?;
    let is_public = PUBLIC_PARAMETERS.split(' ').any(|it| it.eq_ignore_ascii_case(name));
    if is_public {
        f.write_str(&shown_path(&percent_decode_str(value).decode_utf8_lossy()))
    } else {
        write!(f, "#{}", hash::short(value))
    }
}

fn shown_path(path: &str) -> String {
    printable(mask_path(path).to_string())
}

fn unless_random(text: &[u8]) -> String {
    if looks_random(text) { format!("#{}", hash::short(text)) } else { printable(text) }
}

fn printable(text: impl AsRef<[u8]>) -> String {
    let (start, rest) = text.as_ref().split_at(text.as_ref().len().min(LONGEST_SHOWN));
    format!("{}{}", percent_encode(start, ESCAPED), if rest.is_empty() { "" } else { "..." })
}
