//! What admission tells its caller: refusals, counts and changes of fences.

use std::error::Error;
use std::fmt::{self, Display};
use std::time::Duration;

/// Why a request gets no place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The request cannot start, and the queue has no room for it.
    Full,
    /// The request waited as long as it may.
    WaitedTooLong,
    /// The request's route is fenced off.
    Fenced,
    /// Admission was closed.
    Closed,
}

impl Refusal {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Full => "the queue is full",
            Self::WaitedTooLong => "the request waited too long for a place",
            Self::Fenced => "the route is fenced off, because its requests are not finishing",
            Self::Closed => "the pool is closed",
        }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl Error for Refusal {}

/// The counts of an [`Admission`](super::Admission) at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The limit on `running`.
    pub places: usize,
    /// Places that are taken. It can exceed `places` after a resize or an `occupy`.
    pub running: usize,
    /// Requests that wait for a place.
    pub queued: usize,
    /// Routes that are fenced off.
    pub fenced: usize,
}

/// What is known of one route.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RouteStats {
    /// The number that its requests enter with.
    pub route: u64,
    /// The places that it holds.
    pub running: usize,
    /// Its requests that wait for a place.
    pub queued: usize,
    /// The places that it has lately kept busy, on average, with requests that were answered.
    pub usual_places: f64,
    /// How long its requests usually take, if any has been answered.
    pub usual_time: Option<Duration>,
    /// Whether it is fenced off.
    pub fenced: bool,
    /// Its requests that were refused.
    pub refused: u64,
}

/// A fence went up or was lifted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FenceEvent {
    /// Which of the two happened.
    pub change: FenceChange,
    /// The route's number.
    pub route: u64,
    /// The places that the route holds.
    pub running: usize,
    /// How long its requests usually take, if any has been answered.
    pub usual_time: Option<Duration>,
    /// Its requests that were refused since this fence went up.
    pub refused: u64,
}

/// What happened to a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceChange {
    /// The route is now fenced off.
    Raised,
    /// The route is served as usual again.
    Lifted,
}
