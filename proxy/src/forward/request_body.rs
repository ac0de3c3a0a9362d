//! A request's body, received as the proxy's settings ask.

use cofferdam_connector::server::{Answer, Upload, grpc};
use cofferdam_connector::{Body, BodyError};
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::RequestState;
use http::{request, response};

use super::headers;
use crate::pool::PoolUpstreams;
use crate::spool::{SpoolError, SpooledUpload};

pub(crate) enum RequestBody {
    /// All of it is in memory.
    Whole(Body),
    Spooled(Box<SpooledUpload>),
    /// It can be sent only once.
    Streamed(Option<Body>, Option<grpc::Confirmation>),
}

impl RequestBody {
    /// Waits for as much of `upload` as is needed before the request takes a place.
    pub(crate) async fn receive(
        upload: Upload,
        head: &request::Parts,
        upstreams: &PoolUpstreams,
        state: &RequestState,
    ) -> Result<Self, Answer> {
        let (spec, limit) = (&upstreams.spec, state.route.mounted.max_body_size);
        let body = if spec.speaks_http2() && grpc::is_call(head) {
            // A listener may leave it to the spool to limit the size.
            let streamed = upload
                .at_most(upstreams.largest_upload())
                .stream_grpc(limit, spec.response_timeout);
            streamed.map(|(body, call)| Self::Streamed(Some(body), Some(call)))
        } else if upstreams.buffers_uploads() {
            return Ok(Self::spool(upload, false, upstreams, state).await?.0);
        } else {
            upload.ask_at_once().receive(limit).await.map(|body| Self::new(body, upstreams))
        };
        body.map_err(|error| state.refuse_body(&error))
    }

    /// Buffers `upload`. If it `keeps_part`, it also returns the error in which that broke off.
    pub(crate) async fn spool(
        upload: Upload,
        keeps_part: bool,
        upstreams: &PoolUpstreams,
        state: &RequestState,
    ) -> Result<(Self, Option<BodyError>), Answer> {
        let (spool, limit) = (upstreams.spool_for(state), state.route.mounted.max_body_size);
        match spool.receive(upload, limit, keeps_part).await {
            Ok((mut spooled, broke_off)) => {
                spooled.trailers.take_if(|_| upstreams.drops_trailers());
                Ok((Self::Spooled(Box::new(spooled)), broke_off))
            }
            Err(SpoolError::Body(error)) => Err(state.refuse_body(&error)),
            Err(SpoolError::Full | SpoolError::Disk(_)) => Err(state.refuse(Refusal::NoSpool)),
            Err(SpoolError::NoDescriptor) => Err(state.refuse(Refusal::NoDescriptor)),
            Err(error) => Err(Answer::error(error.status(), error)),
        }
    }

    pub(crate) fn new(mut body: Body, upstreams: &PoolUpstreams) -> Self {
        if upstreams.drops_trailers() {
            body.take_trailers();
        }
        if body.as_bytes().is_some() { Self::Whole(body) } else { Self::Streamed(Some(body), None) }
    }

    /// Lets go of it, now that the upstream has answered with `head`.
    pub(crate) fn answered(self, head: &response::Parts) {
        if let Self::Streamed(_, Some(call)) = self {
            call.answered(&head.headers);
        }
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
            Self::Streamed(body, _) => body.take().unwrap_or_default(),
        };
        body.edit_trailers(headers::filter_request_trailers)
    }

    pub(crate) fn in_memory(&self) -> Option<&[u8]> {
        match self {
            Self::Whole(whole) => whole.as_bytes().map(|it| &it[..]),
            Self::Spooled(spooled) => spooled.in_memory(),
            Self::Streamed(..) => None,
        }
    }

    /// Takes back a streamed body that a failed attempt has not read.
    pub(crate) fn restore(&mut self, unsent: Option<Body>) {
        if let Self::Streamed(body, _) = self {
            *body = unsent;
        }
    }

    pub(crate) fn has_no_length(&self) -> bool {
        matches!(self, Self::Streamed(Some(body), _) if body.length().is_none())
    }

    pub(crate) fn is_streamed(&self) -> bool {
        matches!(self, Self::Streamed(..))
    }

    /// Returns whether [`open`](Self::open) would give the whole body.
    pub(crate) fn is_held(&self) -> bool {
        !matches!(self, Self::Streamed(None, _))
    }
}
