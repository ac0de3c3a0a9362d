//! A connection of any protocol, between its requests.

use std::any::Any;
use std::fmt;
use std::task::{Context, Poll};
use std::time::Duration;

use super::fastcgi::FastCgi;
use super::http1::Http1;

/// An HTTP/1.1 or FastCGI connection, or the right to one stream of an HTTP/2 connection.
pub struct Connection {
    pub(super) protocol: Protocol,
    pub(super) reused: bool,
}

pub(crate) enum Protocol {
    Http1(Box<Http1>),
    #[cfg(feature = "http2")]
    Http2(super::http2::Http2),
    FastCgi(Box<FastCgi>),
}

impl Connection {
    pub(super) fn new(protocol: Protocol) -> Self {
        Self { protocol, reused: false }
    }

    /// Keeps `guard` until the socket closes.
    pub fn attach(&mut self, guard: Box<dyn Any>) {
        by_protocol!(Protocol, &mut self.protocol, it => it.attach(guard));
    }

    /// Returns whether it can take a request, as far as this selector has heard.
    pub fn is_usable(&mut self, cx: &mut Context<'_>) -> bool {
        by_protocol!(Protocol, &mut self.protocol, it => it.is_quiet(cx), it => it.is_open(), _ => false)
    }

    /// Returns whether it has idled so briefly that its server cannot be closing it just now.
    ///
    /// A request that crosses such a close is lost, and nobody can tell whether it ran. So one that
    /// cannot be repeated needs a fresh connection. Over HTTP/2 the server says what it has run.
    pub fn is_fresh(&self) -> bool {
        by_protocol!(Protocol, &self.protocol, it => it.is_fresh(), _ => true, _ => true)
    }

    /// Sets for how long after the last response began it is [fresh](Self::is_fresh).
    pub fn set_fresh_for(&mut self, limit: Duration) {
        by_protocol!(Protocol, &mut self.protocol, it => it.fresh_for = limit, _ => (), _ => ());
    }

    /// Returns whether the last response had no body by rule, as after `HEAD`, 204 and 304.
    ///
    /// Some servers send one all the same, at any time, and it would pass for the next response. So
    /// such a connection must carry no request of another client.
    pub fn may_get_stray_body(&self) -> bool {
        by_protocol!(Protocol, &self.protocol, it => it.may_get_stray_body, _ => false, _ => false)
    }

    /// Ready once the server has closed it.
    pub(crate) fn poll_closed(&self, cx: &Context<'_>) -> Poll<()> {
        by_protocol!(Protocol, &self.protocol, it => it.poll_closed(cx))
    }

    /// Returns another right to the same connection, if that carries several requests at once.
    pub(crate) fn another_stream(&self) -> Option<Self> {
        by_protocol!(Protocol, &self.protocol, _ => None, it => {
            Some(Self { protocol: Protocol::Http2(it.clone()), reused: true })
        }, _ => None)
    }

    /// Returns how many requests it may carry at once.
    pub(crate) fn max_streams(&self) -> usize {
        by_protocol!(Protocol, &self.protocol, _ => 1, it => it.max_streams(), _ => 1)
    }

    /// Returns how many rights to it there are besides this one.
    pub(super) fn other_streams(&self) -> usize {
        by_protocol!(Protocol, &self.protocol, _ => 0, it => it.other_streams(), _ => 0)
    }

    /// Returns a number that all rights to one HTTP/2 connection have in common.
    pub(super) fn shared_id(&self) -> Option<usize> {
        by_protocol!(Protocol, &self.protocol, _ => None, it => Some(it.id()), _ => None)
    }
}

/// For the gateway, whose engines make the connections.
#[cfg(feature = "reverse")]
impl Connection {
    pub(crate) fn over(wire: crate::net::BufferedStream) -> Self {
        Http1::connection(wire, http::uri::Authority::from_static("localhost"))
    }

    pub(crate) fn as_stream(&mut self) -> Option<&mut dyn super::Upgraded> {
        by_protocol!(Protocol, &mut self.protocol, it => Some(&mut **it), _ => None, _ => None)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("reused", &self.reused).finish_non_exhaustive()
    }
}
