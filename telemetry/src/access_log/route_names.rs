//! The names of learned routes, kept by each selector so that a line need not ask the learner.

use std::cell::RefCell;
use std::sync::Arc;

use cofferdam_engine::request::RequestState;
use cofferdam_router::RouteId;
use foldhash::HashMap;

/// When it has this many, the cache starts afresh.
const MOST: usize = 4096;

/// The address of the pool, whose `fence-by` is a part of the name, and the route.
type Key = (usize, u64);

thread_local!(static NAMES: RefCell<HashMap<Key, Option<Arc<str>>>> = RefCell::default());

/// Returns the request's route, if its pool had learned it.
pub(super) fn route_of(RequestState { route, .. }: &RequestState) -> Option<Arc<str>> {
    if !RouteId::from(route.key).is_learned() {
        return None;
    }
    NAMES.with_borrow_mut(|names| {
        if names.len() >= MOST {
            names.clear();
        }
        let entry = names.entry((Arc::as_ptr(&route.bulkhead).addr(), route.key));
        entry.or_insert_with(|| route.bulkhead.route_name(route.key).map(Into::into)).clone()
    })
}
