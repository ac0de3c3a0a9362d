//! The addresses on the command line.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::{fmt, path};

use http::Uri;
use ipnet::IpNet;

/// An upstream, spelt as in `<proxy>`. The server's validator judges the rest of it.
#[derive(Clone, PartialEq)]
pub(super) struct Upstream(String);

impl Upstream {
    pub(super) fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    /// Whether a listener on `address` would get this upstream's connections.
    pub(super) fn is_at(&self, address: SocketAddr) -> bool {
        let Ok(url) = self.0.parse::<Uri>() else { return false };
        let port = url.port_u16().unwrap_or(if self.is_https() { 443 } else { 80 });
        let is_listening =
            |ip: IpAddr| ip == address.ip() || ip.is_loopback() && address.ip().is_unspecified();
        port == address.port() && url.host().and_then(ip_address).is_some_and(is_listening)
    }
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((scheme @ ("unix" | "fcgi+unix"), path)) = text.split_once(':') {
            let path = path::absolute(path).map_err(|error| error.to_string())?;
            return Ok(Self(format!("{scheme}:{}", path.display())));
        }
        match text.rsplit_once(':') {
            _ if text.contains("://") => Ok(Self(text.trim_end_matches('/').to_ascii_lowercase())),
            Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => {
                Ok(Self(format!("http://{}", text.to_ascii_lowercase())))
            }
            _ => Err("write host:port, a URL or unix:PATH, such as 127.0.0.1:8000".into()),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) fn listen(text: &str) -> Result<SocketAddr, &'static str> {
    let parse = |(host, port): (&str, &str)| Some((ip_address(host)?, port.parse().ok()?).into());
    let address = text.rsplit_once(':').and_then(parse);
    address.ok_or("write an IP address and a port, such as 127.0.0.1:8080 or 0.0.0.0:80")
}

pub(super) fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text
        .parse()
        .ok()
        .or_else(|| Some(text.trim_matches(['[', ']']).parse::<IpAddr>().ok()?.into()));
    network.ok_or("write an IP address or a CIDR range, such as 10.0.0.0/8")
}

fn ip_address(host: &str) -> Option<IpAddr> {
    if host.eq_ignore_ascii_case("localhost") {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    host.trim_matches(['[', ']']).parse().ok()
}
