//! An admission with its own clock, and waiters that record their wake-ups.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use cofferdam_pool::admission::{
    Admission, Ending, Entry, FenceEvent, Labels, Place, Refusal, RouteStats, Settings, Waiter,
};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

pub(crate) struct Watched {
    pub(crate) waiter: Waiter,
    woken: Arc<Flag>,
}

impl Watched {
    pub(crate) fn new(waiter: Waiter) -> Self {
        Self { waiter, woken: Arc::default() }
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.woken.0.load(SeqCst)
    }

    pub(crate) fn poll(&mut self, now: Instant) -> Option<Result<Place, Refusal>> {
        self.woken = Arc::default();
        let waker = Waker::from(Arc::clone(&self.woken));
        match self.waiter.poll(&mut Context::from_waker(&waker), now) {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        }
    }

    /// The outcome, which must have come with a wake-up.
    #[track_caller]
    pub(crate) fn outcome(mut self, now: Instant) -> Result<Place, Refusal> {
        assert!(self.is_woken(), "the waiter was not woken");
        self.poll(now).expect("the waiter has no outcome")
    }
}

pub(crate) struct Fixture {
    pub(crate) admission: Admission,
    pub(crate) now: Instant,
}

impl Fixture {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { admission: Admission::new(settings), now: Instant::now() }
    }

    #[track_caller]
    pub(crate) fn start(&self, labels: impl Into<Labels>) -> Place {
        self.admission.try_enter(labels, self.now).expect("the request could not start")
    }

    pub(crate) fn start_all(&self, route: u64) -> Vec<Place> {
        std::iter::from_fn(|| self.admission.try_enter(route, self.now)).collect()
    }

    #[track_caller]
    pub(crate) fn wait(&self, labels: impl Into<Labels>) -> Watched {
        let Ok(Entry::Queued(waiter)) = self.admission.enter(labels, self.now) else {
            panic!("the request was not queued");
        };
        let mut watched = Watched::new(waiter);
        assert!(watched.poll(self.now).is_none());
        watched
    }

    /// Lets time pass, with four ticks a second.
    pub(crate) fn pass(&mut self, seconds: u32) -> Vec<FenceEvent> {
        let mut events = Vec::new();
        for _ in 0..4 * seconds {
            self.now += SECOND / 4;
            events.extend(self.admission.tick(self.now));
        }
        events
    }

    /// The same, while a route answers at each tick.
    pub(crate) fn pass_beside(&mut self, route: u64, seconds: u32) -> Vec<FenceEvent> {
        let mut events = Vec::new();
        for _ in 0..4 * seconds {
            self.start(route).finish(Ending::Answered, self.now + SECOND / 8);
            self.now += SECOND / 4;
            events.extend(self.admission.tick(self.now));
        }
        events
    }

    /// Has a route answer in 125 ms, four times a second, for five seconds.
    pub(crate) fn teach(&mut self, route: u64) {
        self.pass_beside(route, 5);
    }

    pub(crate) fn route(&self, route: u64) -> Option<RouteStats> {
        self.admission.routes(self.now).into_iter().find(|stats| stats.route == route)
    }
}
