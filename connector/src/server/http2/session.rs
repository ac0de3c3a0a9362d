//! What a connection's task shares with the tasks of its streams.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use crate::server::limits::ConnectionLimits;
use crate::server::registry::ConnectionSlot;
use crate::server::{ConnectionScope, Dispatcher, Peer};

pub(super) struct Session {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) settings: Arc<ConnectionLimits>,
    pub(super) peer: Peer,
    pub(super) scope: ConnectionScope,
    pub(super) slot: ConnectionSlot,
    pub(super) waker: Waker,
    /// Streams that have not sent their last byte.
    pub(super) open_streams: Cell<usize>,
    pub(super) last_active: Cell<Instant>,
    /// Whether the socket has refused bytes that h2 still holds.
    pub(super) is_write_blocked: Cell<bool>,
}
