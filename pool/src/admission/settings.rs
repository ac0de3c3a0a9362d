//! What an operator chooses about admission.

use std::time::Duration;

/// Longer waits are cut to this, so that a deadline always fits in an `Instant`.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The number of places, and the rules of the queue for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub(super) places: usize,
    pub(super) queue: usize,
    pub(super) max_wait: Duration,
    pub(super) auto_fence: bool,
}

impl Settings {
    /// Lets `places` requests run at once. With none, every request waits or is refused.
    pub fn new(places: usize) -> Self {
        Self { places, queue: usize::MAX, max_wait: Duration::from_secs(30), auto_fence: false }
    }

    /// How many requests may wait. By default there is no limit.
    #[must_use]
    pub fn queue(self, queue: usize) -> Self {
        Self { queue, ..self }
    }

    /// How long a request may wait. The default is 30 seconds.
    #[must_use]
    pub fn max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait: max_wait.min(LONGEST_WAIT), ..self }
    }

    /// Whether to keep a route that hangs from taking the places of the others. It is off by
    /// default, and the queue is then first in, first out.
    #[must_use]
    pub fn auto_fence(self, auto_fence: bool) -> Self {
        Self { auto_fence, ..self }
    }
}
