//! Resolves names off the selectors, and remembers the answers for a moment.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use cofferdam_pool::{Growth, Pool};
use parking_lot::Mutex;

/// The system's resolver does not tell a record's time to live.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
/// A lookup cannot be cancelled, so this bounds the threads that a dead name server can hold. A name
/// takes one of them, however many wait for it.
const MAX_THREADS: usize = 32;

static THREADS: LazyLock<Pool> = LazyLock::new(|| {
    let builder = Pool::builder("resolver").workers(0..=MAX_THREADS).growth(Growth::ThreadsFirst);
    builder.build().expect("it starts no thread yet")
});

type Lookup = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;
type HostAndPort = (String, u16);
/// The error is text, because each waiter gets a copy.
type Addresses = Result<Vec<SocketAddr>, String>;

/// Clones share what is remembered.
#[derive(Clone)]
pub(crate) struct Resolver {
    lookup: Lookup,
    names: Arc<Mutex<Names>>,
}

#[derive(Default)]
struct Names {
    /// Each answer, with when it came.
    known: HashMap<HostAndPort, (Vec<SocketAddr>, Instant)>,
    /// Who waits for each lookup that is running.
    running: HashMap<HostAndPort, Vec<oneshot::Sender<Addresses>>>,
}

/// Asks the system.
impl Default for Resolver {
    fn default() -> Self {
        Self::new(Arc::new(|host, port| Ok((host, port).to_socket_addrs()?.collect())))
    }
}

impl Resolver {
    pub(crate) fn new(lookup: Lookup) -> Self {
        Self { lookup, names: Arc::default() }
    }

    /// `host` is a name, or an address without brackets.
    pub(crate) async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = host.parse::<IpAddr>() {
            return Ok(vec![(address, port).into()]);
        }
        let (name, (sender, addresses)) = ((host.to_owned(), port), oneshot::channel());
        {
            let mut names = self.names.lock();
            if let Some((addresses, since)) = names.known.get(&name)
                && since.elapsed() < REMEMBERED_FOR
            {
                return Ok(addresses.clone());
            }
            if !names.running.contains_key(&name) {
                self.start_lookup(name.clone())?;
            }
            let waiters = names.running.entry(name).or_default();
            waiters.retain(|waiter| !waiter.is_closed());
            waiters.push(sender);
        }
        addresses.await.map_err(io::Error::other)?.map_err(io::Error::other)
    }

    /// For a name whose addresses do not answer. Its server may have moved.
    pub(crate) fn forget(&self, host: &str, port: u16) {
        self.names.lock().known.remove(&(host.to_owned(), port));
    }

    fn start_lookup(&self, name: HostAndPort) -> io::Result<()> {
        let (lookup, names) = (Arc::clone(&self.lookup), Arc::clone(&self.names));
        let resolve = move || {
            let addresses = match catch_unwind(AssertUnwindSafe(|| lookup(&name.0, name.1))) {
                Ok(found) => found.map_err(|cause| cause.to_string()),
                Err(_) => Err("the resolver panicked".to_owned()),
            };
            let waiters = names.lock().finish(name, &addresses);
            for waiter in waiters {
                let _gave_up = waiter.send(addresses.clone());
            }
        };
        THREADS.execute(resolve).map_err(|refusal| io::Error::other(refusal.to_string()))
    }
}

impl Names {
    /// Returns those who wait for the answer.
    fn finish(&mut self, name: HostAndPort, answer: &Addresses) -> Vec<oneshot::Sender<Addresses>> {
        let waiters = self.running.remove(&name).unwrap_or_default();
        if let Ok(addresses) = answer {
            if self.known.len() == self.known.capacity() {
                self.known.retain(|_, (_, since)| since.elapsed() < REMEMBERED_FOR);
            }
            self.known.insert(name, (addresses.clone(), Instant::now()));
        }
        waiters
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

    use futures_lite::future::block_on;

    use super::*;

    #[test]
    fn an_answer_is_remembered_until_it_is_old_or_forgotten() {
        let lookups = AtomicU16::new(1);
        let resolver = Resolver::new(Arc::new(move |_, _| {
            Ok(vec![([127, 0, 0, 1], lookups.fetch_add(1, SeqCst)).into()])
        }));
        let lookup_number = |host| block_on(resolver.resolve(host, 80)).unwrap()[0].port();
        assert_eq!(["a", "a", "b", "a"].map(lookup_number), [1, 1, 2, 1]);
        resolver.forget("a", 80);
        assert_eq!(["a", "b"].map(lookup_number), [3, 2]);
        resolver.names.lock().known.values_mut().for_each(|(_, since)| *since -= REMEMBERED_FOR);
        assert_eq!(["a", "b"].map(lookup_number), [4, 5]);
    }
}
