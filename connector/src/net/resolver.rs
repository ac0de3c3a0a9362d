//! Resolves names off the selectors, each on its own thread, so that a slow one delays no other.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{io, thread};

use parking_lot::Mutex;

/// A lookup cannot be cancelled, so this bounds the threads that a dead name server can hold.
const MAX_LOOKUPS: usize = 256;

pub(crate) type Lookup = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;
type HostAndPort = (String, u16);
/// The error is text, because each waiter gets a copy.
type Addresses = Result<Vec<SocketAddr>, String>;

pub(crate) fn system_lookup() -> Lookup {
    Arc::new(|host, port| Ok((host, port).to_socket_addrs()?.collect()))
}

pub(crate) struct Resolver {
    lookup: Lookup,
    /// Who waits for each lookup that is running.
    running: Arc<Mutex<HashMap<HostAndPort, Vec<oneshot::Sender<Addresses>>>>>,
}

impl Resolver {
    pub(crate) fn new(lookup: Lookup) -> Self {
        Self { lookup, running: Arc::default() }
    }

    /// `host` is a name, or an address without brackets.
    pub(crate) async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = host.parse::<IpAddr>() {
            return Ok(vec![(address, port).into()]);
        }
        let addresses = self.join_lookup((host.to_owned(), port))?;
        addresses.await.map_err(io::Error::other)?.map_err(io::Error::other)
    }

    fn join_lookup(&self, name: HostAndPort) -> io::Result<oneshot::Receiver<Addresses>> {
        let mut running = self.running.lock();
        if !running.contains_key(&name) {
            if running.len() >= MAX_LOOKUPS {
                return Err(io::Error::other("too many names are being resolved"));
            }
            self.start_lookup(name.clone())?;
        }
        let (sender, receiver) = oneshot::channel();
        let waiters = running.entry(name).or_default();
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(sender);
        Ok(receiver)
    }

    fn start_lookup(&self, name: HostAndPort) -> io::Result<()> {
        let (lookup, running) = (Arc::clone(&self.lookup), Arc::clone(&self.running));
        let resolve = move || {
            let addresses = match catch_unwind(AssertUnwindSafe(|| lookup(&name.0, name.1))) {
                Ok(found) => found.map_err(|cause| cause.to_string()),
                Err(_) => Err("the resolver panicked".to_owned()),
            };
            let waiters = running.lock().remove(&name).unwrap_or_default();
            for waiter in waiters {
                let _gave_up = waiter.send(addresses.clone());
            }
        };
        thread::Builder::new().name("resolver".into()).spawn(resolve).map(drop)
    }
}
