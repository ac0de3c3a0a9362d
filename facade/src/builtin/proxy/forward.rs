//! One request's way to an upstream and back, as its worker sees it.

use std::error::Error as _;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cofferdam_connector::blocking::{self, WaitingOn};
use cofferdam_connector::client::{self, Call, CallHandle, ErrorKind};
use cofferdam_connector::server::Answer;
use cofferdam_connector::{Body as WireBody, BodyError, LogThrottle};
use cofferdam_pool::task;
use futures_lite::FutureExt;
use http::header::SET_COOKIE;
use http::uri::PathAndQuery;
use http::{Method, StatusCode};

use super::balance::Trouble;
use super::hold::hold;
use super::lanes::Lane;
use super::sticky::Affinity;
use super::tap::tap;
use super::{Checked, Proxy, headers, tunnel};
use crate::handler::{Content, status_of_call};
use crate::request::{Reply, RequestState, WakeSelector};
use crate::{Body, Error, Request, Responder, Response, Result};

/// A body that middleware replaced with a reader cannot be read on a selector, so it is read first.
const LONGEST_REPLACED_BODY: u64 = 16 << 20;

static FAILURES: LogThrottle = LogThrottle::new();

type Outbound = http::Request<WireBody>;
type Answered = Result<http::Response<WireBody>, client::Error>;

struct Forwarding<'a> {
    proxy: &'a Proxy,
    checked: &'a Checked,
    visit: &'a Arc<RequestState>,
    lane: Arc<Lane>,
    affinity: Affinity,
    target: PathAndQuery,
    upgrading: bool,
    /// Disconnects once a body that is still arriving has all gone on.
    upload: Option<oneshot::Receiver<()>>,
    client_left: Option<Instant>,
}

pub(super) fn serve(proxy: &Proxy, checked: &Checked, mut request: Request, responder: Responder) {
    if !headers::spend_hop(&request.method().clone(), request.headers_mut()) {
        return responder.conclude(match *request.method() {
            Method::OPTIONS => Ok(Response::default()),
            _ => Err(Error::new(StatusCode::NOT_IMPLEMENTED, "the proxy echoes no request")),
        });
    }
    let visit = &Arc::clone(responder.state());
    visit.interrupt_when_abandoned();
    match Forwarding::prepare(proxy, checked, visit, request) {
        Ok((forwarding, request)) => forwarding.run(request, responder),
        Err(error) => responder.conclude(Err(error)),
    }
}

impl<'a> Forwarding<'a> {
    fn prepare(
        proxy: &'a Proxy,
        checked: &'a Checked,
        visit: &'a Arc<RequestState>,
        request: Request,
    ) -> Result<(Self, Outbound)> {
        let (mut head, body) = request.into_parts();
        let (body, upload) = outbound_body(body)?;
        // They are the user's types, whose drop must not run on a selector.
        head.extensions.clear();
        let in_path = visit.route.session_id();
        let forwarding = Self {
            affinity: proxy.spec.stickiness.affinity(&checked.upstreams, &head.headers, in_path),
            target: headers::target(visit, &head)
                .map_err(|cause| Error::new(StatusCode::URI_TOO_LONG, cause))?,
            upgrading: headers::prepare_request(&mut head, visit),
            lane: checked.lanes.of(visit).map_err(Error::internal)?,
            proxy,
            checked,
            visit,
            upload,
            client_left: None,
        };
        Ok((forwarding, Outbound::from_parts(head, body)))
    }

    /// Tries each upstream at most once, and goes on only with a request that was never sent.
    fn run(mut self, mut request: Outbound, responder: Responder) {
        let (mut tried, mut status) = (Vec::new(), StatusCode::BAD_GATEWAY);
        while let Some(index) =
            self.lane.balancer.choose(self.affinity.home, &tried, Instant::now())
        {
            let upstream = &self.checked.upstreams[index];
            *request.uri_mut() = upstream.url_of(self.target.clone());
            task::activity(["waiting for ", &upstream.url].concat());
            let mut call = self.lane.client.send(request);
            let error = match self.wait(index, &mut call) {
                Some(Ok(response)) => return self.relay(index, response, responder),
                Some(Err(error)) => error,
                None => return self.answer_and_hold(&call.handle(), responder),
            };
            if let Some(cause) = error.source().and_then(|it| it.downcast_ref::<BodyError>()) {
                return responder.conclude(Err(cause.clone().into()));
            }
            self.log(index, &error);
            self.lane.balancer.report(index, Some(trouble(&error)));
            status = status_of_call(&error).unwrap_or(StatusCode::BAD_GATEWAY);
            if error.kind() == ErrorKind::ResponseTimeout {
                return self.answer_and_hold(&call.handle(), responder);
            }
            let Some(unsent) = error.into_unsent() else { break };
            request = unsent;
            tried.push(index);
        }
        responder.conclude(Ok(failure(status)));
    }

