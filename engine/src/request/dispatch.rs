//! Takes a request through its steps, on its selector.

use std::sync::Arc;

use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::{Answer, Dispatcher, Inbound, RefusedRequest};
use cofferdam_router::Candidate;
use http::request::Parts;
use parking_lot::Mutex;

#[cfg(feature = "compression")]
use super::compression::Compression;
use super::in_flight::InFlightGuard;
use super::observer::Timing;
use super::progress::{Progress, Stage};
use super::route::RouteMatch;
use super::rules::Rules;
use super::{
    Exchange, Finished, ListenerDispatcher, RequestMeta, RequestState, redirect, spare, streams,
    well_known, worker,
};
use crate::bulkhead::Refusal;

impl Dispatcher for ListenerDispatcher {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        let Some(hook) = self.shared.error_hook.clone() else { return self.answer(request) };
        let (head, answer) = (request.head.clone(), self.answer(request));
        Box::pin(async move {
            let mut answer = answer.await;
            hook(Some(&head), &mut answer.response);
            answer
        })
    }

    fn refused(&self, request: &RefusedRequest<'_>) {
        if let Some(observer) = self.shared.observer() {
            observer.refused(request);
        }
    }

    fn edit_refusal(&self, response: &mut http::Response<cofferdam_connector::Body>) {
        if let Some(rules) = &self.settings().rules {
            rules.edit(response);
        }
        if let Some(hook) = &self.shared.error_hook {
            hook(None, response);
        }
    }
}

impl ListenerDispatcher {
    fn answer(self: Arc<Self>, mut request: Inbound) -> LocalFuture<Answer> {
        let is_logged = self.shared.observer().is_some_and(|it| it.logs_requests());
        let (settings, head) = (self.settings(), &request.head);
        let meta =
            RequestMeta::new(head, request.peer.clone(), &settings.trusted_proxies, is_logged);
        let (https_port, rules) = (settings.redirect_to_https, settings.rules.clone());
        drop(settings);
        let Some(rules) = rules else {
            return self.answer_allowed(request, meta, https_port, None);
        };
        let answer = match rules.refusal(&mut request) {
            Some(refusal) => Box::pin(std::future::ready(self.unrouted(meta, refusal))),
            None => self.answer_allowed(request, meta, https_port, Some(Arc::clone(&rules))),
        };
        Box::pin(async move {
            let mut answer = answer.await;
            rules.edit(&mut answer.response);
            answer
        })
    }

    fn answer_allowed(
        self: Arc<Self>,
        request: Inbound,
        meta: RequestMeta,
        https_port: Option<u16>,
        rules: Option<Arc<Rules>>,
    ) -> LocalFuture<Answer> {
        let head = &request.head;
        if let Some(port) = https_port.filter(|_| !meta.client.secure)
            && let Some(answer) = redirect::to_https(head, port)
        {
            return Box::pin(std::future::ready(self.unrouted(meta, answer)));
        }
        let Some(lookup) = well_known::look_up(&self.shared, head) else {
            return self.dispatch_to_application(request, meta, rules);
        };
        Box::pin(async move {
            match lookup.await {
                Some(answer) => self.unrouted(meta, answer),
                None => self.dispatch_to_application(request, meta, rules).await,
            }
        })
    }

    fn dispatch_to_application(
        self: Arc<Self>,
        request: Inbound,
        meta: RequestMeta,
        #[cfg_attr(not(feature = "compression"), expect(unused_variables))] rules: Option<
            Arc<Rules>,
        >,
    ) -> LocalFuture<Answer> {
        let Inbound { head, mut upload, hangup, connection, .. } = request;
        let (route, generation) = match self.route(&head, &meta) {
            Ok(routed) => routed,
            Err(answer) => return Box::pin(std::future::ready(self.unrouted(meta, *answer))),
        };
        #[cfg(feature = "compression")]
        let compression = rules.and_then(|rules| Compression::new(&rules, &head, &route.bulkhead));
        let pool = route.bulkhead.settings.load();
        let verdict = self.shared.operator_rules.judge(&pool, || {
            let (url, client) = ((route.host(), route.path()), meta.client.address.ip());
            Candidate::new(&head, url, client, pool.client_by.as_ref())
        });
        let longest_wait = pool.max_queue_wait;
        drop(pool);
        let progress = Mutex::new(Progress::new(meta.at));
        let state = spare::allocate(RequestState {
            meta,
            route,
            listener: self,
            generation,
            longest_wait,
            verdict,
            progress,
        });
        if !upload.is_empty() {
            upload = upload.charge_to(&state.memory());
        }
        let in_flight = InFlightGuard::new(&state);
        let mut exchange = Exchange { head, upload, hangup, connection, state };
        #[cfg(feature = "compression")]
        if let Some(compression) = compression {
            return Box::pin(async move {
                let mut answer = in_flight.answer(serve(&mut exchange).await);
                compression.apply(&mut answer.response).await;
                answer
            });
        }
        Box::pin(async move {
            let answer = serve(&mut exchange).await;
            in_flight.answer(answer)
        })
    }

    /// Returns the request's route, entered, and the generation of the table that has it.
    fn route(&self, head: &Parts, meta: &RequestMeta) -> Result<(RouteMatch, u64), Box<Answer>> {
        loop {
            let generation = self.shared.generation();
            let route =
                self.shared.table.load().route(&self.settings(), head, meta.client.address.ip())?;
            route.enter();
            if self.shared.generation() == generation {
                return Ok((route, generation));
            }
            route.leave();
        }
    }

    fn unrouted(&self, meta: RequestMeta, mut answer: Answer) -> Answer {
        super::json_error::apply(&mut answer, &meta, &self.shared);
        if self.shared.observer().is_none() {
            return answer;
        }
        let (shared, status) = (Arc::clone(&self.shared), Some(answer.response.status()));
        answer.on_delivery(move |delivery| {
            let (meta, timing) = (&meta, Timing::new(meta.at, Stage::Queued));
            shared.report(&Finished { meta, state: None, status, refusal: None, delivery, timing });
        })
    }
}

/// The steps borrow `exchange`, because each future that owned it would hold two more copies.
async fn serve(exchange: &mut Exchange) -> Result<Answer, Refusal> {
    if let Some(refusal) = exchange.state.verdict.refusal {
        return Err(refusal);
    }
    let leases = streams::lease(&exchange.state, &exchange.connection, &exchange.hangup).await?;
    if let Some(in_flight) = &mut exchange.state.progress.lock().in_flight {
        in_flight.connection = leases;
    }
    let Some(handler) = exchange.state.route.mounted.on_selector.clone() else {
        return worker::serve(exchange).await;
    };
    let serving = handler.serve(exchange.take());
    Ok(serving.await)
}
