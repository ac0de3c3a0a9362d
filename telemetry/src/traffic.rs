//! One pool's answers since its start, and its load over the last minute.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::request::{Context, RequestState, Timing};
use cofferdam_router::RouteId;
use foldhash::HashMap;
use http::StatusCode;
use parking_lot::Mutex;

use super::load::Load;

/// Two of these are kept, so that what is known covers between one and two of them.
const WINDOW: Duration = Duration::from_secs(30);
const SECOND: Duration = Duration::from_secs(1);
/// Routes that are not learned yet share a key. This keeps their quick requests from hiding a hang.
const QUICK: Duration = Duration::from_millis(250);

/// Counts answers by the class of their status.
#[derive(Default)]
pub(crate) struct Answers([AtomicU64; 5]);

impl Answers {
    pub(crate) fn count(&self, status: Option<StatusCode>) {
        if let Some(status) = status {
            // RFC 9110, section 15: a status from 600 up is to be treated as a 5xx.
            self.0[usize::from(status.as_u16() / 100).min(5) - 1].fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn by_class(&self) -> [(&'static str, u64); 5] {
        let classes = ["1xx", "2xx", "3xx", "4xx", "5xx"];
        std::array::from_fn(|index| (classes[index], self.0[index].load(Relaxed)))
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) answers: Answers,
    /// The window that is open, and the one before it.
    windows: Mutex<[Option<Box<Window>>; 2]>,
}

/// What finished in a stretch of time.
#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) began: Instant,
    pub(crate) load: Load,
    /// The learner bounds how many there are.
    pub(crate) routes: HashMap<RouteKey, RouteRecord>,
    /// The most requests in one second.
    pub(crate) peak_rate: u64,
    /// When the current second ends, and its requests so far.
    second: (Instant, u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RouteKey {
    pub(crate) route: u64,
    /// The address of the application, whose record keeps it alive.
    app: usize,
    is_quick: bool,
}

#[derive(Clone)]
pub(crate) struct RouteRecord {
    pub(crate) app: Arc<Context>,
    /// The segments in the path of its handler, with the context path's.
    pub(crate) handler_depth: usize,
    pub(crate) load: Load,
}

impl Traffic {
    pub(crate) fn of(bulkhead: &Bulkhead) -> &Self {
        bulkhead.telemetry_state.get()
    }

    pub(crate) fn record(&self, state: &RequestState, status: Option<StatusCode>, timing: Timing) {
        self.answers.count(status);
        let now = timing.finished;
        let mut windows = self.windows.lock();
        turn(&mut windows, now);
        let window = windows[0].get_or_insert_with(|| Box::new(Window::new(now)));
        window.add(state, timing.service);
        if now >= window.second.0 {
            window.second = (now + SECOND, 0);
        }
        window.second.1 += 1;
        window.peak_rate = window.peak_rate.max(window.second.1);
    }

    /// Returns both windows as one.
    pub(crate) fn recent(&self, now: Instant) -> Window {
        let mut windows = self.windows.lock();
        turn(&mut windows, now);
        let mut recent = Window::new(now);
        for window in windows.iter().flatten() {
            recent.began = recent.began.min(window.began);
            recent.load += window.load;
            recent.peak_rate = recent.peak_rate.max(window.peak_rate);
            for (key, record) in &window.routes {
                let entry = recent.routes.entry(*key).and_modify(|it| it.load += record.load);
                entry.or_insert_with(|| record.clone());
            }
        }
        recent
    }
}

fn turn(windows: &mut [Option<Box<Window>>; 2], now: Instant) {
    if let Some(closed) = windows[0].take_if(|it| now >= it.began + WINDOW) {
        windows[1] = Some(closed);
    }
    windows[1].take_if(|it| now >= it.began + 2 * WINDOW);
}

impl Window {
    fn new(now: Instant) -> Self {
        let (load, routes) = Default::default();
        Self { began: now, load, routes, peak_rate: 0, second: (now, 0) }
    }

    /// Counts a request that has had a place for `service`, or never got one.
    pub(crate) fn add(&mut self, state: &RequestState, service: Option<Duration>) -> RouteKey {
        let (route, load) = (&state.route, Load::of_one(service));
        let (app, is_quick) = (&route.mounted.app, service.is_some_and(|time| time < QUICK));
        let learned = service.filter(|_| !is_quick).and_then(|_| learned_since_arrival(state));
        let key = RouteKey {
            route: learned.unwrap_or(route.key),
            app: Arc::as_ptr(app).addr(),
            is_quick,
        };
        let record = self.routes.entry(key).or_insert_with(|| RouteRecord {
            app: Arc::clone(app),
            handler_depth: route.path()[..route.handler_end].matches('/').count(),
            load: Load::default(),
        });
        record.load += load;
        self.load += load;
        key
    }
}

/// Without this, a flood that queued before its route was learned would never get a name.
fn learned_since_arrival(state: &RequestState) -> Option<u64> {
    let (route, method) = (&state.route, state.meta.method.as_str());
    if RouteId::from(route.key).is_learned() {
        return None;
    }
    let present = (route.bulkhead)
        .with_routes(|it| it.learner.peek(method, route.path(), route.fence_by_value()))?;
    present.is_learned().then(|| present.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_is_remembered_for_two_windows_and_no_longer() {
        let (traffic, start) = (Traffic::default(), Instant::now());
        let window = Window { load: Load::of_one(None), ..Window::new(start) };
        traffic.windows.lock()[0] = Some(Box::new(window));
        let requests_after = |seconds| traffic.recent(start + seconds * SECOND).load.requests;
        assert_eq!([1, 31, 59, 60].map(requests_after), [1, 1, 1, 0]);
    }
}
