//! What is checked in requests and added to responses, whichever handler answers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use ipnet::IpNet;

/// One value of these for every response would break the framing.
const FRAMING_HEADERS: [HeaderName; 8] = [
    header::CONNECTION,
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_RANGE,
    HeaderName::from_static("keep-alive"),
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// The rules of one listener or connector. A change applies to its open connections too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListenerRules {
    /// Empty if every peer may connect.
    pub allowed_peers: Vec<IpNet>,
    pub max_query_size: Option<usize>,
    pub max_parameter_count: Option<usize>,
    pub compressed_types: Vec<String>,
}

/// The rules of the whole server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResponseRules {
    pub headers: Vec<(String, String)>,
    pub error_page: Option<Bytes>,
    /// Pages that take the place of `error_page` for one status.
    pub status_error_pages: BTreeMap<u16, Bytes>,
}

/// Peers are compared in their canonical form, in which `::ffff:a.b.c.d` is IPv4.
pub(super) fn peer_network(address: IpAddr, prefix_len: u8) -> IpNet {
    let network = IpNet::new(address, prefix_len).unwrap_or(address.into());
    let mapped = match (address, address.to_canonical(), network.prefix_len().checked_sub(96)) {
        (IpAddr::V6(_), v4 @ IpAddr::V4(_), Some(bits)) => IpNet::new(v4, bits).ok(),
        _ => None,
    };
    mapped.unwrap_or(network)
}

impl ListenerRules {
    /// A prefix that is too long for its address stands for that address alone.
    pub fn allow_peers(&mut self, address: IpAddr, prefix_len: u8) {
        self.allowed_peers.push(peer_network(address, prefix_len));
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        for media_type in &self.compressed_types {
            let is_token = |text| HeaderName::try_from(text).is_ok();
            if !media_type.split_once('/').is_some_and(|(a, b)| is_token(a) && is_token(b)) {
                return Err(format!("{media_type:?} is not a media type; write it like text/html"));
            }
        }
        Ok(())
    }
}

impl ResponseRules {
    pub(crate) fn header_map(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (text, value) in &self.headers {
            let problem = |problem| format!("the response header {text:?} {problem}");
            let name = HeaderName::try_from(text).map_err(|_| problem("has no valid name"))?;
            let value = HeaderValue::try_from(value).map_err(|_| problem("has no valid value"))?;
            if FRAMING_HEADERS.contains(&name) {
                return Err(problem("is one that the server sets for each response"));
            }
            headers.try_append(name, value).map_err(|_| problem("is one too many"))?;
        }
        Ok(headers)
    }
}
