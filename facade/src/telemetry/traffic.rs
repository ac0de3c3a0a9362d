//! One pool's answers since its start, and its load over the last minute.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;

use super::prefixes::{Load, Prefixes};
use crate::bulkhead::Bulkhead;
use crate::request::{RequestState, Timing};

/// Two of these are kept, so that what is known covers between one and two of them.
const WINDOW: Duration = Duration::from_secs(30);
const SECOND: Duration = Duration::from_secs(1);

/// Counts answers by the class of their status.
#[derive(Default)]
pub(super) struct Answers([AtomicU64; 5]);

impl Answers {
    pub(super) fn count(&self, status: Option<StatusCode>) {
        if let Some(status) = status {
            // RFC 9110, section 15: a status from 600 up is to be treated as a 5xx.
            self.0[usize::from(status.as_u16() / 100).min(5) - 1].fetch_add(1, Relaxed);
        }
    }

    pub(super) fn by_class(&self) -> [(&'static str, u64); 5] {
        let classes = ["1xx", "2xx", "3xx", "4xx", "5xx"];
        std::array::from_fn(|index| (classes[index], self.0[index].load(Relaxed)))
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub(super) answers: Answers,
    /// The window that is open, and the one before it.
    windows: Mutex<[Option<Box<Window>>; 2]>,
}

/// What finished in a stretch of time.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) began: Instant,
    pub(super) load: Load,
    pub(super) prefixes: Prefixes,
    /// The most requests in one second.
    pub(super) peak_rate: u64,
    /// When the current second ends, and its requests so far.
    second: (Instant, u64),
}

impl Traffic {
    pub(super) fn of(bulkhead: &Bulkhead) -> &Self {
        bulkhead.telemetry_state.get()
    }

    pub(super) fn record(&self, visit: &RequestState, status: Option<StatusCode>, timing: Timing) {
        self.answers.count(status);
        let now = timing.finished;
        let mut windows = self.windows.lock();
        turn(&mut windows, now);
        let window = windows[0].get_or_insert_with(|| Box::new(Window::new(now)));
        window.add(visit, Load::of_one(timing.service));
        if now >= window.second.0 {
            window.second = (now + SECOND, 0);
        }
        window.second.1 += 1;
        window.peak_rate = window.peak_rate.max(window.second.1);
    }

    /// Returns both windows as one.
    pub(super) fn recent(&self, now: Instant) -> Window {
        let mut windows = self.windows.lock();
        turn(&mut windows, now);
        let mut recent = Window::new(now);
        for window in windows.iter().flatten() {
            recent.began = recent.began.min(window.began);
            recent.load += window.load;
            recent.peak_rate = recent.peak_rate.max(window.peak_rate);
            recent.prefixes.absorb(&window.prefixes);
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
        let (load, prefixes) = Default::default();
        Self { began: now, load, prefixes, peak_rate: 0, second: (now, 0) }
    }

    pub(super) fn add(&mut self, visit: &RequestState, load: Load) {
        self.load += load;
        let (app, path) = (&visit.route.mounted.app, visit.route.path());
        if let Some(below) = path.strip_prefix(app.context_path.trim_end_matches('/')) {
            self.prefixes.add_path(&app.id, below, load);
        }
    }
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
