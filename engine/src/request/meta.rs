//! What is known of a request before it is routed: its id, its line, and who really sent it.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::Peer;
use compact_str::CompactString;
use http::header::{REFERER, USER_AGENT};
use http::request::Parts;
use http::{HeaderMap, Method, Version};
use ipnet::IpNet;
use smallvec::SmallVec;

use super::accept;
use super::client::{Client, values};

const LONGEST_GIVEN_ID: usize = 128;

/// Starts at random, so that ids differ between servers and runs.
static NEXT_ID: LazyLock<AtomicU64> = LazyLock::new(|| RandomState::new().hash_one(0).into());

pub struct RequestMeta {
    pub id: RequestId,
    pub method: Method,
    pub version: Version,
    pub peer: Peer,
    pub client: Client,
    pub at: Instant,
    pub(super) prefers_json: bool,
    /// The texts are copies. A slice of the head would keep the connection's read buffer alive, and
    /// each request would need a new one.
    target: CompactString,
    query_length: usize,
    referer_and_user_agent: [Option<Box<[u8]>>; 2],
}

impl RequestMeta {
    /// The referer and the user agent are kept only if the request `is_logged`.
    pub(super) fn new(head: &Parts, peer: Peer, trusted: &[IpNet], is_logged: bool) -> Self {
        let client = Client::new(&head.headers, &peer, trusted);
        let given_id = client.via_trusted_proxy.then(|| RequestId::given(&head.headers)).flatten();
        let target = head.uri.path_and_query().map_or("", |it| it.as_str());
        let logged = |name| {
            let value = is_logged.then(|| head.headers.get(name)).flatten();
            value.filter(|it| !it.is_empty()).map(|it| it.as_bytes().into())
        };
        Self {
            id: given_id.unwrap_or_else(RequestId::next),
            method: head.method.clone(),
            version: head.version,
            peer,
            client,
            at: now(),
            prefers_json: accept::prefers_json(&head.headers),
            target: target.into(),
            query_length: head.uri.query().map_or(0, str::len),
            referer_and_user_agent: [REFERER, USER_AGENT].map(logged),
        }
    }

    /// Returns the path and the query as they came.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// Returns the query as it came, without its `?`.
    pub(super) fn query(&self) -> &str {
        &self.target[self.target.len() - self.query_length..]
    }

    pub fn referer_and_user_agent(&self) -> [Option<&[u8]>; 2] {
        self.referer_and_user_agent.each_ref().map(Option::as_deref)
    }
}

pub enum RequestId {
    Own(u64),
    /// From a trusted proxy.
    Given(Box<str>),
}

impl RequestId {
    pub fn next() -> Self {
        Self::Own(NEXT_ID.fetch_add(1, Relaxed))
    }

    /// Returns it as it is shown, at less cost than `Display`.
    pub fn text(&self) -> SmallVec<[u8; 16]> {
        let digit = |number: u64, at| b"0123456789abcdef"[(number >> (60 - 4 * at)) as usize & 15];
        match self {
            Self::Own(number) => SmallVec::from_buf(std::array::from_fn(|at| digit(*number, at))),
            Self::Given(id) => SmallVec::from_slice(id.as_bytes()),
        }
    }

    fn given(headers: &HeaderMap) -> Option<Self> {
        let id = values(headers, "x-request-id").next()?;
        let is_plain = id.bytes().all(|byte| byte.is_ascii_graphic());
        (is_plain && (1..=LONGEST_GIVEN_ID).contains(&id.len())).then(|| Self::Given(id.into()))
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.text()))
    }
}
