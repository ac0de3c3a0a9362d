//! The new process's side of the places: it holds one for each proxied request of the old process.
//!
//! Those requests came first, so they pass this process's queues. One that must wait still counts
//! as admitted, which keeps later requests from taking the place that it waits for.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::{Bulkhead, PlaceGuard, PoolRoutes};
use cofferdam_engine::lifecycle::Bulkheads;
use cofferdam_engine::request::Shared;
use cofferdam_pool::admission::{Ending, Holder, Place};
use cofferdam_proxy::{InheritedSlot, Proxies};

use super::channel::{Reader, Writer};
use super::messages::{Message, ProxiedRequest, parse_ending};

/// How often a request that waits looks for a free place.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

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
                    request.take_places(&self.shared, true);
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
        loop {
            for (id, request) in self.waiting.extract_if(.., |_, it| it.may_start(&self.shared)) {
                self.started.insert(id, request);
                writer.send(&Message::Granted { id })?;
            }
            let timeout = (!self.waiting.is_empty()).then_some(POLL_INTERVAL);
            if let Some(message) = reader.receive(timeout)? {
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
        Self { request, bulkhead, route, slot: None, admitted, held: None, successor_grant: None }
    }

    fn may_start(&mut self, shared: &Shared) -> bool {
        if !self.take_places(shared, false) {
            return false;
        }
        if self.successor_grant.is_none() {
            self.successor_grant = self.held.as_ref().and_then(|held| shared.ask_successor(held));
        }
        let is_waiting =
            |grant: &oneshot::Receiver<()>| grant.try_recv() == Err(oneshot::TryRecvError::Empty);
        !self.successor_grant.as_ref().is_some_and(is_waiting)
    }

    /// Takes the pool's place and then the upstream's worker, in the order that every request does.
    /// Returns whether it has both. A request that `has_started` takes them even above the limits.
    fn take_places(&mut self, shared: &Shared, has_started: bool) -> bool {
        if let Some(bulkhead) = self.bulkhead.as_ref().filter(|_| self.held.is_none()) {
            let room = match has_started {
                true => Some(bulkhead.held.occupy_room()),
                false => bulkhead.held.room.try_lease_one(Holder::default()),
            };
            let Some(place) = room.and_then(|room| Some((self.admitted.take()?, room))) else {
                return false;
            };
            // The old process watches it.
            self.held =
                Some(PlaceGuard::new(bulkhead, place, Arc::clone(&self.request) as _, false));
        }
        let claim = || InheritedSlot::new(Proxies::of(shared), &self.request.upstream, self.route);
        self.slot.get_or_insert_with(claim).begin(has_started)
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
