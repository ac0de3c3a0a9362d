//! The application behind the proxy. It has a thread for each connection, and counts the requests
//! that it has from each pool.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::engine::{HELLO, LARGE};
use super::sickness::SickPool;

/// A thread that reads or writes notices a closed socket, but on a busy machine not at once.
const TIME_TO_NOTICE: Duration = Duration::from_secs(3);

pub(super) struct Upstream {
    pub(super) address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// By the name of the sick pool.
    counts: HashMap<String, Count>,
    stopped: bool,
}

struct Count {
    max: u32,
    now: u32,
    peak: u32,
}

/// Counts one request until it is dropped.
struct Counted<'a> {
    shared: &'a Shared,
    pool: &'a str,
}

impl Upstream {
    pub(super) fn start(pools: &[SickPool]) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let count = |pool: &SickPool| (pool.name.clone(), Count { max: pool.max, now: 0, peak: 0 });
        let state = State { counts: pools.iter().map(count).collect(), stopped: false };
        let shared = Arc::new(Shared { state: state.into(), changed: Condvar::new() });
        let upstream = Self { address: listener.local_addr()?, shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.state.lock().unwrap().stopped {
                    return;
                }
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&stream));
            }
        });
        Ok(upstream)
    }

    pub(super) fn ensure_bounded(&self, pool: &SickPool) -> Result<()> {
        let Count { max, peak, .. } = self.shared.state.lock().unwrap().counts[&pool.name];
        ensure!(
            peak <= max,
            "it had {peak} requests from {} ({pool}), whose max is {max}",
            pool.name
        );
        Ok(())
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.shared.state.lock().unwrap().stopped = true;
        self.shared.changed.notify_all();
        // This wakes the thread that accepts.
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    /// Answers requests until the connection fails or closes.
    fn serve(&self, mut stream: &TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let mut input = BufReader::new(stream);
        loop {
            let (path, length) = read_head(&mut input)?;
            let pool = path.split('/').nth(2).unwrap_or_default();
            let action = path.rsplit('/').next().unwrap_or_default();
            let counted = self.count(pool, matches!(action, "echo" | "large"));
            let answer = match action {
                "hang" => return self.hang(),
                "hang-after-head" => {
                    _ = stream.write_all(
                        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
                    );
                    return self.hang();
                }
                "echo" => read_body(&mut input, length)?,
                "large" => vec![0; LARGE],
                "sleep" => {
                    thread::sleep(Duration::from_millis(100));
                    read_body(&mut input, length)?
                }
                _ => HELLO.into(),
            };
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", answer.len());
            let message = [head.into_bytes(), answer].concat();
            // The proxy may send its next request as soon as it has the last byte.
            let (most, last) = message.split_at(message.len() - 1);
            stream.write_all(most)?;
            drop(counted);
            stream.write_all(last)?;
        }
    }

    /// `transfers` is for requests that may end because the proxy has closed their connection.
    fn count<'a>(&'a self, pool: &'a str, transfers: bool) -> Counted<'a> {
        let wait = if transfers { TIME_TO_NOTICE } else { Duration::ZERO };
        let is_full = |state: &mut State| state.counts.get(pool).is_some_and(|it| it.now >= it.max);
        let state = self.state.lock().unwrap();
        let (mut state, _) = self.changed.wait_timeout_while(state, wait, is_full).unwrap();
        if let Some(count) = state.counts.get_mut(pool) {
            count.now += 1;
            count.peak = count.peak.max(count.now);
        }
        Counted { shared: self, pool }
    }

    /// Like a handler that waits for a database, it does not notice that its socket has closed.
    fn hang(&self) -> Result<()> {
        drop(self.changed.wait_while(self.state.lock().unwrap(), |state| !state.stopped));
        Ok(())
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        if let Some(count) = self.shared.state.lock().unwrap().counts.get_mut(self.pool) {
            count.now -= 1;
            self.shared.changed.notify_all();
        }
    }
}

/// The path, and the length of the body.
fn read_head(input: &mut impl BufRead) -> Result<(String, u64)> {
    let mut lines = input.lines();
    let first = lines.next().context("the connection has closed")??;
    let path = first.split([' ', '?']).nth(1).context("the request has no path")?;
    let mut length = 0;
    loop {
        let line = lines.next().context("the head broke off")??.to_lowercase();
        if line.is_empty() {
            return Ok((path.to_owned(), length));
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse()?;
        }
    }
}

fn read_body(input: &mut impl Read, length: u64) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    ensure!(input.take(length).read_to_end(&mut body)? as u64 == length, "the body broke off");
    Ok(body)
}
