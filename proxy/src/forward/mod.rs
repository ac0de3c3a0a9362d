//! One request's way to an upstream: its places, and the choice of where it goes.
#![expect(clippy::result_large_err, reason = "an `Err` is the answer, and is returned at once")]

mod attempt;
pub(crate) mod failure;
pub(crate) mod forwarded;
pub(crate) mod headers;
mod hold;
mod leaving;
mod login;
mod places;
mod relay;
mod request_body;
mod restart;
mod resumable;
pub(crate) mod screen;
mod stream;
mod transfer;

use std::convert::identity;
use std::future::{poll_fn, ready};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use attempt::Attempt;
use cofferdam_connector::Body;
use cofferdam_connector::reactor::{LocalFuture, now};
use cofferdam_connector::server::{Answer, ConnectionScope, Hangup, Upload};
use cofferdam_connector::upstream::{self, Error};
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::{Exchange, RequestState};
use cofferdam_pool::admission::Holder;
use futures_lite::FutureExt;
use futures_lite::future::poll_once;
use http::{Method, StatusCode, request};
use login::SignedIn;
use places::Places;
use request_body::RequestBody;
use restart::Tried;

use crate::balance::slot::Slot;
use crate::balance::sticky::Affinity;
use crate::balance::{Criteria, Unavailable};
use crate::forwarder::Forwarder;
use crate::php;
use crate::pool::PoolUpstreams;

pub(crate) fn serve(proxy: &Forwarder, exchange: Exchange) -> LocalFuture<Answer> {
    let Exchange { head, upload, hangup, connection, state, .. } = exchange;
    let mut request = match Forwarding::new(proxy, head, &connection, hangup, state) {
        Ok(request) => request,
        Err(answer) => return Box::pin(ready(answer)),
    };
    if upload.is_empty() {
        // A request with no body needs no room for receiving one.
        let body = || RequestBody::Whole(Body::empty());
        return Box::pin(async move { request.run(body()).await.unwrap_or_else(identity) });
    }
    if resumable::is_append(&request.head) && request.upstreams.buffers_uploads() {
        return Box::pin(resumable::serve(request, upload));
    }
    Box::pin(async move {
        match Box::pin(request.state.receiving(request.receive(upload))).await {
            Ok(body) => request.run(body).await.unwrap_or_else(identity),
            Err(answer) => answer,
        }
    })
}

pub(crate) struct Forwarding {
    head: request::Parts,
    upstreams: Arc<PoolUpstreams>,
    state: Arc<RequestState>,
    hangup: Hangup,
    client: ConnectionScope,
    affinity: Affinity,
    /// The upstream that has the client's login or session.
    home: Option<usize>,
    /// `None` unless the client's connection is its own.
    signed_in: Option<Rc<SignedIn>>,
    signs_in: bool,
    upgrades: bool,
    has_repeated: bool,
    /// When it first waited because no upstream took connections.
    outage_met: Option<Instant>,
}

impl Forwarding {
    /// An `Err` is an answer that needs no upstream.
    pub(crate) fn new(
        proxy: &Forwarder,
        mut head: request::Parts,
        connection: &ConnectionScope,
        hangup: Hangup,
        state: Arc<RequestState>,
    ) -> Result<Self, Answer> {
        if !headers::spend_hop(&mut head) {
            return Err(match head.method {
                Method::OPTIONS => http::Response::new(Default::default()).into(),
                _ => Answer::error(StatusCode::NOT_IMPLEMENTED, "the proxy echoes no request"),
            });
        }
        let target = headers::target(&head.uri);
        let target = target.map_err(|cause| Answer::error(StatusCode::URI_TOO_LONG, cause))?;
        let upgrade = headers::requested_upgrade(&head);
        let upgrades = upgrade.is_some();
        let dropped = |name: &_, reason| proxy.hint_at_dropped(name, reason, &state.meta);
        headers::prepare_request(&mut head, &state.meta, upgrade, &proxy.spec, dropped);
        head.uri = target;
        if proxy.root.is_some() {
            php::variables::add(&mut head, &state)?;
        }
        let (stickiness, session) = (&proxy.spec.stickiness, state.route.session_id());
        let affinity = Affinity::of(stickiness, &proxy.backends, &head.headers, session);
        let is_direct = connection.is_direct_http1() && !state.meta.client.via_trusted_proxy;
        let signed_in = is_direct.then(|| connection.local::<SignedIn>());
        let login_home = signed_in.as_ref().and_then(|it| it.home(&proxy.backends));
        Ok(Self {
            upstreams: proxy.upstreams_for(&state.route.bulkhead),
            home: login_home.or(affinity.home),
            signs_in: headers::signs_in_connection(&head.headers),
            has_repeated: false,
            outage_met: None,
            head,
            state,
            hangup,
            client: connection.clone(),
            affinity,
            signed_in,
            upgrades,
        })
    }

    /// A pool that is full refuses before the body is read.
    async fn receive(&self, upload: Upload) -> Result<RequestBody, Answer> {
        self.state.check().map_err(|refusal| self.state.refuse(refusal))?;
        RequestBody::receive(upload, &self.head, &self.upstreams, &self.state).await
    }

    pub(crate) async fn run_with(&mut self, body: Body) -> Result<Answer, Answer> {
        self.run(RequestBody::new(body, &self.upstreams)).await
    }

