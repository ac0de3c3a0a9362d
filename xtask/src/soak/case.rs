//! What a user may do, over which transports, and how often.

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::transport::Transport;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Case {
    Routed,
    Echo,
    File,
    Stream,
    Suspended,
    Redeployed,
    Proxied,
    Panic,
    Stuck,
    Interrupted,
    PoolFull,
    QueueWait,
    Frames,
    SlowHead,
    SlowUpload,
    SlowDownload,
    LeavesStream,
    Vanishes,
}

/// Each case with its name and its weight in the mix. Those that take long are rare.
const CASES: [(Case, &str, usize); 18] = [
    (Case::Routed, "routed to its pool", 40),
    (Case::Echo, "echo", 10),
    (Case::File, "static file", 4),
    (Case::Stream, "stream", 6),
    (Case::Suspended, "suspended", 6),
    (Case::Redeployed, "redeployed app", 10),
    (Case::Proxied, "proxied", 12),
    (Case::Panic, "panic", 4),
    (Case::Stuck, "stuck handler", 1),
    (Case::Interrupted, "interrupted", 1),
    (Case::PoolFull, "pool full", 4),
    (Case::QueueWait, "queue wait", 2),
    (Case::Frames, "pipelined frames", 6),
    (Case::SlowHead, "slow head", 1),
    (Case::SlowUpload, "slow upload", 1),
    (Case::SlowDownload, "slow download", 1),
    (Case::LeavesStream, "leaves mid-stream", 4),
    (Case::Vanishes, "vanishes", 6),
];

impl Case {
    pub(super) fn all_pairings() -> Vec<(Self, Transport)> {
        CASES
            .iter()
            .flat_map(|&(case, ..)| case.transports().map(move |transport| (case, transport)))
            .collect()
    }

    pub(super) fn draw(rng: &mut Rng) -> (Self, Transport) {
        let lots = CASES.iter().flat_map(|&(case, _, weight)| std::iter::repeat_n(case, weight));
        let case = rng.choice(lots.collect::<Vec<_>>()).expect("there are cases");
        (
            case,
            rng.choice(case.transports().collect::<Vec<_>>()).expect("each case has a transport"),
        )
    }

    pub(super) fn name(self) -> &'static str {
        CASES.iter().find(|(case, ..)| *case == self).expect("each case is listed").1
    }

    fn transports(self) -> impl Iterator<Item = Transport> {
        Transport::ALL.into_iter().filter(move |&transport| match self {
            Self::Frames => transport == Transport::Tcp,
            Self::SlowHead => !transport.is_reverse() && !transport.is_http2(),
            Self::SlowUpload | Self::SlowDownload => {
                matches!(transport, Transport::Http1 | Transport::Ajp)
            }
            Self::LeavesStream => !matches!(transport, Transport::Ajp | Transport::Tcp),
            Self::Vanishes => !transport.is_tls() && !transport.is_http2(),
            // These need an application's pool.
            Self::Interrupted | Self::PoolFull | Self::QueueWait if transport.is_blocking() => {
                false
            }
            _ => transport != Transport::Tcp,
        })
    }
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(super) fn ensure_status(&self, expected: u16) -> Result<()> {
        ensure!(self.status == expected, self.describe());
        Ok(())
    }

    /// Requires 200 with just this body.
    pub(super) fn ensure_is(&self, body: impl AsRef<[u8]>) -> Result<()> {
        ensure!(self.status == 200 && self.body == body.as_ref(), self.describe());
        Ok(())
    }

    pub(super) fn ensure_says(&self, status: u16, text: &str) -> Result<()> {
        let says_it = String::from_utf8_lossy(&self.body).contains(text);
        ensure!(self.status == status && says_it, "{}, without {text:?}", self.describe());
        Ok(())
    }

    fn describe(&self) -> String {
        let (length, start) = (self.body.len(), &self.body[..self.body.len().min(120)]);
        format!("it was {} with {length} bytes: {}", self.status, start.escape_ascii())
    }
}
