//! Uploads that a client can resume: tus, and the IETF's resumable uploads.
//!
//! They are buffered like any other, so a slow one takes no place. But if one breaks off, what came
//! is forwarded, as a whole request that appends less.

use cofferdam_connector::reactor::spawn_local;
use cofferdam_connector::server::{Answer, Hangup, Upload};
use http::{HeaderValue, Method, StatusCode, request};

use super::request_body::RequestBody;
use super::{Forwarding, failure, headers};

/// Returns whether the request adds to an upload that the upstream knows, and any part of it may.
///
/// The request that creates an upload does not count. Some clients mark every upload in that way,
/// also for servers that would take a part for the whole. A checksum would not fit a part.
pub(super) fn is_append(head: &request::Parts) -> bool {
    let has = |name: &str| head.headers.contains_key(name);
    let overridden = head.headers.get("x-http-method-override").is_some_and(|it| it == "PATCH");
    has("upload-offset")
        && (head.method == Method::PATCH || overridden)
        && ["application/offset+octet-stream", "application/partial-upload"]
            .iter()
            .any(|it| headers::has_media_type(&head.headers, it))
        && !["upload-checksum", "content-digest"].into_iter().any(has)
}

/// It runs in a task of its own, because the request's future is dropped when its client has gone.
pub(super) async fn serve(mut request: Forwarding, upload: Upload) -> Answer {
    let (answered, answer) = oneshot::channel();
    request.hangup = Hangup::never();
    spawn_local(async move { _ = answered.send(forward(request, upload).await) });
    match answer.await {
        Ok(Ok(answer) | Err(answer)) => answer,
        Err(_) => failure::answer(StatusCode::BAD_GATEWAY),
    }
}

async fn forward(mut request: Forwarding, upload: Upload) -> Result<Answer, Answer> {
    let state = request.state.clone();
    state.check().map_err(|refusal| state.refuse(refusal))?;
    let received = RequestBody::spool(upload, true, &request.upstreams, &state);
    let (body, broke_off) = state.receiving(received).await?;
    let Some(error) = broke_off else { return request.run(body).await };
    if let Some(is_complete) = request.head.headers.get_mut("upload-complete") {
        *is_complete = HeaderValue::from_static("?0");
    }
    request.run(body).await?;
    Err(state.refuse_body(&error))
}
