//! The kinds of outage, and the requests that make them.

use std::fmt;
use std::net::Ipv4Addr;
use std::time::Duration;

use fastrand::Rng;

const PAGES: [&str; 4] = ["/home", "/cart", "/search", "/settings"];
const DEPENDENT_PAGES: [&str; 3] = ["/invoices", "/payments", "/refunds"];
const ACTIONS: [&str; 3] = ["view", "edit", "history"];
const CULPRIT: u32 = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outage {
    Route,
    Object,
    Operation,
    Tenant,
    Dependency,
    GreedyClient,
    Crawler,
    Crowd,
    Pause,
}

pub(super) struct Request {
    target: String,
    client: u32,
    work_ms: u64,
    /// Whether it hangs while the application is sick.
    hangs: bool,
}

impl Outage {
    pub(super) const ALL: [Self; 9] = [
        Self::Route,
        Self::Object,
        Self::Operation,
        Self::Tenant,
        Self::Dependency,
        Self::GreedyClient,
        Self::Crawler,
        Self::Crowd,
        Self::Pause,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Route => "a route hangs",
            Self::Object => "an object hangs",
            Self::Operation => "an operation hangs",
            Self::Tenant => "a client's requests hang",
            Self::Dependency => "a dependency hangs",
            Self::GreedyClient => "a client floods",
            Self::Crawler => "a crawler",
            Self::Crowd => "a crowd",
            Self::Pause => "the application pauses",
        }
    }

    /// The time between two of its requests.
    pub(super) fn interval(self) -> Duration {
        let is_flood = matches!(self, Self::GreedyClient | Self::Crowd);
        Duration::from_millis(if is_flood { 5 } else { 25 })
    }

    pub(super) fn request(self, rng: &mut Rng) -> Request {
        let (usual, stranger) = (Request::ordinary(rng.u32(..CULPRIT), rng), rng.u32(256..1 << 16));
        let hanging = |target: &str| Request { target: target.into(), hangs: true, ..usual };
        match self {
            Self::Route => hanging("/reports"),
            Self::Object => hanging("/orders/7"),
            Self::Operation => hanging("/index.php?action=export"),
            Self::Dependency => hanging(DEPENDENT_PAGES[rng.usize(..DEPENDENT_PAGES.len())]),
            Self::Tenant => Request { client: CULPRIT, hangs: true, ..usual },
            Self::GreedyClient => Request { client: CULPRIT + 1, work_ms: 200, ..usual },
            Self::Crawler => Request { client: stranger, work_ms: 1000, ..usual },
            Self::Crowd => Request { client: stranger, work_ms: 200, ..usual },
            Self::Pause => usual,
        }
    }
}

impl Request {
    pub(super) fn ordinary(client: u32, rng: &mut Rng) -> Self {
        let target = match rng.u8(..3) {
            0 => PAGES[rng.usize(..PAGES.len())].into(),
            1 => format!("/orders/{}", rng.u32(100..10_000)),
            _ => format!("/index.php?action={}", ACTIONS[rng.usize(..ACTIONS.len())]),
        };
        Self { target, client, work_ms: rng.u64(2..40), hangs: false }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, client, work_ms, hangs } = self;
        // Each client is in a network of its own, within 10.0.0.0/8.
        let address = Ipv4Addr::from_bits(10 << 24 | client << 8 | 1);
        write!(f, "GET {target} HTTP/1.1\r\nHost: soak\r\nConnection: close\r\n")?;
        write!(f, "X-Forwarded-For: {address}\r\nX-Work: {work_ms} {hangs}\r\n\r\n")
    }
}