    async fn run(&mut self, mut body: RequestBody) -> Result<Answer, Answer> {
        if body.has_no_length() && self.upstreams.spec.root.is_some() {
            return Err(Answer::error(
                StatusCode::LENGTH_REQUIRED,
                "a script needs a Content-Length",
            ));
        }
        self.state.read_body(body.in_memory());
        let (mut tried, mut held) = (Tried::default(), None);
        let (transfer, mut head) = loop {
            if self.should_wait(&tried) {
                (tried, held) = (Tried::default(), None);
                Box::pin(self.wait_for_upstream()).await?;
            }
            let Some(mut places) = held.take() else {
                // The upstreams may go away while it waits in the queue.
                held = Some(self.admit(&body).await?);
                continue;
            };
            let index = self.choose(&mut places, &tried.indexes, tried.last_error.as_ref()).await?;
            match self.attempt(index, places, &mut body).await? {
                Attempt::Answered(transfer, head) => break (transfer, head),
                Attempt::Unsent(kept, error) => {
                    held = Some(kept);
                    tried.add(index, error);
                }
            }
        };
        self.upstreams.members[transfer.lease.index].backend.served_host.note(&self.head, &head);
        // This frees the spool, and the buffer that the request was read into.
        body.answered(&head);
        upstream::recycle(mem::replace(&mut self.head, http::Request::new(()).into_parts().0));
        let (index, switches) =
            (transfer.lease.index, head.status == StatusCode::SWITCHING_PROTOCOLS);
        headers::prepare_response(&mut head.headers, switches);
        let id = &self.upstreams.members[index].backend.id;
        self.affinity.bind(index, id, self.state.meta.client.secure, &mut head.headers);
        if switches {
            return Ok(relay::switch(transfer, head, self.upgrades));
        }
        Ok(relay::answer(transfer, head).await)
    }

    /// Takes the places, and a descriptor for the connection, be that new or idle. If the pool has
    /// none, it waits for one outside its places, which other routes can then use.
    async fn admit(&self, body: &RequestBody) -> Result<Box<Places>, Answer> {
        let mut places = self.take_places().await?;
        // Requests share those connections, and so need next to no descriptors.
        if self.upstreams.members.iter().all(|it| it.backend.speaks_http2) {
            return Ok(places);
        }
        let descriptors = &self.state.route.bulkhead.shares.descriptors;
        places.descriptor = descriptors.try_lease_one(self.state.holder()).or_else(|| {
            // Uploads whose files have taken all that their route may hold free them only by being
            // sent. So they may use what is kept for the pool's other routes.
            let has_file = matches!(body, RequestBody::Spooled(_)) && body.in_memory().is_none();
            let _room = descriptors.try_lease_one(Holder::default()).filter(|_| has_file)?;
            Some(descriptors.lease(self.state.holder())).inspect(|it| it.grow_anyway(1))
        });
        if places.descriptor.is_some() {
            return Ok(places);
        }
        drop(places);
        // Boxed, so that the usual request's future stays small.
        Box::pin(async {
            let descriptor = self.state.wait_for_descriptor(&self.hangup).await;
            let descriptor = descriptor.map_err(|it| self.state.refuse(it))?;
            let mut places = self.take_places().await?;
            places.descriptor = Some(descriptor);
            Ok(places)
        })
        .await
    }

    async fn take_places(&self) -> Result<Box<Places>, Answer> {
        let mut share = None;
        if let Some(home) = self.home.filter(|_| self.upstreams.members.len() > 1) {
            let mut waiting =
                Box::pin(self.state.wait(&self.hangup, self.upstreams.wait_for_share(home)));
            let granted = if let Some(granted) = poll_once(&mut waiting).await {
                granted
            } else {
                // A request that came through a hook has a place, and must not wait in it.
                self.state.release_kept_place();
                waiting.await
            };
            share = Some(granted.map_err(|it| self.state.refuse(it))?);
        }
        let pool = self.state.admit(&self.hangup).await;
        let pool = pool.map_err(|it| self.state.refuse(it))?;
        Ok(Box::new(Places { pool, slot: None, share, descriptor: None }))
    }

    /// Puts a worker of some upstream among `places`, and returns that upstream's index.
    async fn choose(
        &self,
        places: &mut Places,
        tried: &[usize],
        last_error: Option<&Error>,
    ) -> Result<usize, Answer> {
        let criteria = Criteria { home: self.home, tried, waiting_since: now() };
        let interrupted = poll_fn(|cx| {
            places.pool.activity("waiting for an upstream to have a worker free");
            places
                .pool
                .poll_interrupt(cx)
                .map(|_| Err(failure::answer(StatusCode::GATEWAY_TIMEOUT)))
        });
        let taken = async {
            let taking = async { Ok(self.upstreams.take_slot(criteria, &self.state).await) };
            self.state.wait(&self.hangup, taking).await.map_err(|it| self.state.refuse(it))
        };
        let (index, slot) = match (taken.or(interrupted).await?, last_error) {
            (Ok(taken), _) => taken,
            (Err(Unavailable::NoneLeft), Some(error)) => return Err(failure::answer_to(error)),
            (Err(Unavailable::Refused(cause)), _) => return Err(self.state.refuse(cause)),
            (Err(_), _) => return Err(self.state.refuse(Refusal::NoUpstream)),
        };
        self.assign(places, index, slot);
        if let Some(grant) = self.state.shared().ask_successor(&places.pool) {
            let granted = self.state.wait(&self.hangup, async { Ok(_ = grant.await) });
            Box::pin(granted).await.map_err(|refusal| self.state.refuse(refusal))?;
        }
        Ok(index)
    }

    fn assign(&self, places: &mut Places, index: usize, slot: Slot) {
        let member = &self.upstreams.members[index];
        places.slot = Some(slot);
        if self.upstreams.members.len() > 1 && (self.home != Some(index) || places.share.is_none())
        {
            places.share = Some(member.share.places.occupy(0, now()));
        }
        places.pool.activity("waiting for the upstream");
        self.state.set_upstream(Arc::clone(&member.backend.state.name));
    }
}
