//! A request's body, received as the proxy's settings ask.

use cofferdam_connector::Body;
use cofferdam_connector::server::{Answer, Upload};
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::RequestState;
use http::request;

use super::headers;
use crate::pool::PoolUpstreams;
use crate::spool::{SpoolError, SpooledUpload};

pub(crate) enum RequestBody {
    /// All of it is in memory.
    Whole(Body),
    Spooled(Box<SpooledUpload>),
    /// It can be sent only once.
    Streamed(Option<Body>),
}

impl RequestBody {
    /// Waits for as much of `upload` as is needed before the request takes a place.
    pub(crate) async fn receive(
        upload: Upload,
        head: &request::Parts,
        may_buffer: bool,
        upstreams: &PoolUpstreams,
        state: &RequestState,
    ) -> Result<Self, Answer> {
        let limit = state.route.mounted.max_body_size;
        let speaks_http2 = upstreams.members.iter().all(|it| it.backend.speaks_http2);
        let body = if speaks_http2 && headers::is_grpc(&head.headers) {
            // A streaming call waits for answers between its messages, and has no end of its own.
            upload.unpaced().stream(limit.or(Some(u64::MAX)))
        } else if upstreams.spec.buffer_uploads && may_buffer {
            return match upstreams.spool.receive(upload, limit).await {
                Ok(spooled) => Ok(Self::Spooled(Box::new(spooled))),
                Err(SpoolError::Body(error)) => Err(state.refuse_body(&error)),
                Err(error) => Err(refuse_spooling(&error, state)),
            };
        } else {
            upload.receive(limit).await
        };
        body.map(Self::from).map_err(|error| state.refuse_body(&error))
    }

    /// Returns the body from its first byte.
    pub(crate) fn open(&mut self) -> Body {
        let body = match self {
            Self::Whole(whole) => {
                let copy = Body::from(whole.as_bytes().cloned().unwrap_or_default());
                match whole.trailers() {
                    Some(trailers) => copy.with_trailers(trailers.clone()),
                    None => copy,
                }
            }
            Self::Spooled(spooled) => spooled.body(),
            Self::Streamed(body) => body.take().unwrap_or_default(),
        };
        body.edit_trailers(headers::filter_request_trailers)
    }

    pub(crate) fn in_memory(&self) -> Option<&[u8]> {
        match self {
            Self::Whole(whole) => whole.as_bytes().map(|it| &it[..]),
            Self::Spooled(spooled) => spooled.in_memory(),
            Self::Streamed(_) => None,
        }
    }

    /// Takes back a streamed body that a failed attempt has not read.
    pub(crate) fn restore(&mut self, unsent: Option<Body>) {
        if let Self::Streamed(body) = self {
            *body = unsent;
        }
    }

    pub(crate) fn is_streamed(&self) -> bool {
        matches!(self, Self::Streamed(_))
    }

    /// Returns whether [`open`](Self::open) would give the whole body.
    pub(crate) fn is_held(&self) -> bool {
        !matches!(self, Self::Streamed(None))
    }
}

impl From<Body> for RequestBody {
    fn from(body: Body) -> Self {
        if body.as_bytes().is_some() { Self::Whole(body) } else { Self::Streamed(Some(body)) }
    }
}

fn refuse_spooling(error: &SpoolError, state: &RequestState) -> Answer {
    match error {
        SpoolError::Full | SpoolError::Disk(_) => state.refuse(Refusal::NoSpool),
        SpoolError::NoDescriptor => state.refuse(Refusal::NoDescriptor),
        _ => Answer::error(error.status(), error),
    }
}
