//! A request's way through the engine, on its selector: route it, receive its body, hand it off.

use std::borrow::Cow;
use std::sync::Arc;

use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::{Answer, Dispatcher, Hangup, Inbound, Upload};
use cofferdam_router::{BlockedPatterns, CanonicalPath, Connection, canonical_host};
use http::request::Parts;
use http::{Method, StatusCode, header};

use super::ListenerSettings;
use super::flight::Flight;
use super::rendezvous::Rendezvous;
use super::state::RouteMatch;
use super::{Finished, ListenerDispatcher, RequestMeta, RequestState, hand_off};
use crate::bulkhead::retry_soon;
use crate::runtime::Shared;
use crate::{Body, Request};

impl Dispatcher for ListenerDispatcher {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        let Inbound { head, upload, peer, hangup, .. } = request;
        let terms = self.terms.load();
        let terms = terms.as_deref().expect("a front has terms before it has connections");
        let meta = RequestMeta::new(&head, peer, &terms.trusted_proxies);
        let kept = self.shared.observer.as_ref().and_then(|observer| observer.arrived(&head));
        match route(&self.shared, terms, &head) {
            Ok(route) => {
                let (share, rendezvous) = (terms.share, Rendezvous::default());
                let visit = RequestState {
                    meta,
                    route,
                    front: self,
                    rendezvous,
                    irreplaceable: false.into(),
                };
                let flight = Flight::new(visit, kept);
                if upload.is_empty() {
                    hand_off::submit(
                        flight,
                        Request::from_parts(head, Body::empty()),
                        hangup,
                        share,
                    )
                } else {
                    Box::pin(receive_and_submit(flight, head, upload, hangup, share))
                }
            }
            Err(answer) => {
                let status = Some(answer.response.status());
                Box::pin(std::future::ready(answer.on_delivery(move |delivery| {
                    if let Some(observer) = &self.shared.observer {
                        observer.finished(Finished {
                            meta: &meta,
                            visit: None,
                            status,
                            delivery,
                            kept,
                        });
                    }
                })))
            }
        }
    }
}

/// Makes the one spelling of a host and a path that decides everything after.
pub(crate) fn canonical<'a>(
    blocked: &BlockedPatterns,
    authority: &'a str,
    path: &'a str,
) -> Result<(Cow<'a, str>, CanonicalPath<'a>), String> {
    if blocked.blocks(path) {
        return Err("the path holds a blocked pattern".into());
    }
    let host = if authority.is_empty() { Ok("".into()) } else { canonical_host(authority) };
    Ok((
        host.map_err(|cause| cause.to_string())?,
        CanonicalPath::parse(path).map_err(|cause| cause.to_string())?,
    ))
}

fn route(
    shared: &Shared,
    terms: &ListenerSettings,
    head: &Parts,
) -> Result<RouteMatch, Box<Answer>> {
    let refuse = |status, cause: &str| Box::new(Answer::error(status, cause));
    match (&head.method, head.uri.path()) {
        (&Method::CONNECT, _) => {
            return Err(refuse(StatusCode::NOT_IMPLEMENTED, "this is not a forward proxy"));
        }
        (&Method::OPTIONS, "*") => {
            return Err(Box::new(http::Response::new(Default::default()).into()));
        }
        _ => {}
    }
    // RFC 9112, section 3.2.2: the authority of an absolute target overrides the Host header.
    let authority = match (head.uri.authority(), head.headers.get(header::HOST)) {
        (Some(authority), _) => authority.as_str(),
        (None, Some(host)) => {
            host.to_str().map_err(|_| refuse(StatusCode::BAD_REQUEST, "the host is not ASCII"))?
        }
        (None, None) => "",
    };
    let table = shared.table.load();
    let (host, path) = canonical(&table.blocked, authority, head.uri.path())
        .map_err(|cause| refuse(StatusCode::BAD_REQUEST, &cause))?;
    let found =
        table.router.route(Connection::new(&terms.bulkhead).pinned(terms.pinned), &host, &path);
    let found =
        found.ok_or_else(|| refuse(StatusCode::NOT_FOUND, "no application has this path"))?;
    let mounted = found.handler().or(found.context().as_ref());
    Ok(RouteMatch {
        mounted: Arc::clone(
            mounted.ok_or_else(|| refuse(StatusCode::NOT_FOUND, "no handler has this path"))?,
        ),
        bulkhead: Arc::clone(found.pool()),
        handler_end: found.handler_end(),
        host: host.into(),
        path: path.into_owned(),
    })
}

async fn receive_and_submit(
    flight: Flight,
    head: Parts,
    upload: Upload,
    hangup: Hangup,
    share: usize,
) -> Answer {
    match upload.receive(flight.visit.route.mounted.max_body_size).await {
        Ok(body) => {
            hand_off::submit(flight, Request::from_parts(head, Body::wire(body)), hangup, share)
                .await
        }
        Err(error) => {
            let answer = Answer::error(error.status(), &error);
            flight.carry(if error.status() == StatusCode::SERVICE_UNAVAILABLE {
                retry_soon(answer)
            } else {
                answer
            })
        }
    }
}
