//! How a request ended, in the terms of HTTP or of gRPC.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};

use crate::admission::Refusal;

pub(super) const GRPC_STATUS: &str = "grpc-status";

/// The protocol that a request or a response speaks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    Grpc,
    GrpcWeb,
}

impl Protocol {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        match strip_media_type(headers, "application/grpc") {
            None => Self::Http,
            Some(rest) if rest.starts_with(b"-web") => Self::GrpcWeb,
            Some(_) => Self::Grpc,
        }
    }
}

pub(super) fn is_event_stream(headers: &HeaderMap) -> bool {
    strip_media_type(headers, "text/event-stream").is_some()
}

/// Returns the rest of the `Content-Type`, if it starts with `prefix`.
fn strip_media_type<'a>(headers: &'a HeaderMap, prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = headers.get(CONTENT_TYPE)?.as_bytes().split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The inner service answered. A gRPC status is given as the nearest HTTP status.
    Answered(StatusCode),
    /// The inner service or its body returned an error.
    Failed,
    Panicked,
    Refused(Refusal),
    /// An operator or the watchdog ended it.
    Interrupted,
    /// It was dropped before it had an answer.
    Abandoned,
}

impl Outcome {
    pub(super) fn of(status: StatusCode, headers: &HeaderMap) -> Self {
        let is_grpc = Protocol::of(headers) != Protocol::Http;
        is_grpc.then(|| Self::of_grpc(headers)).flatten().unwrap_or(Self::Answered(status))
    }

    /// Reads the status of a gRPC call, which is in its trailers, or in its head if it has no body.
    pub(super) fn of_grpc(fields: &HeaderMap) -> Option<Self> {
        Some(Self::Answered(match fields.get(GRPC_STATUS)?.as_bytes() {
            b"0" => StatusCode::OK,
            // UNIMPLEMENTED is what a server says of a method that it does not have.
            b"12" => StatusCode::NOT_FOUND,
            // UNKNOWN, DEADLINE_EXCEEDED, INTERNAL, UNAVAILABLE and DATA_LOSS.
            b"2" | b"4" | b"13" | b"14" | b"15" => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        }))
    }
}
