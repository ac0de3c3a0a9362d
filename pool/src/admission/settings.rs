//! What an operator chooses about admission.

use std::time::Duration;

/// Longer waits are cut to this, so that a deadline always fits in an `Instant`.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// What is known of the number of places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Places {
    Exactly(usize),
    AtMost(usize),
    /// No number was given, but there is a ceiling.
    Unknown(usize),
}

impl Places {
    pub(super) fn most(self) -> usize {
        match self {
            Self::Exactly(places) | Self::AtMost(places) | Self::Unknown(places) => places,
        }
    }
}

/// The number of places, and the rules of the queue for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub(super) places: Places,
    pub(super) queue: usize,
    pub(super) max_wait: Duration,
    pub(super) auto_fence: bool,
    pub(super) observe: bool,
}

impl Settings {
    /// Lets `places` requests run at once. With none, every request waits or is refused.
    pub fn new(places: usize) -> Self {
        Self::with_places(Places::Exactly(places))
    }

    /// For another server that is said to work on `places` requests at once. With fences, a number
    /// that is too high is found out, and the limit falls if more at once only slow each other.
    pub fn at_most(places: usize) -> Self {
        Self::with_places(Places::AtMost(places))
    }

    /// For another server, of which nobody has said how many requests it works on at once. With
    /// fences, that is found from its answers. Without them there is no limit.
    pub fn unknown() -> Self {
        Self::unknown_up_to(usize::MAX)
    }

    /// Like [`unknown`](Self::unknown), but never more than `most` requests run at once.
    pub fn unknown_up_to(most: usize) -> Self {
        Self::with_places(Places::Unknown(most))
    }

    fn with_places(places: Places) -> Self {
        let max_wait = Duration::from_secs(30);
        Self { places, queue: usize::MAX, max_wait, auto_fence: false, observe: false }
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

    /// Whether to keep requests that hang from taking the places of the others. It is off by
    /// default, and the queue is then first in, first out.
    #[must_use]
    pub fn auto_fence(self, auto_fence: bool) -> Self {
        Self { auto_fence, ..self }
    }

    /// Whether fences only report what they would do, while the queue is first in, first out.
    #[must_use]
    pub fn observe(self, observe: bool) -> Self {
        Self { observe, ..self }
    }

    pub(super) fn enforces(&self) -> bool {
        self.auto_fence && !self.observe
    }
}
