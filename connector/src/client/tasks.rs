//! The client's tasks, which a close waits for and can end.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use slab::Slab;

use crate::reactor::{Handle, after, spawn_local};

#[derive(Default)]
struct TaskSet {
    wakers: Mutex<Slab<Option<Waker>>>,
    emptied: Condvar,
    aborted: AtomicBool,
}

pub(super) struct Tasks {
    pub(super) reactor: Handle,
    set: Arc<TaskSet>,
}

impl Tasks {
    pub(super) fn new(reactor: Handle) -> Self {
        Self { reactor, set: Arc::default() }
    }

    /// Runs a task on the calling selector, or from elsewhere on the next in turn.
    pub(super) fn spawn<F>(&self, make: impl FnOnce() -> F + Send + 'static)
    where
        F: Future<Output = ()> + 'static,
    {
        if self.reactor.current().is_some() {
            return self.spawn_here(make());
        }
        let entry = self.register();
        self.reactor.spawn(move || entry.run(make()));
    }

    pub(super) fn spawn_here(&self, task: impl Future<Output = ()> + 'static) {
        spawn_local(self.register().run(task));
    }

    /// Waits for every task, dropping those that outlast `grace`. Returns whether none did.
    pub(super) fn wait_or_abort(&self, grace: Duration) -> bool {
        let TaskSet { wakers, emptied, aborted } = &*self.set;
        let (mut wakers, deadline) = (wakers.lock(), after(Instant::now(), grace));
        emptied.wait_while_until(&mut wakers, |wakers| !wakers.is_empty(), deadline);
        let in_time = wakers.is_empty();
        aborted.store(true, Release);
        wakers.iter().filter_map(|(_, waker)| waker.as_ref()).for_each(Waker::wake_by_ref);
        emptied.wait_while(&mut wakers, |wakers| !wakers.is_empty());
        in_time
    }

    fn register(&self) -> Entry {
        Entry { slot: self.set.wakers.lock().insert(None), set: Arc::clone(&self.set) }
    }
}

struct Entry {
    set: Arc<TaskSet>,
    slot: usize,
}

impl Entry {
    /// The task is polled at least once, so that it sets up the guards that clean up after it.
    async fn run(self, task: impl Future<Output = ()>) {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        self.set.wakers.lock()[self.slot] = Some(waker);
        let mut task = pin!(task);
        poll_fn(|cx| match task.as_mut().poll(cx) {
            Poll::Pending if !self.set.aborted.load(Acquire) => Poll::Pending,
            _ => Poll::Ready(()),
        })
        .await;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut wakers = self.set.wakers.lock();
        wakers.remove(self.slot);
        if wakers.is_empty() {
            self.set.emptied.notify_all();
        }
    }
}
