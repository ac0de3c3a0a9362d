//! The dashboard's button: real requests, more than the `slow` pool can take.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use cofferdam::client::Client;

const PAUSE: Duration = Duration::from_millis(100);
const ROUNDS: usize = 300;

#[derive(Default)]
pub(super) struct Flood {
    /// The demo's own listener.
    pub(super) target: OnceLock<SocketAddr>,
    rounds_left: AtomicUsize,
}

impl Flood {
    pub(super) const LABEL: &str = "Flood /slow for 30 s";

    /// Starts a flood, or makes the one that is running last 30 s from now.
    pub(super) fn begin(self: &Arc<Self>) {
        let Some(&target) = self.target.get() else { return };
        if self.rounds_left.swap(ROUNDS, Relaxed) > 0 {
            return tracing::info!("the flood goes on for another 30 s");
        }
        let flood = Arc::clone(self);
        thread::spawn(move || {
            if let Err(error) = flood.run(target) {
                tracing::error!(%error, "cannot flood the demo");
                flood.rounds_left.store(0, Relaxed);
            }
        });
    }

    /// Each round asks the slow pool for one thing and its neighbour for two.
    fn run(&self, target: SocketAddr) -> io::Result<()> {
        let client = Client::builder().no_retry().whole_bodies(true);
        let client = client.response_timeout(Duration::from_secs(30)).build()?;
        let mut calls = Vec::new();
        while self.rounds_left.fetch_sub(1, Relaxed) > 1 {
            let paths = ["slow?ms=2000", "sleep?ms=20", "hello"];
            calls.extend(paths.map(|path| client.get(format!("http://{target}/demo/{path}"))));
            thread::sleep(PAUSE);
        }
        for call in calls {
            _ = call.wait();
        }
        Ok(())
    }
}
