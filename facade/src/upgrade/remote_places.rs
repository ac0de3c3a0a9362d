//! The old process's side of the places: each proxied request takes one in the new process too.

use std::any::Any;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use cofferdam_engine::bulkhead::{HeldPlace, PlaceMirror};
use cofferdam_engine::request::{RequestState, Successor};
use cofferdam_pool::admission::Ending;
use parking_lot::Mutex;

use super::channel::Writer;
use super::messages::{Message, ProxiedRequest};

#[derive(Clone)]
pub(super) struct RemotePlaces(Arc<Inner>);

struct Inner {
    /// A thread writes these, because a selector must not wait for the other process.
    outbox: mpsc::Sender<Message>,
    /// The requests that wait for `granted`. `None` once the new process has gone.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<()>>>>,
    next_id: AtomicU64,
}

impl RemotePlaces {
    pub(super) fn start(writer: Writer) -> io::Result<Self> {
        let (outbox, messages) = mpsc::channel();
        thread::Builder::new().name("upgrade-write".into()).spawn(move || {
            if messages.iter().try_for_each(|message| writer.send(&message)).is_err() {
                writer.close();
            }
        })?;
        let waiting = Mutex::new(Some(HashMap::new()));
        Ok(Self(Arc::new(Inner { outbox, waiting, next_id: AtomicU64::new(0) })))
    }

    /// Sends `message` after all that were sent before.
    pub(super) fn send(&self, message: Message) {
        _ = self.0.outbox.send(message);
    }

    /// Reports a request that took its place before the new process began to count them.
    pub(super) fn report_started(&self, place: &HeldPlace) {
        self.report(place, true);
    }

    pub(super) fn grant(&self, id: u64) {
        let waiter = self.0.waiting.lock().as_mut().and_then(|waiting| waiting.remove(&id));
        drop(waiter);
    }

    /// Lets every request go on, now and later.
    pub(super) fn close(&self) {
        let waiters = self.0.waiting.lock().take();
        drop(waiters);
    }

    /// Returns `None` if the request need not wait.
    fn report(&self, place: &HeldPlace, has_started: bool) -> Option<oneshot::Receiver<()>> {
        let mut request = describe(place)?;
        place.update_mirror(|pool, mirror| {
            request.pool = pool.into();
            let known =
                mirror.as_deref().and_then(|it| (it as &dyn Any).downcast_ref::<RemotePlace>());
            let known = known.filter(|it| Arc::ptr_eq(&it.places.0, &self.0));
            if known.is_some_and(|known| has_started || known.upstream == request.upstream) {
                return None;
            }
            // First, so that it does not wait for the place of its own earlier attempt.
            *mirror = None;
            let (id, (waiter, granted)) =
                (self.0.next_id.fetch_add(1, Relaxed), oneshot::channel());
            self.0.waiting.lock().as_mut()?.insert(id, waiter);
            let upstream = request.upstream.clone();
            *mirror =
                Some(Box::new(RemotePlace { places: self.clone(), id, upstream, ending: None }));
            self.send(Message::Request { id, has_started, request });
            Some(granted)
        })?
    }
}

impl Successor for RemotePlaces {
    fn ask_for_place(&self, place: &HeldPlace) -> Option<oneshot::Receiver<()>> {
        self.report(place, false)
    }

    fn is_running(&self) -> bool {
        self.0.waiting.lock().is_some()
    }
}

/// Returns `None` for a request that has no upstream. The caller fills in the pool.
fn describe(place: &HeldPlace) -> Option<ProxiedRequest> {
    let Some(state) = RequestState::of(&*place.subject) else {
        // It belongs to the process before this one, which still drains.
        return (&*place.subject as &dyn Any).downcast_ref().cloned();
    };
    Some(ProxiedRequest {
        pool: String::new(),
        upstream: state.upstream()?.to_string(),
        method: state.meta.method.to_string(),
        path: state.route.path().into(),
        fence_by: state.route.fence_by_value().map(Into::into),
    })
}

/// Dropping it frees the place in the new process, or gives up the wait for it.
struct RemotePlace {
    places: RemotePlaces,
    id: u64,
    upstream: String,
    ending: Option<Ending>,
}

impl PlaceMirror for RemotePlace {
    fn set_ending(&mut self, ending: Ending) {
        self.ending = Some(ending);
    }
}

impl Drop for RemotePlace {
    fn drop(&mut self) {
        self.places.grant(self.id);
        self.places.send(Message::finished(self.id, self.ending));
    }
}
