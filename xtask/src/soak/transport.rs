//! The ways to reach the engine.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transport {
    Http1,
    Http2,
    Http1Tls,
    Http2Tls,
    Ajp,
    Tcp,
    Webtob,
    WebtobBlocking,
    Tmax,
}

impl Transport {
    pub(super) const ALL: [Self; 9] = [
        Self::Http1,
        Self::Http2,
        Self::Http1Tls,
        Self::Http2Tls,
        Self::Ajp,
        Self::Tcp,
        Self::Webtob,
        Self::WebtobBlocking,
        Self::Tmax,
    ];

    /// Also the name of its connection in `domain.xml`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Http1 => "h1",
            Self::Http2 => "h2",
            Self::Http1Tls => "h1-tls",
            Self::Http2Tls => "h2-tls",
            Self::Ajp => "ajp",
            Self::Tcp => "tcp",
            Self::Webtob => "webtob",
            Self::WebtobBlocking => "webtob-bio",
            Self::Tmax => "tmax",
        }
    }

    pub(super) fn is_tls(self) -> bool {
        matches!(self, Self::Http1Tls | Self::Http2Tls)
    }

    pub(super) fn is_http2(self) -> bool {
        matches!(self, Self::Http2 | Self::Http2Tls)
    }

    /// Whether clients reach it through a gateway.
    pub(super) fn is_reverse(self) -> bool {
        self == Self::Webtob || self.is_blocking()
    }

    /// Whether its own pool serves all its requests.
    pub(super) fn is_blocking(self) -> bool {
        matches!(self, Self::WebtobBlocking | Self::Tmax)
    }
}
