//! An upstream whose every connection the test works by hand.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use rustix::fd::OwnedFd;
use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};

use crate::support::{Client, PATIENCE, eventually};

pub(crate) const FINE: &str = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine";

pub(crate) const CLOSING: &str =
    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nfine";
/// The head and the first chunk of a response.
pub(crate) const BEGUN: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n";

pub(crate) const EVENTS: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";

pub(crate) struct Upstream(TcpListener);

impl Upstream {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    pub(crate) fn proxy(&self) -> String {
        format!("<proxy>{}</proxy>", self.url())
    }

    pub(crate) fn try_accept(&self) -> Option<Client> {
        let (stream, _) = self.0.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Some(Client(BufReader::new(stream)))
    }

    /// Returns the next connection, and the head of its first request.
    #[track_caller]
    pub(crate) fn accept(&self) -> (Client, String) {
        let mut accepted = None;
        eventually("the upstream is called", || {
            accepted = self.try_accept();
            accepted.is_some()
        });
        let mut connection = accepted.unwrap();
        let head = next_head(&mut connection);
        (connection, head)
    }
}

/// An upstream that serves each connection on a thread, with what a function makes of each head.
pub(crate) struct Responding {
    pub(crate) url: String,
    stopped: Arc<AtomicBool>,
}

impl Responding {
    /// `respond` returns `None` to leave a request unanswered.
    pub(crate) fn new(respond: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (respond, stopped) = (Arc::new(respond), Arc::<AtomicBool>::default());
        let has_stopped = Arc::clone(&stopped);
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !has_stopped.load(SeqCst)) {
                let (respond, mut stream) = (Arc::clone(&respond), BufReader::new(stream.unwrap()));
                thread::spawn(move || {
                    let mut head = String::new();
                    while stream.read_line(&mut head).is_ok_and(|count| count > 0) {
                        if head.ends_with("\r\n\r\n") {
                            let response = respond(&std::mem::take(&mut head)).unwrap_or_default();
                            _ = stream.get_mut().write_all(response.as_bytes());
                        }
                    }
                });
            }
        });
        Self { url, stopped }
    }

    /// Answers every request with `body`.
    pub(crate) fn saying(body: &'static str) -> Self {
        Self::new(move |_| Some(response(200, body)))
    }
}

impl Drop for Responding {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        _ = TcpStream::connect(&self.url["http://".len()..]);
    }
}

pub(crate) fn response(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub(crate) fn next_head(connection: &mut Client) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(connection.0.read_line(&mut head).unwrap(), 0, "closed after {head:?}");
    }
    head
}

/// The URL of a port that refuses connections for as long as the socket is held.
pub(crate) fn refusing() -> (OwnedFd, String) {
    let socket = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = SocketAddr::try_from(getsockname(&socket).unwrap()).unwrap();
    (socket, format!("http://{address}"))
}
