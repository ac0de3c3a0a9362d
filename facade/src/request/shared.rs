//! What requests need of the server.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use arc_swap::{ArcSwap, ArcSwapOption};
use cofferdam_connector::Body;
use cofferdam_connector::reactor::Handle;
use crossbeam_utils::CachePadded;
use http::request::Parts;
use parking_lot::Mutex;

use super::{CutOff, Finished, Observer, Successor, Table, WellKnown, spare};
use crate::bulkhead::ServerShares;

/// Rewrites a response if it is one of `Answer::error`. It is given the request's head, if any.
pub(crate) type ErrorHook = Arc<dyn Fn(Option<&Parts>, &mut http::Response<Body>) + Send + Sync>;

/// It refers to no listener, so that listeners can refer to it.
pub(crate) struct Shared {
    pub(super) table: ArcSwap<Table>,
    /// Goes up when a change of the routing begins and when it ends, so it is odd in between.
    generation: AtomicU64,
    pub(crate) well_known: ArcSwapOption<WellKnown>,
    /// Set from the moment that a new process is ready to take over.
    pub(crate) successor: ArcSwapOption<Box<dyn Successor>>,
    pub(crate) reactor: Handle,
    pub(crate) shares: ServerShares,
    observer: Option<Arc<dyn Observer>>,
    /// The access logs of `domain.xml`, and whether there is any at present.
    pub(crate) configured_logs: Option<Arc<dyn Observer>>,
    pub(crate) has_configured_logs: AtomicBool,
    /// Whether reports show the values in a URL's query.
    pub(crate) shows_query_values: bool,
    pub(crate) error_hook: Option<ErrorHook>,
    pub(crate) traces_requests: bool,
    pub(crate) in_flight: CachePadded<AtomicUsize>,
    pub(crate) draining: AtomicBool,
    /// `Some` while a shutdown closes connections by force.
    pub(crate) cut_off: Mutex<Option<Vec<CutOff>>>,
    #[cfg(feature = "proxy")]
    pub(crate) proxy_state: crate::bulkhead::TypedSlot,
}

impl Shared {
    pub(crate) fn new(reactor: Handle, observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            table: ArcSwap::from_pointee(Table::empty()),
            generation: AtomicU64::new(0),
            well_known: ArcSwapOption::empty(),
            successor: ArcSwapOption::empty(),
            reactor,
            shares: ServerShares::new(),
            observer,
            configured_logs: None,
            has_configured_logs: AtomicBool::new(false),
            shows_query_values: false,
            error_hook: None,
            traces_requests: false,
            in_flight: CachePadded::default(),
            draining: AtomicBool::new(false),
            cut_off: Mutex::new(None),
            #[cfg(feature = "proxy")]
            proxy_state: Default::default(),
        }
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    pub(super) fn observers(&self) -> impl Iterator<Item = &dyn Observer> {
        let logs =
            self.configured_logs.as_deref().filter(|_| self.has_configured_logs.load(Relaxed));
        self.observer.as_deref().into_iter().chain(logs)
    }

    pub(super) fn report(&self, request: &Finished<'_>) {
        for observer in self.observers() {
            observer.finished(request);
        }
    }

    /// A request reads this before it is routed, and again once it is counted in its pool. If it
    /// is unchanged, a later change sees that count. Otherwise the request is routed again.
    pub(super) fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    /// Swaps in `table`. No request takes a held place while `also` runs, so keep that short.
    pub(crate) fn change_routing(&self, table: Table, also: impl FnOnce(&Table)) {
        let table = Arc::new(table);
        self.generation.fetch_add(1, SeqCst);
        also(&table);
        self.table.store(table);
        self.generation.fetch_add(1, SeqCst);
        spare::clear(&self.reactor);
    }
}
