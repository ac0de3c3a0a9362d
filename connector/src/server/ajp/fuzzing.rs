//! The private codec, as the fuzz targets reach it.

use bytes::{Bytes, BytesMut};
use http::request::Parts;

use super::packet;
use super::request::{self, Message};
use crate::server::{Limits, Peer};

/// Takes the first packet's payload off `input`.
pub fn split(input: &mut BytesMut, packet_size: usize) -> Result<Option<Bytes>, String> {
    packet::split(input, packet_size).map_err(|fault| fault.to_string())
}

/// Reads a payload as part of a request body.
pub fn body_data(payload: Bytes) -> Option<Bytes> {
    packet::body_data(payload).ok()
}

/// Reads a payload as a request: its head, its peer and its body's length.
pub fn request(payload: Bytes, limits: &Limits) -> Option<(Parts, Peer, Option<u64>)> {
    match request::decode(payload, limits).ok()? {
        Message::Request(request) => Some((request.head, request.peer, request.body_length)),
        Message::Ping | Message::Shutdown => None,
    }
}
