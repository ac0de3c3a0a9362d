//! The side of a selector that other threads touch.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use std::task::Wake;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;

use super::sleep_flag::SleepFlag;
use super::{LocalFuture, OWN_INBOX, local};

pub(super) const INBOX_TOKEN: mio::Token = mio::Token(usize::MAX);

pub(super) type MakeTask = Box<dyn FnOnce() -> LocalFuture<()> + Send>;

pub(super) enum Message {
    Wake(usize),
    Spawn(MakeTask),
}

pub(super) struct Inbox {
    pub(super) messages: SegQueue<Message>,
    /// Tasks that other threads or the acceptors have started here, and that have not ended.
    pub(super) load: AtomicUsize,
    asleep: SleepFlag,
    closed: AtomicBool,
    waker: mio::Waker,
    epoch: Instant,
    /// Microseconds from `epoch` to the selector's last look at its sockets.
    last_poll: AtomicU64,
}

impl Inbox {
    pub(super) fn new(poll: &mio::Poll) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            messages: SegQueue::new(),
            load: AtomicUsize::new(0),
            asleep: SleepFlag::default(),
            closed: AtomicBool::new(false),
            waker: mio::Waker::new(poll.registry(), INBOX_TOKEN)?,
            epoch: Instant::now(),
            last_poll: AtomicU64::new(0),
        }))
    }

    pub(super) fn spawn(&self, make: MakeTask) {
        self.load.fetch_add(1, Relaxed);
        self.post(Message::Spawn(make));
        if self.is_closed() {
            self.discard();
        }
    }

    pub(super) fn close(&self) {
        self.closed.store(true, SeqCst);
        self.wake_selector();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }

    /// Drops tasks that will never start, so that whoever waits on them learns of it.
    pub(super) fn discard(&self) {
        fence(SeqCst);
        while self.messages.pop().is_some() {}
    }

    fn post(&self, message: Message) {
        self.messages.push(message);
        if self.asleep.claim_wake() {
            self.wake_selector();
        }
    }

    fn wake_selector(&self) {
        if let Err(error) = self.waker.wake() {
            tracing::error!(%error, "cannot wake a selector");
        }
    }

    /// Announces a sleep. If it returns true, the next message wakes the selector.
    pub(super) fn may_sleep(&self) -> bool {
        self.asleep.announce_sleep();
        self.messages.is_empty()
    }

    pub(super) fn polled(&self, now: Instant) {
        self.last_poll.store((now - self.epoch).as_micros() as u64, Relaxed);
        self.asleep.clear();
    }

    pub(super) fn lag(&self) -> Duration {
        if self.asleep.is_set() {
            return Duration::ZERO;
        }
        self.epoch.elapsed().saturating_sub(Duration::from_micros(self.last_poll.load(Relaxed)))
    }
}

/// Wakes one task. One that outlives its task polls the slot's next task once, which is harmless.
pub(super) struct TaskWaker {
    slot: usize,
    posted: AtomicBool,
    inbox: Arc<Inbox>,
}

impl TaskWaker {
    pub(super) fn new(slot: usize, inbox: Arc<Inbox>) -> Arc<Self> {
        Arc::new(Self { slot, posted: AtomicBool::new(false), inbox })
    }

    /// Called before each poll. The swap acquires what a waker that found the flag set had written.
    pub(super) fn rearm(&self) {
        self.posted.swap(false, Acquire);
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.posted.swap(true, SeqCst) {
            return;
        }
        if OWN_INBOX.get() == Arc::as_ptr(&self.inbox) {
            local::schedule(self.slot);
        } else {
            self.inbox.post(Message::Wake(self.slot));
        }
    }
}
