//! The settings of an AJP listener.

use std::fmt;
use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::packet::{LARGEST_PACKET, SMALLEST_PACKET};
use crate::server::Dispatcher;

/// AJP 1.3 as a listener's protocol.
///
/// The front server says who the client is, so whoever can reach the port can pose as anyone,
/// unless there is a [`secret`](Self::secret).
#[must_use]
pub struct Ajp {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    secret: Option<Box<[u8]>>,
    pub(super) packet_size: usize,
}

impl Ajp {
    /// Hands each request to `dispatcher`.
    pub fn new(dispatcher: Arc<dyn Dispatcher>) -> Self {
        Self { dispatcher, secret: None, packet_size: SMALLEST_PACKET }
    }

    /// Answers 403 to a request that does not carry `secret`, and closes its connection.
    pub fn secret(mut self, secret: impl AsRef<[u8]>) -> Self {
        self.secret = Some(secret.as_ref().into());
        self
    }

    /// Sets the largest packet, which bounds the head of a request or response. It is kept within
    /// 8192, the default, and 65536. Give the front server the same.
    pub fn packet_size(mut self, bytes: usize) -> Self {
        self.packet_size = bytes.clamp(SMALLEST_PACKET, LARGEST_PACKET);
        self
    }

    /// `mod_jk` rounds its packet size up to a multiple of 1024, so it may send that much.
    pub(super) fn largest_incoming_packet(&self) -> usize {
        self.packet_size.next_multiple_of(1024)
    }

    pub(super) fn admits(&self, offered: Option<&[u8]>) -> bool {
        let Some(secret) = &self.secret else { return true };
        offered.is_some_and(|offered| offered.ct_eq(secret).into())
    }
}

impl fmt::Debug for Ajp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ajp").field("packet_size", &self.packet_size).finish_non_exhaustive()
    }
}
