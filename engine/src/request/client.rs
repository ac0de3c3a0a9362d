//! Who really sent a request: the peer, or the client that a trusted proxy reports.

use std::net::{IpAddr, SocketAddr};

use cofferdam_connector::server::Peer;
use http::HeaderMap;
use http::header::FORWARDED;
use ipnet::IpNet;

/// The peer, or whom a trusted peer speaks for.
#[derive(Debug, PartialEq)]
pub struct Client {
    pub address: SocketAddr,
    pub secure: bool,
    /// Whether the peer is a trusted proxy, whose forwarding headers are believed.
    pub via_trusted_proxy: bool,
}

impl Client {
    pub(super) fn new(headers: &HeaderMap, peer: &Peer, trusted: &[IpNet]) -> Self {
        let is_trusted =
            |address: SocketAddr| trusted.iter().any(|network| network.contains(&address.ip()));
        let mut client = Self {
            address: peer.remote,
            secure: peer.secure,
            via_trusted_proxy: is_trusted(peer.remote),
        };
        if !client.via_trusted_proxy {
            return client;
        }
        // Stop at the first untrusted address: a client can forge the entries before it.
        for hop in reported(headers, "x-forwarded-for", "for") {
            match parse_node(hop) {
                Some(address) if is_trusted(client.address) => {
                    client.address = SocketAddr::new(address, 0)
                }
                _ => break,
            }
        }
        if let Some(scheme) =
            reported(headers, "x-forwarded-proto", "proto").first().filter(|it| !it.is_empty())
        {
            client.secure = scheme.eq_ignore_ascii_case("https");
        }
        client
    }
}

/// The members of a list header. One that is not text is kept as an empty one, which ends a search.
pub(super) fn values<'a>(
    headers: &'a HeaderMap,
    name: &str,
) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let members = headers
        .get_all(name)
        .into_iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    members.map(|member| str::from_utf8(member).unwrap_or_default().trim())
}

/// What the hops reported in the header `common`, or else as `key` in `Forwarded`, nearest first.
/// A hop that left it out gives an empty value, so that an earlier one is not taken for it.
fn reported<'a>(headers: &'a HeaderMap, common: &str, key: &str) -> Vec<&'a str> {
    if headers.contains_key(common) {
        return values(headers, common).rev().collect();
    }
    let value_in = |hop: &'a [u8]| {
        let pairs = split_from_right(hop, b';').filter_map(|pair| str::from_utf8(pair).ok());
        let mut pairs = pairs.filter_map(|pair| pair.split_once('='));
        let value = pairs.find(|(name, _)| name.eq_ignore_ascii_case(key));
        value.map_or("", |(_, value)| value.trim_matches('"'))
    };
    let lines = headers.get_all(FORWARDED).into_iter().rev();
    lines.flat_map(|line| split_from_right(line.as_bytes(), b',')).map(value_in).collect()
}

/// RFC 7239, section 4: a separator in a quoted string is none. Reading from the right keeps a
/// client's open quote from swallowing what a proxy appended.
fn split_from_right(list: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let (mut at, mut quoted) = (list.len(), false);
    let parts = list.rsplit(move |&byte| {
        at -= 1;
        // An opening quote follows `=`, so one that follows a backslash is escaped.
        quoted ^= byte == b'"' && !(quoted && list[..at].ends_with(b"\\"));
        byte == separator && !quoted
    });
    parts.map(<[u8]>::trim_ascii).filter(|part| !part.is_empty())
}

/// An address, perhaps with a port, which may be obfuscated (RFC 7239, section 6).
fn parse_node(node: &str) -> Option<IpAddr> {
    let parse = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    parse(node).or_else(|| parse(node.rsplit_once(':')?.0)).map(|it| it.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_trusted_proxies_report_is_believed() {
        for (peer, header, value, expected) in [
            ("192.0.2.9", "x-forwarded-for", "192.0.2.1", "192.0.2.9"),
            ("10.0.0.1", "x-forwarded-for", "192.0.2.66, 192.0.2.1, 10.0.0.2", "192.0.2.1"),
            ("10.0.0.1", "x-forwarded-for", "192.0.2.66, unknown", "10.0.0.1"),
            (
                "10.0.0.1",
                "forwarded",
                "for=192.0.2.66, proto=http;For=\"[2001:db8::1]:80\"",
                "2001:db8::1",
            ),
            ("10.0.0.1", "forwarded", r#"for=192.0.2.1;host="a,for=192.0.2.66""#, "192.0.2.1"),
            ("10.0.0.1", "forwarded", r#"host="a\";for=192.0.2.66;";for=192.0.2.1"#, "192.0.2.1"),
            ("10.0.0.1", "forwarded", r#"for=192.0.2.66;a=", for=192.0.2.1"#, "192.0.2.1"),
            ("10.0.0.1", "forwarded", "for=192.0.2.66, proto=https", "10.0.0.1"),
            ("10.0.0.1", "forwarded", r#"for="192.0.2.1:_hidden",,"#, "192.0.2.1"),
        ] {
            let headers = HeaderMap::from_iter([(header.parse().unwrap(), value.parse().unwrap())]);
            let address = SocketAddr::new(peer.parse().unwrap(), 1);
            let client = Client::new(
                &headers,
                &Peer::new(address, address),
                &["10.0.0.0/8".parse().unwrap()],
            );
            assert_eq!(client.address.ip().to_string(), expected, "{value}");
        }
    }
}
