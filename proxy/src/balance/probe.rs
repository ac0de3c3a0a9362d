//! Asks an upstream once whether it is well, in a way that it accepts.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::timeout;
use cofferdam_connector::server::grpc;
use cofferdam_connector::upstream::{Call, Error};
use http::header::{CONNECTION, CONTENT_TYPE, HOST, TE, USER_AGENT};
use http::{HeaderValue, Request, StatusCode, request, response};
use parking_lot::Mutex;

use super::backend::Backend;
use crate::php::{self, Script};
use crate::spec::HealthCheck;

/// A gRPC message with no field: the request about the whole server.
const EMPTY_MESSAGE: &[u8] = &[0; 5];
/// A gRPC message whose field 1 is 1: `grpc.health.v1.HealthCheckResponse` with `SERVING`.
const SERVING: &[u8] = &[0, 0, 0, 0, 2, 8, 1];
const UNIMPLEMENTED: &str = "12";

pub(super) enum Verdict {
    Well,
    /// It answered, and says this.
    Unwell(String),
}

/// A host for which a proxy's clients are served. It is noted only while a check wants one.
#[derive(Default)]
pub(crate) struct ServedHost {
    is_wanted: AtomicBool,
    latest: Mutex<Option<HeaderValue>>,
}

impl ServedHost {
    pub(crate) fn note(&self, request: &request::Parts, response: &response::Parts) {
        if self.is_wanted.load(Relaxed) && response.status.as_u16() < 400 {
            self.is_wanted.store(false, Relaxed);
            // A copy, so that the buffer that the request was read into is not kept.
            let host = request.headers.get(HOST).map(|it| HeaderValue::from_bytes(it.as_bytes()));
            *self.latest.lock() = host.and_then(Result::ok);
        }
    }

    fn get(&self) -> Option<HeaderValue> {
        self.is_wanted.store(true, Relaxed);
        self.latest.lock().clone()
    }
}

/// What the checks of one upstream have found out about it.
pub(super) struct Probe {
    pub(super) check: HealthCheck,
    /// `None` stands for the upstream's address.
    host: Option<HeaderValue>,
    /// `None` until an upstream that speaks HTTP/2 has shown it.
    takes_grpc_check: Option<bool>,
    /// What the path runs, on a FastCGI upstream.
    script: Option<Arc<Script>>,
}

enum GrpcAnswer {
    NotGrpc(StatusCode),
    NoHealthService,
    Serving,
    NotServing,
}

impl Probe {
    pub(super) fn new(check: HealthCheck) -> Self {
        let host = check.host.as_ref().map(|host| host.parse().expect("it has been validated"));
        Self { check, host, takes_grpc_check: None, script: None }
    }

    pub(super) async fn ask(
        &mut self,
        backend: &Backend,
        limit: Duration,
    ) -> Result<Verdict, Error> {
        if let Some(root) = &backend.root {
            self.script = root.script_for(&self.check.path).await;
            if self.script.is_none() {
                return Ok(Verdict::Unwell("the path of the check runs no script".into()));
            }
        }
        if backend.speaks_http2 && self.takes_grpc_check != Some(false) {
            match self.ask_grpc(backend, limit).await? {
                // A server that is starting may answer 5xx to anything.
                GrpcAnswer::NotGrpc(status) if status.is_server_error() => {}
                GrpcAnswer::NotGrpc(_) => self.takes_grpc_check = Some(false),
                GrpcAnswer::NoHealthService if self.also_takes_get(backend).await => {}
                // One with no health service has still shown that it takes calls.
                GrpcAnswer::NoHealthService | GrpcAnswer::Serving => return Ok(Verdict::Well),
                GrpcAnswer::NotServing => return Ok(Verdict::Unwell("it is not SERVING".into())),
            }
        }
        let mut status = self.get(backend, self.host.as_ref(), limit).await?.status;
        if self.check.host.is_none() && may_refuse_host(status) {
            match backend.served_host.get() {
                Some(host) if Some(&host) != self.host.as_ref() => {
                    status = self.get(backend, Some(&host), limit).await?.status;
                    if !may_refuse_host(status) {
                        self.host = Some(host);
                    }
                }
                // No client has shown a host yet. The application is there to refuse ours.
                None if status != StatusCode::NOT_FOUND => return Ok(Verdict::Well),
                _ => {}
            }
        }
        let is_well = status.as_u16() < 400;
        Ok(if is_well { Verdict::Well } else { Verdict::Unwell(format!("it answered {status}")) })
    }

