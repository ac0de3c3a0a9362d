//! Puts workers to sleep and wakes them. The labels are those of `PROTOCOL.md`.
//!
//! The rule: while a job is queued and a worker sleeps, some worker is *searching*, and a searcher
//! looks at the queue again after it stops being one.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU64, fence};
use crate::sync::{Mutex, Parker};

const ONE_SLEEPER: u64 = 1;
const ONE_SEARCHER: u64 = 1 << 32;

#[derive(Default)]
pub(crate) struct Idle {
    /// Searchers in the high half and sleepers in the low. Only fences order it against the queue.
    counts: CachePadded<AtomicU64>,
    /// Last in, first out: a light load keeps to a few warm workers, and the rest time out.
    sleepers: CachePadded<Mutex<Vec<Arc<Sleeper>>>>,
}

struct Sleeper {
    woken: AtomicBool,
    waker: Waker,
}

impl Idle {
    /// S3. Call after a push, which ends with a fence.
    #[inline]
    pub(crate) fn announce_job(&self) {
        if needs_searcher(self.counts.load(Relaxed)) {
            self.wake_one();
        }
    }

    #[cold]
    fn wake_one(&self) {
        let mut sleepers = self.sleepers.lock();
        let promote = |counts| needs_searcher(counts).then(|| counts + ONE_SEARCHER - ONE_SLEEPER);
        if self.counts.fetch_update(Relaxed, Relaxed, promote).is_ok()
            && let Some(sleeper) = sleepers.pop()
        {
            sleeper.woken.store(true, Release);
            drop(sleepers);
            sleeper.waker.wake_by_ref();
        }
    }

    /// Makes every sleeper a searcher, so that each looks at the pool's settings again.
    pub(crate) fn wake_all(&self) {
        for sleeper in self.sleepers.lock().drain(..) {
            self.counts.fetch_add(ONE_SEARCHER - ONE_SLEEPER, Relaxed);
            sleeper.woken.store(true, Release);
            sleeper.waker.wake_by_ref();
        }
    }
}

fn needs_searcher(counts: u64) -> bool {
    (ONE_SLEEPER..ONE_SEARCHER).contains(&counts)
}

/// One worker's side of the protocol.
pub(crate) struct IdleHandle<'a> {
    idle: &'a Idle,
    parker: Parker,
    sleeper: Arc<Sleeper>,
    searching: bool,
}

impl<'a> IdleHandle<'a> {
    pub(crate) fn new(idle: &'a Idle) -> Self {
        let parker = Parker::new();
        let sleeper = Arc::new(Sleeper { woken: AtomicBool::new(false), waker: parker.waker() });
        Self { idle, parker, sleeper, searching: false }
    }

    /// W1. Becomes the searcher, unless there is one.
    pub(crate) fn start_search(&mut self) -> bool {
        let join = |counts| (counts < ONE_SEARCHER).then(|| counts + ONE_SEARCHER);
        self.searching = self.idle.counts.fetch_update(Relaxed, Relaxed, join).is_ok();
        self.searching
    }

    /// W2. Stops searching, and hands the role to a sleeper if jobs remain.
    pub(crate) fn end_search(&mut self, jobs_remain: impl FnOnce() -> bool) {
        if !std::mem::take(&mut self.searching) {
            return;
        }
        let counts = self.idle.counts.fetch_sub(ONE_SEARCHER, Relaxed) - ONE_SEARCHER;
        // Pairs with S2: a submit that saw us searching woke nobody, so we must see its job.
        // Test: `two_submits_against_one_searcher`.
        fence(SeqCst);
        if needs_searcher(counts) && jobs_remain() {
            self.idle.wake_one();
        }
    }

    /// W3. Sleeps unless `stay_up`. Returns false if the deadline passed with no call.
    pub(crate) fn sleep(
        &mut self,
        deadline: Option<Instant>,
        stay_up: impl FnOnce() -> bool,
    ) -> bool {
        self.register();
        // Pairs with S2: the submit sees us asleep, or we see its job. With only acquire and
        // release both could miss. Test: `submit_against_park`.
        fence(SeqCst);
        let needed = stay_up();
        let mut in_time = true;
        while !needed && in_time && !self.sleeper.woken.load(Acquire) {
            in_time = self.parker.park(deadline);
        }
        self.unregister();
        needed || self.sleeper.woken.load(Relaxed)
    }

    fn register(&mut self) {
        let mut sleepers = self.idle.sleepers.lock();
        self.sleeper.woken.store(false, Relaxed);
        sleepers.push(Arc::clone(&self.sleeper));
        let searcher = u64::from(self.searching) * ONE_SEARCHER;
        self.idle.counts.fetch_add(ONE_SLEEPER.wrapping_sub(searcher), Relaxed);
    }

    /// W4. A worker always gets up as a searcher, so W2 or W3 covers whatever it leaves queued.
    fn unregister(&mut self) {
        self.searching = true;
        if self.sleeper.woken.load(Acquire) {
            return;
        }
        let mut sleepers = self.idle.sleepers.lock();
        if let Some(position) =
            sleepers.iter().rposition(|sleeper| Arc::ptr_eq(sleeper, &self.sleeper))
        {
            sleepers.remove(position);
            self.idle.counts.fetch_add(ONE_SEARCHER - ONE_SLEEPER, Relaxed);
        }
    }
}
