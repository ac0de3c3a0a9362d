//! Sends a request to one upstream, and once more if its connection proves stale.

use std::future::poll_fn;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::Answer;
use cofferdam_connector::upstream::{Call, Connection, Error, ErrorKind};
use cofferdam_pool::admission::Ending;
use http::response;

use super::hold::TransferGuard;
use super::leaving::Leaving;
use super::login::Owner;
use super::places::{Lease, Places};
use super::request_body::RequestBody;
use super::transfer::{Stop, Transfer};
use super::{Forwarding, failure, headers};
use crate::balance::Failure;
use crate::balance::outage::is_outage;

/// A reused connection that closes unanswered this soon was closed for being idle.
const STALE_WITHIN: Duration = Duration::from_secs(1);

/// How an attempt at one upstream ended.
pub(super) enum Attempt {
    Answered(TransferGuard, response::Parts),
    /// The upstream has not acted on the request, which may go to another.
    Unsent(Box<Places>, Error),
}

impl Forwarding {
    pub(super) async fn attempt(
        &mut self,
        index: usize,
        mut places: Box<Places>,
        body: &mut RequestBody,
    ) -> Result<Attempt, Answer> {
        let mut may_reuse = true;
        let is_repeatable =
            self.head.method.is_idempotent() && !body.is_streamed() && !self.has_repeated;
        loop {
            let (connection, owner) = match self.connection(index, may_reuse, is_repeatable).await {
                Ok(found) => found,
                Err(error) => return Ok(self.unsent(index, places, error)),
            };
            let (call, sent_at) = (self.send(connection, body), now());
            let lease = Lease::new(&self.upstreams, index, &self.state, owner);
            let asked_at = (!body.is_streamed()).then(|| self.state.waiting_since());
            let leaving = Leaving::new(self.hangup.clone(), &self.head, asked_at);
            let mut transfer = TransferGuard::new(Transfer::new(call, lease, places, leaving));
            let error = match transfer.head(&self.client).await {
                Ok(head) => return Ok(Attempt::Answered(transfer, head)),
                Err(Stop::Upstream(error)) => error,
                Err(stop) => return Err(transfer.give_up(stop)),
            };
            body.restore(transfer.call.take_unsent_body());
            let is_stale = transfer.call.may_be_stale() && now() < sent_at + STALE_WITHIN;
            let is_harmless =
                !error.may_have_been_sent() || is_stale && self.head.method.is_idempotent();
            let may_resend =
                body.is_held() && transfer.abandoned_at.is_none() && transfer.places.is_some();
            if may_resend && is_harmless && !self.has_repeated {
                (self.has_repeated, may_reuse) = (true, false);
                places = into_places(transfer);
            } else if may_resend && !error.may_have_been_sent() {
                return Ok(self.unsent(index, into_places(transfer), error));
            } else {
                return Err(transfer.give_up(Stop::Upstream(error)));
            }
        }
    }

    fn send(&self, connection: Connection, body: &mut RequestBody) -> Call {
        connection.send_with(&self.head, body.open(), &|fields| {
            headers::complete_request(&self.head, &self.state.meta, fields);
        })
    }

    fn unsent(&self, index: usize, mut places: Box<Places>, error: Error) -> Attempt {
        failure::record(
            &self.state,
            &self.upstreams.members[index],
            Some(Failure::Unreachable),
            &error,
        );
        if is_outage(&error) {
            self.upstreams.begin_outage(index, &self.state.shared().reactor);
        }
        // An upstream that refuses connections has stopped, and works on no abandoned request.
        if error.kind() != ErrorKind::ConnectTimeout {
            self.upstreams.members[index].backend.state.common.forget_abandoned();
            if self.upstreams.members.len() == 1 {
                self.state.route.bulkhead.admission.forget_abandoned();
            }
        }
        if let Some(slot) = places.slot.take() {
            slot.finish(Ending::Failed);
        }
        Attempt::Unsent(places, error)
    }

    async fn connection(
        &self,
        index: usize,
        may_reuse: bool,
        is_repeatable: bool,
    ) -> Result<(Connection, Owner), Error> {
        let (member, spec) = (&self.upstreams.members[index], &self.upstreams.spec);
        let mut own = self.signed_in.as_ref().and_then(|it| it.take(&member.backend.state));
        let owner = match &self.signed_in {
            Some(client) if self.signs_in || own.is_some() => Owner::Client(Rc::clone(client)),
            None if self.signs_in => Owner::Nobody,
            _ => Owner::Pool,
        };
        let kept = poll_fn(|cx| {
            Poll::Ready(match owner {
                Owner::Pool if may_reuse && is_repeatable => member.idle.take(cx),
                Owner::Pool if may_reuse => member.idle.take_fresh(cx),
                _ => own.take_if(|own| own.is_usable(cx)),
            })
        });
        if let Some(connection) = kept.await {
            return Ok((connection, owner));
        }
        let descriptor = self.state.route.bulkhead.shares.count_open();
        let _counted = Counted::new(&self.upstreams.connecting);
        member.backend.endpoint.connect(spec.connect_timeout).await.map(|mut connection| {
            connection.attach(Box::new(descriptor));
            if matches!(owner, Owner::Pool) {
                member.idle.share(&connection, spec.idle_timeout);
            }
            (connection, owner)
        })
    }
}

fn into_places(transfer: TransferGuard) -> Box<Places> {
    let Transfer { places, descriptor, .. } = transfer.into_inner();
    let mut places = places.expect("only a request that has its places is sent again");
    places.descriptor = descriptor;
    places
}

/// Adds one to a gauge for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(gauge: &'a AtomicUsize) -> Self {
        gauge.fetch_add(1, Relaxed);
        Self(gauge)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