    /// Returns `None` if it gives up on a call that is still running.
    fn wait(&mut self, index: usize, call: &mut Call) -> Option<Answered> {
        if let Ok(answered) = self.wait_interruptibly(call) {
            return Some(answered);
        }
        if !self.visit.is_abandoned() {
            self.log(index, &"the worker was interrupted");
            return None;
        }
        // The call runs on, because a client that only half-closed still reads its answer.
        self.client_left.get_or_insert_with(Instant::now);
        task::activity("holding the place of a request whose client has gone");
        hold(call, self.hold_left(), || self.visit.shared().draining.load(Relaxed))
    }

    fn hold_left(&self) -> Duration {
        let held = self.client_left.map_or(Duration::ZERO, |since| since.elapsed());
        self.proxy.spec.abandon_hold.saturating_sub(held)
    }

    fn wait_interruptibly(&mut self, call: &mut Call) -> Result<Answered, blocking::Aborted> {
        if let Some(upload) = &mut self.upload {
            // The client sets the pace of an upload, so that is not blocked time.
            let early_answer = async { Some((&mut *call).await) };
            let uploaded = async {
                let _disconnected = upload.await;
                None
            };
            match blocking::wait(WaitingOn::Client, early_answer.or(uploaded))? {
                Some(answered) => return Ok(answered),
                None => self.upload = None,
            }
        }
        blocking::wait(WaitingOn::Upstream, call)
    }

    /// Answers 504 now, and keeps the worker for as long as the upstream keeps the request.
    fn answer_and_hold(&self, call: &CallHandle, responder: Responder) {
        call.cancel();
        responder.send(failure(StatusCode::GATEWAY_TIMEOUT));
        task::activity("holding the place of a request that its upstream has not answered");
        hold(call.settled(), self.hold_left(), || self.visit.route.bulkhead.pool.is_shutdown());
        call.abort();
    }

    fn relay(&self, index: usize, mut response: http::Response<WireBody>, responder: Responder) {
        let upstream = &self.checked.upstreams[index];
        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        self.lane.balancer.report(index, None);
        if headers::has_foreign_coding(response.headers()) {
            self.log(index, &"it used a transfer coding other than chunked");
            return responder.conclude(Ok(failure(StatusCode::BAD_GATEWAY)));
        }
        headers::prepare_response(response.headers_mut(), switches);
        if let Some(cookie) = self.affinity.cookie_for(index, upstream) {
            response.headers_mut().append(SET_COOKIE, cookie);
        }
        if switches {
            return self.switch(index, response, responder);
        }
        responder.conclude(Ok(response.map(|body| {
            if body.as_bytes().is_some() {
                return body.into();
            }
            let (visit, url) = (Arc::clone(self.visit), upstream.url.clone());
            tap(body, move |cause| log(&visit, &url, cause)).into()
        })));
    }

    fn switch(
        &self,
        index: usize,
        mut response: http::Response<WireBody>,
        mut responder: Responder,
    ) {
        let mut head = http::Response::new(WireBody::empty());
        *head.status_mut() = response.status();
        *head.headers_mut() = std::mem::take(response.headers_mut());
        let Some(ends) = client::into_tunnel(response).filter(|_| self.upgrading) else {
            self.log(index, &"it switched protocols unasked");
            return responder.conclude(Ok(failure(StatusCode::BAD_GATEWAY)));
        };
        let (mut reply, idle_timeout) = (Reply::new(head), self.proxy.spec.tunnel_idle_timeout);
        reply.takeover =
            Some(Box::new(move |client| Box::pin(tunnel::run(client, ends, idle_timeout))));
        responder.publish(reply, WakeSelector::AfterHandler);
    }

    fn log(&self, index: usize, cause: &dyn Display) {
        log(self.visit, &self.checked.upstreams[index].url, cause);
    }
}

fn outbound_body(body: Body) -> Result<(WireBody, Option<oneshot::Receiver<()>>)> {
    Ok(match body.0 {
        Content::Wire(body) if body.as_bytes().is_some() => (body, None),
        Content::Wire(body) => {
            let (uploading, upload) = oneshot::channel();
            (
                tap(body, move |_| {
                    let _dropped_with_the_body = &uploading;
                }),
                Some(upload),
            )
        }
        reader @ Content::Reader(_) => (Body(reader).bytes(LONGEST_REPLACED_BODY)?.into(), None),
    })
}

fn trouble(error: &client::Error) -> Trouble {
    if error.may_have_been_sent() { Trouble::Silent } else { Trouble::Unreachable }
}

/// The cause names addresses, so it goes only to the log.
fn failure(status: StatusCode) -> Response {
    let cause = match status {
        StatusCode::GATEWAY_TIMEOUT => "the upstream server did not answer in time",
        _ => "the upstream server gave no valid answer",
    };
    Answer::error(status, cause).response.map(Body::from)
}

fn log(visit: &RequestState, upstream: &str, cause: &dyn Display) {
    visit.route.bulkhead.counters.upstream_failures.fetch_add(1, Relaxed);
    if let Some(held_back) = FAILURES.admit() {
        let (pool, held_back) = (visit.route.bulkhead.id(), (held_back > 0).then_some(held_back));
        tracing::warn!(pool, upstream, cause = ?cause.to_string(), held_back, "cannot proxy {visit}");
    }
}
