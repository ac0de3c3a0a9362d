//! The responses that the layer gives in place of the inner service's.

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};

use super::body::{INTERRUPTED, ResponseBody};
use super::outcome::{GRPC_STATUS, Protocol};
use crate::admission::Refusal;

/// The gRPC status that tells a client to try again.
const UNAVAILABLE: &str = "14";

pub(super) fn refusal<B>(refusal: Refusal, protocol: Protocol) -> Response<ResponseBody<B>> {
    let mut response = unavailable(refusal.text(), protocol);
    if protocol == Protocol::Http {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response.extensions_mut().insert(refusal);
    response
}

pub(super) fn interrupted<B>(protocol: Protocol) -> Response<ResponseBody<B>> {
    unavailable(INTERRUPTED, protocol)
}

/// For gRPC it is a "trailers-only" response: status 200, the error in the head, and no body.
fn unavailable<B>(cause: &'static str, protocol: Protocol) -> Response<ResponseBody<B>> {
    let (status, media_type, text) = match protocol {
        Protocol::Http => (StatusCode::SERVICE_UNAVAILABLE, "text/plain; charset=utf-8", cause),
        Protocol::Grpc => (StatusCode::OK, "application/grpc", ""),
        Protocol::GrpcWeb => (StatusCode::OK, "application/grpc-web", ""),
    };
    let mut response = Response::new(ResponseBody::text(text));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    if protocol != Protocol::Http {
        headers.insert(GRPC_STATUS, HeaderValue::from_static(UNAVAILABLE));
        headers.insert("grpc-message", HeaderValue::from_static(cause));
    }
    response
}
