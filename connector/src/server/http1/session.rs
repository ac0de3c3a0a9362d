//! What a connection's loop shares with its request's body, which another task may read.

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use futures_lite::AsyncWrite;
use http::response;

use super::response_head;
use crate::server::interim::InterimSender;
use crate::server::{Connection, Http};

pub(super) struct Session {
    pub(super) connection: RefCell<Connection>,
    pub(super) http: Arc<Http>,
    /// Whether all of the current request's body has been taken from the input.
    pub(super) upload_ended: Cell<bool>,
    /// The task that waits for more of that body.
    pub(super) upload_reader: WakeOnDrop,
    /// True until the answer begins. An HTTP/1.0 client must get none (RFC 9110, section 15.2).
    pub(super) may_send_interim: Cell<bool>,
    /// Interim responses that are still to be written.
    pub(super) interim: RefCell<Vec<u8>>,
    /// Whether the socket was read for pipelined requests since the drain began.
    swept: Cell<bool>,
    /// Over a gateway link, an answer must say so whenever the connection may close after it.
    pub(super) is_link: bool,
}

impl Session {
    pub(super) fn new(connection: Connection, http: Arc<Http>, is_link: bool) -> Rc<Self> {
        Rc::new(Self {
            connection: connection.into(),
            http,
            upload_ended: true.into(),
            upload_reader: WakeOnDrop::default(),
            may_send_interim: false.into(),
            interim: RefCell::default(),
            swept: false.into(),
            is_link,
        })
    }

    /// An upload that is winding down holds the session only weakly.
    pub(super) fn into_parts(self: Rc<Self>) -> Option<(Connection, Arc<Http>)> {
        Rc::into_inner(self).map(|session| (session.connection.into_inner(), session.http))
    }

    /// Writes what it can of the interim responses. The answer takes over what is left.
    pub(super) fn poll_interim(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut output = self.interim.borrow_mut();
        if output.capacity() > 0 {
            let wire = &mut self.connection.borrow_mut().wire;
            while !output.is_empty() {
                let count = ready!(Pin::new(&mut *wire).poll_write(cx, &output))?;
                output.drain(..count);
            }
            ready!(Pin::new(wire).poll_flush(cx))?;
            *output = Vec::new();
        }
        Poll::Ready(Ok(()))
    }

    /// Requests that were pipelined before the drain began keep the connection open for themselves.
    pub(super) fn is_last_of_drain(&self, cx: &mut Context<'_>) -> bool {
        let mut connection = self.connection.borrow_mut();
        if !connection.is_draining() {
            return false;
        }
        if self.upload_ended.get() && !self.swept.replace(true) {
            connection.wire.fill_now(cx);
        }
        !self.upload_ended.get() || connection.wire.input.is_empty()
    }
}

impl InterimSender for Session {
    fn send_interim(&self, head: response::Parts) {
        if self.may_send_interim.get() {
            response_head::encode_interim(&head, &mut self.interim.borrow_mut());
        }
    }
}

/// Tells a task that the connection has gone.
#[derive(Default)]
pub(super) struct WakeOnDrop(pub(super) Cell<Option<Waker>>);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        if let Some(waker) = self.0.take() {
            waker.wake();
        }
    }
}
