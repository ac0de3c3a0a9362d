//! Keeps a peer from filling the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(10);
const LINES_A_WINDOW: u64 = 10;

/// Lets one kind of log line through at most ten times in ten seconds.
#[derive(Debug, Default)]
pub struct LogThrottle(Mutex<Window>);

#[derive(Debug, Default)]
struct Window {
    began: Option<Instant>,
    lines: u64,
}

impl LogThrottle {
    /// Makes one that has let nothing through yet.
    pub const fn new() -> Self {
        Self(Mutex::new(Window { began: None, lines: 0 }))
    }

    /// If a line may be written now, returns how many were held back before it.
    pub fn admit(&self) -> Option<u64> {
        self.admit_at(crate::reactor::now())
    }

    fn admit_at(&self, now: Instant) -> Option<u64> {
        let mut window = self.0.lock();
        let mut held_back = 0;
        if window.began.is_none_or(|began| now - began >= WINDOW) {
            held_back = window.lines.saturating_sub(LINES_A_WINDOW);
            *window = Window { began: Some(now), lines: 0 };
        }
        window.lines += 1;
        (window.lines <= LINES_A_WINDOW).then_some(held_back)
    }
}

/// `tracing::warn!`, throttled for each place that uses it.
macro_rules! warn_throttled {
    ($($line:tt)*) => {{
        static THROTTLE: $crate::LogThrottle = $crate::LogThrottle::new();
        if let Some(held_back) = THROTTLE.admit() {
            tracing::warn!(held_back = (held_back > 0).then_some(held_back), $($line)*);
        }
    }};
}
pub(crate) use warn_throttled;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gives_ten_lines_and_then_its_count() {
        let (throttle, start) = (LogThrottle::new(), Instant::now());
        assert_eq!((0..100).filter_map(|_| throttle.admit_at(start)).count(), 10);
        assert_eq!(throttle.admit_at(start + WINDOW), Some(90));
        assert_eq!(throttle.admit_at(start + WINDOW), Some(0));
    }
}
