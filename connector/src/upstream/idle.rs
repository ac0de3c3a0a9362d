//! Keeps connections between requests, on the selector that made them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Connection;
use crate::net::eviction::Offer;
use crate::reactor::{after, now, poll_deadline, spawn_local};

thread_local! {
    /// This selector's lists, by the address of their `Shared`. Each list's reaper owns it.
    static LISTS: RefCell<BTreeMap<usize, Weak<List>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Connections to one upstream that can take a request. Dropping it closes them.
#[derive(Debug, Default)]
pub struct IdleConnections(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    closed: AtomicBool,
    count: AtomicUsize,
    reapers: Mutex<Vec<Waker>>,
}

/// One selector's connections, the most recently used last.
struct List {
    shared: Arc<Shared>,
    entries: RefCell<Vec<Entry>>,
    /// The reaper's waker and the time of its next round, once it has run.
    reaper: RefCell<Option<Waker>>,
    next_round: Cell<Instant>,
}

struct Entry {
    connection: Connection,
    expiry: Instant,
    idle_since: Instant,
    /// `None` until the reaper has run, and for a connection that carries several requests.
    offer: Option<Offer>,
}

impl IdleConnections {
    /// Takes the connection that was used last, which is the least likely to have been closed.
    pub fn take(&self, cx: &mut Context<'_>) -> Option<Connection> {
        let list = self.list()?;
        let mut entries = list.entries.borrow_mut();
        for index in (0..entries.len()).rev() {
            let kept = &mut entries[index].connection;
            if kept.shared_id().is_none() {
                let Entry { mut connection, expiry, .. } = entries.remove(index);
                self.0.count.fetch_sub(1, Relaxed);
                if now() < expiry && connection.is_usable(cx) {
                    return Some(connection);
                }
            } else if kept.is_usable(cx) && kept.other_streams() < kept.max_streams() {
                return kept.another_stream();
            }
        }
        None
    }

    /// Like [`take`](Self::take), for a request that cannot be repeated. A connection that is not
    /// [fresh](Connection::is_fresh) is closed, so that the new one takes its place.
    pub fn take_fresh(&self, cx: &mut Context<'_>) -> Option<Connection> {
        self.take(cx).filter(Connection::is_fresh)
    }

    /// Lets other requests use a new connection at once, if it carries several.
    pub fn share(&self, connection: &Connection, idle_timeout: Duration) {
        if let Some(shared) = connection.another_stream() {
            self.put(shared, idle_timeout);
        }
    }

    /// Keeps `connection` until it is taken, the upstream closes it, or `idle_timeout` passes. One
    /// that [may get a stray body](Connection::may_get_stray_body) is closed.
    pub fn put(&self, connection: Connection, idle_timeout: Duration) {
        if connection.may_get_stray_body() {
            return;
        }
        let mut entry = Entry {
            connection,
            expiry: after(now(), idle_timeout),
            idle_since: now(),
            offer: None,
        };
        let list = self.list().unwrap_or_else(|| self.start_list());
        let mut entries = list.entries.borrow_mut();
        if let id @ Some(_) = entry.connection.shared_id()
            && let Some(known) = entries.iter_mut().find(|it| it.connection.shared_id() == id)
        {
            known.expiry = entry.expiry;
            return;
        }
        if let Some(reaper) = &*list.reaper.borrow()
            && (entry.poll_unwanted(&Context::from_waker(reaper)).is_ready()
                || entry.expiry < list.next_round.get())
        {
            reaper.wake_by_ref();
        }
        entries.push(entry);
        self.0.count.fetch_add(1, Relaxed);
    }

    /// Returns how many connections are kept, on all selectors.
    pub fn count(&self) -> usize {
        self.0.count.load(Relaxed)
    }

    fn list(&self) -> Option<Rc<List>> {
        LISTS.with_borrow(|lists| lists.get(&Arc::as_ptr(&self.0).addr())?.upgrade())
    }

    fn start_list(&self) -> Rc<List> {
        let list = Rc::new(List {
            shared: Arc::clone(&self.0),
            entries: RefCell::default(),
            reaper: RefCell::default(),
            next_round: now().into(),
        });
        let key = Arc::as_ptr(&self.0).addr();
        LISTS.with_borrow_mut(|lists| lists.insert(key, Rc::downgrade(&list)));
        let owned = Rc::clone(&list);
        spawn_local(poll_fn(move |cx| owned.reap(cx)));
        list
    }
}

impl Drop for IdleConnections {
    fn drop(&mut self) {
        self.0.closed.store(true, Relaxed);
        for reaper in std::mem::take(&mut *self.0.reapers.lock()) {
            reaper.wake();
        }
    }
}

impl List {
    /// Drops the connections that have closed or expired. It is ready when none is left.
    fn reap(&self, cx: &Context<'_>) -> Poll<()> {
        if self.reaper.replace(Some(cx.waker().clone())).is_none() {
            self.shared.reapers.lock().push(cx.waker().clone());
        }
        let mut entries = self.entries.borrow_mut();
        let before = entries.len();
        entries.retain_mut(|entry| entry.poll_unwanted(cx).is_pending() && !entry.has_expired());
        self.shared.count.fetch_sub(before - entries.len(), Relaxed);
        let earliest = entries.iter().map(|entry| entry.expiry).min();
        let Some(earliest) = earliest.filter(|_| !self.shared.closed.load(Relaxed)) else {
            return Poll::Ready(());
        };
        self.next_round.set(earliest);
        poll_deadline(earliest)
    }
}

impl Drop for List {
    fn drop(&mut self) {
        self.shared.count.fetch_sub(self.entries.get_mut().len(), Relaxed);
        LISTS.with_borrow_mut(|lists| lists.remove(&Arc::as_ptr(&self.shared).addr()));
        if let Some(own) = self.reaper.get_mut() {
            self.shared.reapers.lock().retain(|reaper| !reaper.will_wake(own));
        }
    }
}

impl Entry {
    /// Ready once the upstream has closed it, or its descriptor is needed.
    fn poll_unwanted(&mut self, reaper: &Context<'_>) -> Poll<()> {
        match &self.offer {
            Some(offer) if offer.is_taken() => return Poll::Ready(()),
            None if self.connection.shared_id().is_none() => {
                self.offer = Some(Offer::new(self.idle_since, reaper.waker()));
            }
            _ => {}
        }
        self.connection.poll_closed(reaper)
    }

    fn has_expired(&mut self) -> bool {
        // A connection with streams is not idle. The end of each stream sets a new expiry.
        if self.connection.other_streams() > 0 {
            self.expiry = self.expiry.max(now() + Duration::from_secs(1));
        }
        self.expiry <= now()
    }
}
