//! Builds a client.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use http::{HeaderMap, response};

use super::dispatch::Shared;
use super::settings::Settings;
use super::strategy::Attempt;
use super::{Client, HttpVersion, connection};
use crate::net::resolver::Resolver;
use crate::reactor::{Handle, Reactor, SocketOptions};

/// Settings of a [`Client`]. For any time, `Duration::MAX` means no limit.
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    settings: Settings,
    reactor: Option<Handle>,
}

impl Client {
    /// Starts from the defaults.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }
}

impl ClientBuilder {
    /// Runs on the given selectors. By default the client starts its own, one a core.
    pub fn reactor(mut self, reactor: &Handle) -> Self {
        self.reactor = Some(reactor.clone());
        self
    }

    /// Limits the connections in all, to at least one. Default: 200.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.settings.limits.total = count.max(1);
        self
    }

    /// Limits the connections to one scheme, host and port, to at least one. Default: 200.
    pub fn max_connections_per_route(mut self, count: usize) -> Self {
        self.settings.limits.per_route = count.max(1);
        self
    }

    /// Limits the calls that wait for a connection. Default: 10,000.
    pub fn max_waiters(mut self, count: usize) -> Self {
        self.settings.limits.waiters = count;
        self
    }

    /// Limits the wait for a place in the pool. Default: 5 s.
    pub fn lease_timeout(mut self, limit: Duration) -> Self {
        self.settings.lease_timeout = limit;
        self
    }

    /// Limits resolving the name, connecting and the TLS handshake together. Default: 3 s.
    pub fn connect_timeout(mut self, limit: Duration) -> Self {
        self.settings.connect_timeout = limit;
        self
    }

    /// Limits the wait for the response's head, from when the server last took some of the request.
    /// Default: 5 s.
    pub fn response_timeout(mut self, limit: Duration) -> Self {
        self.settings.response_timeout = limit;
        self
    }

    /// Limits the wait between packets of the response's body. Default: 2 s.
    pub fn read_timeout(mut self, limit: Duration) -> Self {
        self.settings.read_timeout = limit;
        self
    }

    /// Limits a whole call, with its retries, redirects and body. Default: none.
    pub fn total_timeout(mut self, limit: Duration) -> Self {
        self.settings.total_timeout = Some(limit);
        self
    }

    /// After a call that was sent times out or is cancelled, keeps its connection leased until the
    /// server answers or closes, for at most `limit`. The pool then bounds what the server is doing.
    /// See [`CallHandle::settled`](super::CallHandle::settled). Default: zero.
    pub fn abandon_hold(mut self, limit: Duration) -> Self {
        self.settings.abandon_hold = limit;
        self
    }

    /// Closes a connection that has been idle this long. Default: 30 s.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.settings.idle_timeout = limit;
        self
    }

    /// Gives no more calls to a connection of this age. Default: none.
    pub fn max_age(mut self, limit: Duration) -> Self {
        self.settings.max_age = limit;
        self
    }

    /// Limits the bytes of a response's body, as it is sent. Default: 256 MiB.
    pub fn max_body_size(mut self, bytes: u64) -> Self {
        self.settings.max_body_size = bytes;
        self
    }

    /// Asks for gzip or deflate, and decodes either up to `max_decoded_size` bytes. Default: off.
    pub fn decompress(mut self, max_decoded_size: u64) -> Self {
        self.settings.max_decoded_size = Some(max_decoded_size);
        self
    }

    /// Completes a call only once its body is in memory, for [`Body::as_bytes`](crate::Body::as_bytes).
    /// By default that is so only for a plain body that announces at most 64 KiB.
    pub fn whole_bodies(mut self, whole: bool) -> Self {
        self.settings.whole_bodies = whole;
        self
    }

    /// Follows up to `count` redirects a call. Default: zero, which returns them as responses.
    pub fn max_redirects(mut self, count: u32) -> Self {
        self.settings.max_redirects = count;
        self
    }

    /// Adds these headers to each request that has none of the same name.
    pub fn default_headers(mut self, headers: HeaderMap) -> Self {
        self.settings.default_headers.extend(headers);
        self
    }

    /// Sets the version of HTTP.
    pub fn version(mut self, version: HttpVersion) -> Self {
        self.settings.dialler.version = version;
        self.settings.limits.one_dial_at_a_time = version.forces_http2();
        self
    }

    /// Sets the options of each socket.
    pub fn socket_options(mut self, options: SocketOptions) -> Self {
        self.settings.dialler.socket = options;
        self
    }

    /// Sets the roots that servers are verified against. Default: the system's.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, roots: &crate::ClientTls) -> Self {
        self.settings.dialler.tls = Some(roots.clone());
        self
    }

    /// Decides after each attempt whether to make another, and after what delay. It is not asked if
    /// a streamed body has been sent.
    /// Default: [`strategy::retry`](super::strategy::retry), once after 1 s.
    pub fn retry(
        mut self,
        strategy: impl Fn(&Attempt<'_>) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        self.settings.retry = Some(Arc::new(strategy));
        self
    }

    /// Never retries.
    pub fn no_retry(mut self) -> Self {
        self.settings.retry = None;
        self
    }

    /// Decides from a response how long its connection may idle, within
    /// [`idle_timeout`](Self::idle_timeout). With `None`, a request that would not be retried takes the
    /// connection only within 0.9 s, since the server may be about to close it.
    /// Default: [`strategy::keep_alive`](super::strategy::keep_alive).
    pub fn keep_alive(
        mut self,
        strategy: impl Fn(&response::Parts) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        self.settings.keep_alive = Arc::new(strategy);
        self
    }

    /// Decides from a response whether its connection is used again. One that the protocol ends, as
    /// with `Connection: close`, never is. Default: yes.
    pub fn reuse(
        mut self,
        strategy: impl Fn(&response::Parts) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.settings.reuse = Arc::new(strategy);
        self
    }

    /// Turns a host name and port into addresses, which are kept for 5 s or until none of them
    /// connects. It may block, because it runs on a pool of threads. Default: the system's resolver.
    pub fn resolver(
        mut self,
        lookup: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.settings.dialler.resolver = Resolver::new(Arc::new(lookup));
        self
    }

    /// Makes the client. It fails only if its own selectors cannot start.
    pub fn build(self) -> io::Result<Client> {
        let (handle, own) = match self.reactor {
            Some(handle) => (handle, None),
            None => {
                let own = Reactor::builder().name("client").start()?;
                (own.handle().clone(), Some(own))
            }
        };
        Ok(Client::new(Shared::new(self.settings, handle, own, connection::spawn)))
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("pool", &self.settings.limits).finish_non_exhaustive()
    }
}
