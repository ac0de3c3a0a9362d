//! What admission tells its caller: refusals, counts and changes of fences.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Label;

/// Why a request gets no place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The request cannot start, and the queue has no room for it.
    Full,
    /// The request waited as long as it may.
    WaitedTooLong,
    /// One of the request's labels is fenced off.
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
    /// The limit on `running`, or `usize::MAX` if there is none.
    pub places: usize,
    /// Places that are taken. It can exceed `places` after a resize or an `occupy`.
    pub running: usize,
    /// Requests that wait for a place.
    pub queued: usize,
    /// Labels that are fenced off.
    pub fenced: usize,
    /// Running requests that are far past their usual time.
    pub late: usize,
    /// Requests that were closed while late, and may still hold a worker.
    pub abandoned: usize,
    /// Open streams. They are not in `running`.
    pub streams: usize,
    /// Whether each stream has been found to hold a worker.
    pub streams_take_places: bool,
    /// How many requests the application works on at once, if it has often been sent more.
    pub found_places: Option<usize>,
    /// What is wrong, if anything.
    pub condition: Condition,
}

/// The state of the application, as admission sees it. It needs fences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// Nothing is wrong.
    #[default]
    Healthy,
    /// Requests with some label are late, and the others are not.
    Blamed,
    /// Every request is late, which is no label's fault.
    Stalled,
    /// Requests are answered, but arrive faster than that.
    Overloaded,
}

/// A label that explains late requests.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blame {
    /// What they have in common.
    pub label: Label,
    /// The label's name, if it was given one.
    pub name: Option<Arc<str>>,
    /// The route of the first late request.
    pub route: u64,
    /// When that request started.
    pub since: Instant,
    /// Its requests that are late, whether running or abandoned.
    pub late: usize,
    /// The places that it holds.
    pub running: usize,
    /// Whether it is fenced off. If not, it harms nobody yet.
    pub fenced: bool,
    /// Its requests that were refused since it was blamed.
    pub refused: u64,
    /// How long requests of the route usually take, if any has been answered.
    pub usual_time: Option<Duration>,
}

/// What one client uses.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClientStats {
    /// The number of its label.
    pub client: u64,
    /// Its name, if it was given one.
    pub name: Option<Arc<str>>,
    /// The places that it holds.
    pub running: usize,
    /// Its requests that wait for a place.
    pub queued: usize,
    /// The places that it has lately kept busy, on average.
    pub usual_places: f64,
    /// Its requests that were refused.
    pub refused: u64,
}

/// What is known of one route.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RouteStats {
    /// The number that its requests enter with.
    pub route: u64,
    /// Its name, if it was given one.
    pub name: Option<Arc<str>>,
    /// The places that it holds.
    pub running: usize,
    /// Its requests that are late, whether running or abandoned.
    pub late: usize,
    /// Its requests that wait for a place.
    pub queued: usize,
    /// Its open streams.
    pub streams: usize,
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
    /// What is fenced off.
    pub label: Label,
    /// The label's name, if it was given one.
    pub name: Option<Arc<str>>,
    /// The route of its first late request.
    pub route: u64,
    /// When that request started.
    pub since: Instant,
    /// The places that the label holds.
    pub running: usize,
    /// How long requests of the route usually take, if any has been answered.
    pub usual_time: Option<Duration>,
    /// Its requests that were refused since this fence went up.
    pub refused: u64,
}

/// What happened to a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceChange {
    /// The label is now fenced off.
    Raised,
    /// The label is served as usual again.
    Lifted,
}
