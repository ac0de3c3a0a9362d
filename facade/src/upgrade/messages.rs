//! What the old process and the new one say to each other: one JSON object a line.
//!
//! | From | Message | Meaning |
//! |---|---|---|
//! | new | `hello` | It has started, and can read these formats. |
//! | old | `offer` | The sockets, the token and the routes. |
//! | new | `ready` | All that can fail is done. It accepts nothing yet. |
//! | old | `request`, for each one at an upstream, and then `serve` | It may begin to accept. |
//! | new | `serving`, or at any time `failed` | The old process drains, or goes on. |
//!
//! From `ready` on, the old process sends `request` before each call of an upstream, waits for
//! `granted`, and sends `finished`. So one process, the new one, counts the places of both.
//!
//! Any two versions must understand each other. Both ignore the keys and the messages that they do
//! not know, so add to the format freely, and give each new key a default. Never rename.

use std::collections::BTreeMap;
use std::fmt;

use cofferdam_pool::admission::Ending;
use serde::{Deserialize, Serialize};

pub(super) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(super) enum Message {
    Hello {
        formats: Vec<u32>,
        pid: u32,
    },
    Offer(Offer),
    Ready,
    Request {
        id: u64,
        /// Whether it is at its upstream already, and so waits for no `granted`.
        has_started: bool,
        request: ProxiedRequest,
    },
    Granted {
        id: u64,
    },
    Finished {
        id: u64,
        /// `answered`, `failed` or `expired`, if the request says anything about its route.
        ending: Option<String>,
    },
    Serve,
    Serving,
    Failed {
        cause: String,
    },
    #[serde(other)]
    Unknown,
}

const ENDINGS: [(&str, Ending); 4] = [
    ("answered", Ending::Answered),
    ("not_found", Ending::NotFound),
    ("failed", Ending::Failed),
    ("expired", Ending::Expired),
];

impl Message {
    pub(super) fn finished(id: u64, ending: Option<Ending>) -> Self {
        let name = ENDINGS.iter().find(|it| Some(it.1) == ending).map(|it| it.0.into());
        Self::Finished { id, ending: name }
    }
}

pub(super) fn parse_ending(name: &str) -> Option<Ending> {
    ENDINGS.iter().find(|it| it.0 == name).map(|it| it.1)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Offer {
    /// In the order of the descriptors, which come just before this message.
    pub(super) sockets: Vec<SocketLabel>,
    pub(super) admin_token: Option<String>,
    /// The names of the connectors that have a link to their gateway.
    pub(super) linked_connectors: Vec<String>,
    pub(super) drained_upstreams: Vec<String>,
    /// By the pool's id. They are parsed apart, since a server can start without them.
    pub(super) routes: BTreeMap<String, serde_json::Value>,
    /// The state folder has them too, but a server may have none that it can write.
    pub(super) rules: Option<Vec<cofferdam_telemetry::SavedRule>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SocketLabel {
    /// The listener's name, or `admin`.
    pub(super) name: String,
    /// Its address as configured, which may have a host name or port 0.
    pub(super) address: String,
}

/// A request of an earlier process, with all that decides which places it takes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ProxiedRequest {
    pub(super) pool: String,
    pub(super) upstream: String,
    pub(super) method: String,
    pub(super) path: String,
    pub(super) fence_by: Option<Vec<u8>>,
}

impl fmt::Display for ProxiedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} (in the old process)", self.method, self.path.escape_debug())
    }
}
