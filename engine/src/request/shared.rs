//! What requests need of the server.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use arc_swap::{ArcSwap, ArcSwapOption};
use cofferdam_connector::Body;
use cofferdam_connector::reactor::Handle;
use crossbeam_utils::CachePadded;
use http::request::Parts;
use parking_lot::Mutex;

use super::{CutOff, Finished, Observer, Successor, Table, WellKnown, changes, spare};
use crate::bulkhead::ServerShares;
use crate::files::OwnFiles;
use crate::operator_rules::OperatorRules;

/// Rewrites a response if it is one of `Answer::error`. It is given the request's head, if any.
pub(crate) type ErrorHook = Arc<dyn Fn(Option<&Parts>, &mut http::Response<Body>) + Send + Sync>;

/// It refers to no listener, so that listeners can refer to it.
pub struct Shared {
    pub(super) table: ArcSwap<Table>,
    /// Goes up when a change of the routing begins and when it ends, so it is odd in between.
    generation: AtomicU64,
    pub(crate) well_known: ArcSwapOption<WellKnown>,
    pub(crate) own_files: ArcSwap<OwnFiles>,
    /// Set from the moment that a new process is ready to take over.
    pub successor: ArcSwapOption<Box<dyn Successor>>,
    pub reactor: Handle,
    pub shares: ServerShares,
    pub operator_rules: Arc<OperatorRules>,
    observer: Option<Arc<dyn Observer>>,
    /// Whether reports show the values in a URL's query.
    pub shows_query_values: bool,
    pub error_hook: Option<ErrorHook>,
    pub traces_requests: bool,
    pub in_flight: CachePadded<AtomicUsize>,
    pub draining: AtomicBool,
    /// `Some` while a shutdown closes connections by force.
    pub cut_off: Mutex<Option<Vec<CutOff>>>,
    pub proxy_state: crate::bulkhead::TypedSlot,
}

impl Shared {
    pub fn new(reactor: Handle, observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            table: ArcSwap::from_pointee(Table::empty()),
            generation: AtomicU64::new(0),
            well_known: ArcSwapOption::empty(),
            own_files: ArcSwap::default(),
            successor: ArcSwapOption::empty(),
            reactor,
            shares: ServerShares::new(),
            operator_rules: Arc::default(),
            observer,
            shows_query_values: false,
            error_hook: None,
            traces_requests: false,
            in_flight: CachePadded::default(),
            draining: AtomicBool::new(false),
            cut_off: Mutex::new(None),
            proxy_state: Default::default(),
        }
    }

    /// Whether every pool should learn its routes, for the metrics or the access log.
    pub(crate) fn is_observed(&self) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.needs_routes())
    }

    pub(super) fn observer(&self) -> Option<&dyn Observer> {
        self.observer.as_deref().filter(|observer| observer.is_active())
    }

    pub(super) fn report(&self, request: &Finished<'_>) {
        if let Some(observer) = self.observer() {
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
        changes::announce();
        spare::clear(&self.reactor);
    }
}