    /// Finds it out once. A server that speaks only gRPC has no HTTP answer to a `GET`.
    async fn also_takes_get(&mut self, backend: &Backend) -> bool {
        if self.takes_grpc_check.is_none() {
            let limit = self.check.timeout / 2;
            let response = timeout(limit, self.get(backend, self.host.as_ref(), limit)).await;
            self.takes_grpc_check = Some(response.and_then(Result::ok).is_none_or(|response| {
                grpc::has_content_type(&response.headers)
                    || matches!(response.status.as_u16(), 405 | 415)
            }));
        }
        self.takes_grpc_check == Some(false)
    }

    async fn get(
        &self,
        backend: &Backend,
        host: Option<&HeaderValue>,
        limit: Duration,
    ) -> Result<response::Parts, Error> {
        let request = Request::get(&self.check.path).header(CONNECTION, "close");
        let request = self.script.iter().cloned().fold(request, request::Builder::extension);
        let (head, mut call) = send(backend, request, host, Body::empty(), limit).await?;
        // Reading the body spares the upstream a reset, and a line in its log.
        let read_body =
            async { while let Ok(Some(_)) = poll_fn(|cx| call.poll_chunk(cx)).await {} };
        timeout(self.check.timeout / 4, read_body).await;
        Ok(head)
    }

    /// Makes the call of gRPC's health checking protocol.
    async fn ask_grpc(&self, backend: &Backend, limit: Duration) -> Result<GrpcAnswer, Error> {
        let request = Request::post("/grpc.health.v1.Health/Check")
            .header(CONTENT_TYPE, "application/grpc")
            .header(TE, "trailers");
        let body = bytes::Bytes::from_static(EMPTY_MESSAGE).into();
        let (head, mut call) = send(backend, request, self.host.as_ref(), body, limit).await?;
        if !grpc::has_content_type(&head.headers) {
            return Ok(GrpcAnswer::NotGrpc(head.status));
        }
        let mut message = Vec::new();
        while message.len() < SERVING.len()
            && let Some(chunk) = poll_fn(|cx| call.poll_chunk(cx)).await?
        {
            message.extend_from_slice(&chunk);
        }
        Ok(match head.headers.get("grpc-status") {
            Some(status) if status == UNIMPLEMENTED => GrpcAnswer::NoHealthService,
            _ if message == SERVING => GrpcAnswer::Serving,
            _ => GrpcAnswer::NotServing,
        })
    }
}

/// Django answers 400 to a foreign host, Rails 403, and a server with virtual hosts 404 or 421.
fn may_refuse_host(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 403 | 404 | 421)
}

async fn send(
    backend: &Backend,
    request: request::Builder,
    host: Option<&HeaderValue>,
    body: Body,
    limit: Duration,
) -> Result<(response::Parts, Call), Error> {
    let request = request.header(USER_AGENT, "cofferdam-health-check").body(());
    let (mut head, ()) = request.expect("the path has been validated").into_parts();
    head.headers.extend(host.map(|host| (HOST, host.clone())));
    if let Some(script) = head.extensions.remove::<Arc<Script>>() {
        php::variables::add_for_check(&mut head, &script);
    }
    let mut call = backend.endpoint.connect(limit).await?.send(&head, body);
    let response = poll_fn(|cx| call.poll_head(cx)).await?;
    backend.state.is_unreachable.store(false, Relaxed);
    Ok((response, call))
}
