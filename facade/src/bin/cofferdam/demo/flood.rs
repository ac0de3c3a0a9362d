//! The dashboard's button: real requests, more than the `slow` pool can take.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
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
    is_running: AtomicBool,
}

impl Flood {
    pub(super) const LABEL: &str = "Flood /slow for 30 s";

    pub(super) fn begin(self: &Arc<Self>) {
        let Some(&target) = self.target.get() else { return };
        if !self.is_running.swap(true, Relaxed) {
            let flood = Arc::clone(self);
            thread::spawn(move || {
                if let Err(error) = pour(target) {
                    tracing::error!(%error, "cannot flood the demo");
                }
                flood.is_running.store(false, Relaxed);
            });
        }
    }
}

/// Each round asks the slow pool for one thing and its neighbour for two.
fn pour(target: SocketAddr) -> io::Result<()> {
    let client = Client::builder().no_retry().whole_bodies(true);
    let client = client.response_timeout(Duration::from_secs(30)).build()?;
    let round = |_| {
        thread::sleep(PAUSE);
        ["slow?ms=2000", "sleep?ms=20", "hello"]
            .map(|it| client.get(format!("http://{target}/demo/{it}")))
    };
    let calls: Vec<_> = (0..ROUNDS).flat_map(round).collect();
    calls.into_iter().for_each(|call| drop(call.wait()));
    Ok(())
}
