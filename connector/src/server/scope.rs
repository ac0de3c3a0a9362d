//! What a dispatcher can know and keep about the connection that a request came over.

use std::any::Any;
use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::{Rc, Weak};

use super::interim::InterimSender;

/// What the requests of one connection share.
pub(crate) struct Locals {
    /// The values that dispatchers keep, at most one of each type.
    values: RefCell<Vec<Rc<dyn Any>>>,
    socket_peer: IpAddr,
}

impl Locals {
    pub(crate) fn new(socket_peer: IpAddr) -> Rc<Self> {
        Rc::new(Self { values: RefCell::default(), socket_peer })
    }
}

/// How requests travel over a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Transport {
    DirectHttp1,
    #[cfg_attr(not(feature = "http2"), expect(dead_code))]
    Http2 {
        max_streams: u32,
    },
    /// AJP, framed TCP, a gateway link, or no socket.
    #[default]
    Other,
}

/// One client connection. It does not keep the connection open.
#[derive(Clone, Debug, Default)]
pub struct ConnectionScope {
    locals: Weak<Locals>,
    transport: Transport,
    pub(super) interim: Option<Weak<dyn InterimSender>>,
}

impl ConnectionScope {
    pub(crate) fn new(locals: &Rc<Locals>, transport: Transport) -> Self {
        Self { locals: Rc::downgrade(locals), transport, interim: None }
    }

    pub(super) fn with_interim(self, sender: &Rc<impl InterimSender + 'static>) -> Self {
        Self { interim: Some(Rc::downgrade(sender) as _), ..self }
    }

    /// Returns the connection's `T`, which is made at first use and dropped when it closes.
    ///
    /// Once the connection has closed, each call makes a new one.
    pub fn local<T: Default + 'static>(&self) -> Rc<T> {
        let Some(locals) = self.locals.upgrade() else { return Rc::default() };
        let existing =
            locals.values.borrow().iter().find_map(|value| Rc::clone(value).downcast().ok());
        existing.unwrap_or_else(|| {
            let value = Rc::<T>::default();
            locals.values.borrow_mut().push(value.clone());
            value
        })
    }

    /// Returns who is at the other end of the socket. Over AJP or the PROXY protocol that is the
    /// front server.
    pub fn socket_peer(&self) -> Option<IpAddr> {
        Some(self.locals.upgrade()?.socket_peer)
    }

    /// Returns how many streams may be open at once, if this is HTTP/2.
    pub fn max_streams(&self) -> Option<u32> {
        match self.transport {
            Transport::Http2 { max_streams } => Some(max_streams),
            _ => None,
        }
    }

    /// Returns whether the peer speaks HTTP/1 to us, and not through a gateway link.
    pub fn is_direct_http1(&self) -> bool {
        self.transport == Transport::DirectHttp1
    }
}
