//! Makes the request that a service is called with.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::server::{Upload, grpc};
use cofferdam_connector::{Body as WireBody, BodyError};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, Uri};
use http_body::{Frame, SizeHint};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::place::SharedPlace;
use crate::handler::{Body, Request, RequestInfo};
use crate::request::RequestState;

/// Until the service has answered it in gRPC.
const LONGEST_SILENCE_OF_A_CALL: Duration = Duration::from_secs(60);

/// All that RFC 3986 does not allow in a path, and `;`, which was escaped if it is still there.
const ESCAPED: &AsciiSet = &{
    let (mut set, bytes, mut index) = (CONTROLS.add(b' '), b"\"#%;<>?[\\]^`{|}", 0);
    while index < bytes.len() {
        set = set.add(bytes[index]);
        index += 1;
    }
    set
};

pub(super) fn has_media_type(headers: &HeaderMap, prefix: &str) -> bool {
    let start = headers.get(CONTENT_TYPE).and_then(|it| it.as_bytes().get(..prefix.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// Waits for as much of the body as should arrive before the request takes a place.
pub(super) async fn receive(
    upload: Upload,
    head: &Parts,
    limit: Option<u64>,
) -> Result<(WireBody, Option<grpc::Confirmation>), BodyError> {
    let body = if grpc::is_call(head) {
        let (body, call) = upload.stream_grpc(limit, LONGEST_SILENCE_OF_A_CALL)?;
        return Ok((body, Some(call)));
    } else if upload.length().is_some() {
        upload.receive(limit).await
    } else {
        // Its client may wait for an answer before it sends more.
        upload.stream(limit)
    };
    Ok((body?, None))
}

/// Gives the request the canonical path below its mount. With the raw one, the service could read
/// a path differently from the routing that chose its pool.
pub(super) fn relocate(head: &mut Parts, state: &Arc<RequestState>) -> Result<(), http::Error> {
    let info = RequestInfo(Arc::clone(state));
    #[cfg(feature = "axum")]
    {
        head.extensions.insert(axum::extract::OriginalUri(head.uri.clone()));
        head.extensions.insert(axum::extract::ConnectInfo(info.remote_addr()));
    }
    if info.handler_path() != head.uri.path() || head.uri.path().contains('%') {
        let mut target = utf8_percent_encode(info.handler_path(), ESCAPED).to_string();
        if let Some(query) = head.uri.query() {
            target.extend(["?", query]);
        }
        let mut parts = head.uri.clone().into_parts();
        parts.path_and_query = Some(target.try_into()?);
        head.uri = Uri::from_parts(parts)?;
    }
    head.extensions.insert(info);
    Ok(())
}

pub(super) fn with_body(head: Parts, body: WireBody, place: &SharedPlace) -> Request {
    let body = match body.as_bytes() {
        Some(_) => body,
        None => WireBody::wrap(WatchedUpload { body, place: place.clone(), is_waiting: false }),
    };
    Request::from_parts(head, Body::wire(body))
}

/// Keeps the wait for a slow client off the watchdog's clock.
struct WatchedUpload {
    body: WireBody,
    place: SharedPlace,
    is_waiting: bool,
}

impl http_body::Body for WatchedUpload {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.is_waiting = frame.is_pending();
        self.place.with(|place| {
            place.set_waiting_on_client(self.is_waiting);
            if !self.is_waiting {
                place.progress();
            }
        });
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for WatchedUpload {
    fn drop(&mut self) {
        if self.is_waiting {
            self.place.with(|place| place.set_waiting_on_client(false));
        }
    }
}
