//! Resolves names off the selectors, each on its own thread, so that a slow one delays no other.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{io, thread};

use parking_lot::Mutex;

use super::route::Route;
use super::{Error, ErrorKind};

/// A lookup cannot be cancelled, so this bounds the threads that a dead name server can hold.
const MAX_LOOKUPS: usize = 256;

pub(super) type Lookup = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;
type Addresses = Result<Vec<SocketAddr>, Error>;

pub(super) struct Resolver {
    lookup: Lookup,
    /// Who waits for each lookup that is running.
    running: Arc<Mutex<HashMap<Route, Vec<oneshot::Sender<Addresses>>>>>,
}

fn unresolved(route: &Route, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Resolve).because(format!("{}: {cause}", route.host()))
}

impl Resolver {
    pub(super) fn new(lookup: Lookup) -> Self {
        Self { lookup, running: Arc::default() }
    }

    pub(super) async fn resolve(&self, route: &Route) -> Addresses {
        if let Ok(address) = route.host().parse::<IpAddr>() {
            return Ok(vec![(address, route.port).into()]);
        }
        let answer = self.join_lookup(route).map_err(|cause| unresolved(route, cause))?;
        answer.await.map_err(|cause| unresolved(route, cause))?
    }

    fn join_lookup(&self, route: &Route) -> io::Result<oneshot::Receiver<Addresses>> {
        let mut running = self.running.lock();
        if !running.contains_key(route) {
            if running.len() >= MAX_LOOKUPS {
                return Err(io::Error::other("too many names are being resolved"));
            }
            self.start_lookup(route.clone())?;
        }
        let (sender, receiver) = oneshot::channel();
        let waiters = running.entry(route.clone()).or_default();
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(sender);
        Ok(receiver)
    }

    fn start_lookup(&self, route: Route) -> io::Result<()> {
        let (lookup, running) = (Arc::clone(&self.lookup), Arc::clone(&self.running));
        let resolve = move || {
            let addresses = catch_unwind(AssertUnwindSafe(|| lookup(route.host(), route.port)))
                .unwrap_or_else(|_| Err(io::Error::other("the resolver panicked")))
                .map_err(|cause| unresolved(&route, cause));
            let waiters = running.lock().remove(&route).unwrap_or_default();
            waiters.into_iter().for_each(|waiter| drop(waiter.send(addresses.clone())));
        };
        thread::Builder::new().name("resolver".into()).spawn(resolve).map(drop)
    }
}
