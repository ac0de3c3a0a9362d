//! Host names, IP addresses and URLs. No name is resolved.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use http::Uri;

use crate::Network;
use crate::read::Value;

/// What is wrong with some text, as the rest of a sentence about it, and the fix.
pub(super) type Problem = (&'static str, &'static str);

/// The router has the same limit.
const LONGEST_NAME: usize = 255;

fn ip(text: &str) -> Option<IpAddr> {
    match text.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']')?.parse().ok().map(IpAddr::V6),
        None => text.parse().ok(),
    }
}

/// A host name in lower case, or an IP address with no brackets.
fn parse_host(text: &str) -> Option<String> {
    if let Some(ip) = ip(text) {
        return Some(ip.to_string());
    }
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_~".contains(c))
    };
    let is_mistyped_ip = text.chars().all(|c| c.is_ascii_digit() || c == '.');
    let name = text.strip_suffix('.').unwrap_or(text);
    (name.len() <= LONGEST_NAME && !is_mistyped_ip && name.split('.').all(is_label))
        .then(|| text.to_ascii_lowercase())
}

pub(super) fn host(value: &Value<'_>) -> Option<String> {
    parse_host(&value.text).or_else(|| {
        value.refuse(
            "is not a host name or an IP address",
            "write it with no scheme, port, path or wildcard, and an international name as `xn--...`",
        )
    })
}

pub(super) fn parse_host_and_port(text: &str) -> Option<(String, Option<u16>)> {
    if let Some(host) = parse_host(text) {
        return Some((host, None));
    }
    let (host, port) = text.rsplit_once(':')?;
    Some((parse_host(host)?, Some(port.parse().ok().filter(|&port| port != 0)?)))
}

pub(super) fn host_and_port(value: &Value<'_>) -> Option<(String, Option<u16>)> {
    parse_host_and_port(&value.text).or_else(|| {
        value.refuse("is not a host or host:port", "write it like `mail.example.com:587`")
    })
}

pub(super) fn is_loopback(host: &str) -> bool {
    host == "localhost" || ip(host).is_some_and(|ip| ip.to_canonical().is_loopback())
}

pub(super) fn listen_address(value: &Value<'_>) -> Option<IpAddr> {
    if value.text.eq_ignore_ascii_case("localhost") {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    ip(&value.text).or_else(|| {
        let fix = "write one such as `127.0.0.1`, or remove it to listen on all interfaces";
        value.refuse("is not an IP address", fix)
    })
}

pub(super) fn network(value: &Value<'_>) -> Option<Network> {
    let parse = || {
        let mut parts = value.text.splitn(2, '/');
        let address = ip(parts.next()?)?;
        let bits = if address.is_ipv4() { 32 } else { 128 };
        let prefix_len = parts.next().map_or(Ok(bits), str::parse).ok()?;
        (prefix_len <= bits).then_some(Network { address, prefix_len })
    };
    parse().or_else(|| {
        let fix = "write them like `10.0.0.5, 192.168.0.0/16`";
        value.refuse("is not an IP address or a CIDR range", fix)
    })
}

/// Like [`network`], and `localhost` stands for both loopback addresses.
pub(super) fn peers(value: &Value<'_>) -> Vec<Network> {
    if !value.text.eq_ignore_ascii_case("localhost") {
        return network(value).into_iter().collect();
    }
    vec![
        Network { address: Ipv4Addr::LOCALHOST.into(), prefix_len: 32 },
        Network { address: Ipv6Addr::LOCALHOST.into(), prefix_len: 128 },
    ]
}

pub(super) fn http_url(text: &str) -> Result<Uri, Problem> {
    const NOT_A_URL: Problem =
        ("is not an http or https URL", "write it like `http://127.0.0.1:8081`");
    let url: Uri = text.parse().map_err(|_| NOT_A_URL)?;
    let (Some("http" | "https"), Some(authority)) = (url.scheme_str(), url.authority()) else {
        return Err(NOT_A_URL);
    };
    if authority.as_str().contains('@') {
        return Err(("holds a user name or password", "remove the part before the `@`"));
    }
    if authority.as_str() != authority.host() && authority.port_u16().is_none_or(|port| port == 0) {
        return Err(("has no valid port", "write a port from 1 to 65535"));
    }
    parse_host(authority.host()).ok_or(NOT_A_URL)?;
    Ok(url)
}
