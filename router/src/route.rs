//! The outcome of routing, and the five steps that choose its pool.

use std::fmt;

use crate::group::{Group, GroupMatch};
use crate::prefix::Entry;
use crate::router::{ContextTable, HostTable};

/// The listener or connector that a request came through.
#[derive(Debug)]
pub struct Connection<'r, P> {
    pool: &'r P,
    pinned: bool,
}

impl<'r, P> Connection<'r, P> {
    /// A connection whose pool takes the requests that no other level has a pool for.
    pub fn new(pool: &'r P) -> Self {
        Self { pool, pinned: false }
    }

    /// Whether every request must run on this pool, as when a worker holds the socket.
    #[must_use]
    pub fn pinned(self, pinned: bool) -> Self {
        Self { pinned, ..self }
    }
}

impl<P> Clone for Connection<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Connection<'_, P> {}

/// A step in the choice of a pool. The first one that has a pool decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Step {
    /// The connection's pool, if it cannot use the upper levels.
    PinnedConnection = 1,
    /// The context's service group that matches best.
    ServiceGroup = 2,
    /// The context's base pool.
    ContextBase = 3,
    /// The virtual host's pool.
    VirtualHost = 4,
    /// The connection's pool.
    Connection = 5,
}

impl Step {
    /// Every step, in the order in which they are tried.
    pub const ALL: &[Step] = &[
        Step::PinnedConnection,
        Step::ServiceGroup,
        Step::ContextBase,
        Step::VirtualHost,
        Step::Connection,
    ];

    /// The step's place in that order, from 1 to 5.
    pub fn number(self) -> u8 {
        self as u8
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Step::PinnedConnection => "pinned connection",
            Step::ServiceGroup => "service group",
            Step::ContextBase => "context base",
            Step::VirtualHost => "virtual host",
            Step::Connection => "connection",
        })
    }
}

/// Where a request goes.
///
/// Prefixes are canonical: `/a`, or `/` for the root. Offsets count bytes of
/// [`CanonicalPath::as_str`](crate::CanonicalPath::as_str), and what follows one is empty or
/// starts with `/`.
#[derive(Debug)]
pub struct Route<'r, P, C, H> {
    pub(crate) connection: Connection<'r, P>,
    pub(crate) host: &'r HostTable<P, C, H>,
    pub(crate) context: &'r Entry<Box<ContextTable<P, C, H>>>,
    pub(crate) group: Option<GroupMatch<'r, P>>,
    pub(crate) handler: Option<&'r Entry<usize>>,
}

impl<'r, P, C, H> Route<'r, P, C, H> {
    /// The pool that runs the request.
    pub fn pool(&self) -> &'r P {
        self.decision().1
    }

    /// The step that chose the pool.
    pub fn step(&self) -> Step {
        self.decision().0
    }

    fn decision(&self) -> (Step, &'r P) {
        let first = Step::ALL.iter().find_map(|&step| Some((step, self.candidate(step)?)));
        first.unwrap_or((Step::Connection, self.connection.pool))
    }

    /// The pool that a step offers, whether or not an earlier step decided.
    pub fn candidate(&self, step: Step) -> Option<&'r P> {
        match step {
            Step::PinnedConnection => self.connection.pinned.then_some(self.connection.pool),
            Step::ServiceGroup => self.group.as_ref().map(|group| group.pool),
            Step::ContextBase => self.context.value.base.as_ref(),
            Step::VirtualHost => self.host.pool.as_ref(),
            Step::Connection => Some(self.connection.pool),
        }
    }

    /// The name of the virtual host, or `None` on the default host.
    pub fn virtual_host(&self) -> Option<&'r str> {
        self.host.name.as_deref()
    }

    /// The data of the context with the longest matching path.
    pub fn context(&self) -> &'r C {
        &self.context.value.data
    }

    /// That context's path.
    pub fn context_path(&self) -> &'r str {
        &self.context.prefix
    }

    /// Where the context path ends in the request's path: 0 for the root context.
    pub fn context_end(&self) -> usize {
        self.context.matched_len()
    }

    /// The service group that matches best.
    pub fn group(&self) -> Option<&'r Group> {
        self.group.as_ref().map(|found| found.group)
    }

    /// The prefix of the service group that matches best, relative to the context path.
    pub fn group_prefix(&self) -> Option<&'r str> {
        self.group.as_ref().map(|group| group.prefix)
    }

    /// The handler with the longest matching prefix.
    pub fn handler(&self) -> Option<&'r H> {
        self.handler.map(|entry| &self.context.value.handlers.handlers[entry.value])
    }

    /// That handler's prefix, relative to the context path.
    pub fn handler_prefix(&self) -> Option<&'r str> {
        self.handler.map(|entry| entry.prefix.as_str())
    }

    /// Where the handler's prefix ends in the request's path. With no handler, where the
    /// context path ends.
    pub fn handler_end(&self) -> usize {
        self.context_end() + self.handler.map_or(0, Entry::matched_len)
    }

    pub(crate) fn has_same_handler(&self, other: &Self) -> bool {
        let index = |route: &Self| route.handler.map(|entry| entry.value);
        std::ptr::eq(self.context, other.context) && index(self) == index(other)
    }
}
