//! hyper's state for one connection. It holds 16 KiB of buffers, so it is kept only while in use.

use std::cell::Cell;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::thread::LocalKey;

use hyper::server::conn::http1;

use super::request::Service;
use super::scoped_io::RequestScopedIo;
use super::state::Session;
use crate::BUFFERED_BODY;

/// A read of this size makes hyper grow its buffer.
pub(super) const INITIAL_BUFFER: usize = 8192;
const HYPERS_HEADER_COUNT: usize = 100;
/// Without a bound, a burst of clients that ask once and fall silent would each keep a codec.
const CACHED_PER_SELECTOR: usize = 512;
/// hyper never shrinks the buffer of an upload that stalls, so only this many may make it grow.
const GROWN_PER_SELECTOR: usize = 64;

thread_local! {
    static CACHED: Cell<usize> = const { Cell::new(0) };
    static GROWN: Cell<usize> = const { Cell::new(0) };
}

pub(super) struct Codec(Box<http1::Connection<RequestScopedIo, Service>>);

impl Codec {
    pub(super) fn new(session: &Rc<Session>) -> Self {
        let limits = &session.connection.borrow().settings.limits;
        let mut builder = http1::Builder::new();
        builder.half_close(true).header_read_timeout(None);
        builder.title_case_headers(true);
        // hyper then queues a body's chunks, and does not copy them into a buffer that stays large.
        builder.writev(true);
        builder.max_buf_size(limits.max_header_size.saturating_add(2 * BUFFERED_BODY));
        // Once it is given a count, hyper fills a table of that size for each request.
        if limits.max_header_count != HYPERS_HEADER_COUNT {
            // An `http::HeaderMap` holds no more.
            builder.max_headers(limits.max_header_count.min(16_384));
        }
        let (io, service) = (RequestScopedIo(Rc::clone(session)), Service(Rc::clone(session)));
        Self(Box::new(builder.serve_connection(io, service)))
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_without_shutdown(cx)
    }
}

/// Permission to hold more of hyper's memory. Each selector has only so many.
pub(super) struct Permit(&'static LocalKey<Cell<usize>>);

impl Permit {
    /// To keep a codec between two requests.
    pub(super) fn to_cache() -> Option<Self> {
        Self::acquire(&CACHED, CACHED_PER_SELECTOR)
    }

    /// To read a body in pieces that make hyper's buffer grow.
    pub(super) fn to_grow() -> Option<Self> {
        Self::acquire(&GROWN, GROWN_PER_SELECTOR)
    }

    fn acquire(count: &'static LocalKey<Cell<usize>>, limit: usize) -> Option<Self> {
        (count.get() < limit).then(|| {
            count.set(count.get() + 1);
            Self(count)
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_are_kept_and_using_one_makes_room() {
        let mut permits: Vec<_> = (0..1000).filter_map(|_| Permit::to_cache()).collect();
        assert_eq!(permits.len(), CACHED_PER_SELECTOR);
        permits.pop();
        assert!(Permit::to_cache().is_some());
    }
}
