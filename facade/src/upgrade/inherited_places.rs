//! The new process's side of the places: it holds one for each proxied request of the old process.
//!
//! Those requests came first, so they pass this process's queues. One that must wait still counts
//! as admitted, which keeps later requests from taking the place that it waits for.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Instant;
use std::{io, thread};

use cofferdam_engine::bulkhead::{Bulkhead, PlaceGuard, PoolRoutes, inherit};
use cofferdam_engine::lifecycle::Bulkheads;
use cofferdam_engine::request::Shared;
use cofferdam_pool::admission::{Ending, Lease, Place};
use cofferdam_proxy::{InheritedSlot, Proxies};
use futures_lite::FutureExt;
use futures_lite::future::Boxed;

use super::channel::{Reader, Writer};
use super::messages::{Message, ProxiedRequest, parse_ending};

/// What the thread that grants places waits for: a message, or with `None` a place that is free.
struct Inbox(mpsc::Sender<io::Result<Option<Message>>>);

impl Wake for Inbox {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(Ok(None));
    }
}

pub(super) struct InheritedPlaces {
    shared: Arc<Shared>,
    bulkheads: Bulkheads,
    /// By id, which is the order of their arrival.
    waiting: BTreeMap<u64, InheritedRequest>,
    started: HashMap<u64, InheritedRequest>,
}

impl InheritedPlaces {
    pub(super) fn new(shared: &Arc<Shared>, bulkheads: &Bulkheads) -> Self {
        let (shared, bulkheads) = (Arc::clone(shared), bulkheads.clone());
        Self { shared, bulkheads, waiting: BTreeMap::new(), started: HashMap::new() }
    }

    /// Acts on a message about a request, and ignores any other.
    pub(super) fn handle(&mut self, message: Message) {
        match message {
            Message::Request { id, has_started, request } => {
                let mut request = InheritedRequest::new(request, &self.bulkheads);
                if has_started {
                    let cx = &mut Context::from_waker(Waker::noop());
                    _ = request.poll_places(&self.shared, true, cx);
                    self.started.insert(id, request);
                } else {
                    self.waiting.insert(id, request);
                }
            }
            Message::Finished { id, ending } => {
                self.waiting.remove(&id);
                if let Some((request, ending)) =
                    self.started.remove(&id).zip(ending.as_deref().and_then(parse_ending))
                {
                    request.finish(ending);
                }
            }
            _ => {}
        }
    }

    /// Grants places until the old process has ended, and then frees all that it had.
    pub(super) fn serve(mut self, mut reader: Reader, writer: &Writer) -> io::Result<()> {
        let (sender, inbox) = mpsc::channel();
        let waker = Waker::from(Arc::new(Inbox(sender.clone())));
        let cx = &mut Context::from_waker(&waker);
        thread::Builder::new().name("upgrade-reader".into()).spawn(move || {
            let mut is_open = true;
            while is_open {
                let message = reader.receive(None);
                is_open = message.is_ok() & sender.send(message).is_ok();
            }
        })?;
        loop {
            let may_start =
                |_: &u64, it: &mut InheritedRequest| it.poll_start(&self.shared, cx).is_ready();
            for (id, request) in self.waiting.extract_if(.., may_start) {
                self.started.insert(id, request);
                writer.send(&Message::Granted { id })?;
            }
            if let Some(message) = inbox.recv().map_err(io::Error::other)?? {
                self.handle(message);
            }
        }
    }
}

struct InheritedRequest {
    request: Arc<ProxiedRequest>,
    /// `None` if this process has no pool with that id. The upstream counts the request all the same.
    bulkhead: Option<Arc<Bulkhead>>,
    route: u64,
    slot: Option<InheritedSlot>,
    /// Its place in the pool, first as admitted and then as held.
    admitted: Option<Place>,
    room: Option<Boxed<Lease>>,
    held: Option<PlaceGuard>,
    /// If this process has been replaced too, the next one must grant a place as well.
    successor_grant: Option<oneshot::Receiver<()>>,
}

impl InheritedRequest {
    fn new(request: ProxiedRequest, bulkheads: &Bulkheads) -> Self {
        let (bulkhead, now) = (bulkheads.get(&request.pool).cloned(), Instant::now());
        let classify = |routes: &PoolRoutes| {
            routes
                .learner
                .classify(&request.method, &request.path, request.fence_by.as_deref(), now)
                .into()
        };
        let route = bulkhead.as_ref().and_then(|it| it.with_routes(classify)).unwrap_or(0);
        let admitted = bulkhead.as_ref().map(|bulkhead| bulkhead.admission.occupy(route, now));
        let request = Arc::new(request);
        Self {
            request,
            bulkhead,
            route,
            slot: None,
            admitted,
            room: None,
            held: None,
            successor_grant: None,
        }
    }

    fn poll_start(&mut self, shared: &Shared, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.poll_places(shared, false, cx));
        if self.successor_grant.is_none() {
            self.successor_grant = self.held.as_ref().and_then(|held| shared.ask_successor(held));
        }
        self.successor_grant.as_mut().map_or(Poll::Ready(()), |grant| grant.poll(cx).map(drop))
    }

    /// Takes the pool's place and then the upstream's worker, in the order that every request does.
    /// A request that `has_started` takes them even above the limits.
    fn poll_places(
        &mut self,
        shared: &Shared,
        has_started: bool,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        if let Some(bulkhead) = self.bulkhead.as_ref().filter(|_| self.held.is_none()) {
            let take = || inherit(bulkhead.held.room.clone(), has_started).boxed();
            let room = ready!(self.room.get_or_insert_with(take).poll(cx));
            // The old process watches it.
            let hold = |place| {
                PlaceGuard::new(bulkhead, (place, room), Arc::clone(&self.request) as _, false)
            };
            self.held = self.admitted.take().map(hold);
        }
        let claim = || InheritedSlot::new(Proxies::of(shared), &self.request.upstream, self.route);
        self.slot.get_or_insert_with(claim).poll_begin(has_started, cx)
    }

    fn finish(mut self, ending: Ending) {
        if let Some(slot) = self.slot.take() {
            slot.finish(ending);
        }
        if let Some(held) = self.held.take() {
            held.finish(ending);
        }
    }
}

impl Drop for InheritedRequest {
    fn drop(&mut self) {
        let ProxiedRequest { method, path, fence_by, .. } = &*self.request;
        if let Some(routes) = self.bulkhead.as_ref().and_then(|bulkhead| bulkhead.routes()) {
            routes.learner.release(self.route.into(), method, path, fence_by.as_deref());
        }
    }
}
