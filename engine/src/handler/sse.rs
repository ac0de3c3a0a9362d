//! Server-sent events. An open stream holds no worker and no place in its pool.
//!
//! ```
//! use cofferdam::{App, Routes, Server, sse};
//!
//! let routes = Routes::new().get("/news", |request| {
//!     let (events, response) = sse::channel(&request);
//!     std::thread::spawn(move || events.send(&sse::Event::new("tea is ready").name("kitchen")));
//!     Ok(response)
//! });
//!
//! let server = Server::builder().app(App::new("app", "/").handler("/", routes)).test()?;
//! assert_eq!(server.get("/news")?.body(), "event: kitchen\ndata: tea is ready\n\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use cofferdam_connector::reactor::timeout;
use cofferdam_connector::{Body as WireBody, BodyError, BodySender};
use futures_lite::FutureExt;
use http::header::{CACHE_CONTROL, HeaderValue};
use parking_lot::Mutex;

use super::{Request, RequestExt, Response, reply};
use crate::request::{RequestState, changes};

const LARGEST_BACKLOG: usize = 1 << 20;
/// Proxies close a stream that is silent for long.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// Returns the sender of an event stream, and the response that carries it.
///
/// The stream ends when every clone of the sender is dropped, or when the server
/// [drains](crate::RequestInfo::is_draining). A comment every 15 s keeps it open meanwhile.
pub fn channel(request: &Request) -> (Sender, Response) {
    let state = Arc::clone(&request.info().0);
    let (mut sender, body) = WireBody::pipe(None);
    sender.charge_to(&state.memory());
    let (alive, dropped) = oneshot::channel();
    let stream = Arc::new(Stream { sender: Mutex::new(Some(sender)), _alive: alive });
    let weak = Arc::downgrade(&stream);
    request.info().0.shared().reactor.spawn(move || keep_alive(weak, dropped, state));
    let mut response = reply::typed("text/event-stream", body.into());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    (Sender(stream), response)
}

async fn keep_alive(
    stream: Weak<Stream>,
    dropped: oneshot::Receiver<()>,
    state: Arc<RequestState>,
) {
    let unwanted = changes::until(|| state.is_draining()).or(state.abandoned());
    let mut over = pin!(unwanted.or(async { _ = dropped.await }));
    while timeout(KEEP_ALIVE_INTERVAL, &mut over).await.is_none()
        && stream.upgrade().is_some_and(|it| it.send(Bytes::from_static(b":\n\n")).is_ok())
    {}
    if let Some(stream) = stream.upgrade() {
        stream.finish();
    }
}

/// Sends events to one client, from any thread.
#[derive(Clone, Debug)]
pub struct Sender(Arc<Stream>);

impl Sender {
    /// Sends `event`, and never waits. So one slow client does not hold up a loop over many.
    ///
    /// # Errors
    /// If the stream has ended or its client has gone. A client that is 1 MiB behind, or that the
    /// pool's memory budget cannot cover, is cut off after the events that were accepted.
    pub fn send(&self, event: &Event) -> io::Result<()> {
        Ok(self.0.send(event.to_string().into())?)
    }
}

#[derive(Debug)]
struct Stream {
    /// Empty once the stream has ended.
    sender: Mutex<Option<BodySender>>,
    /// Dropping it ends the task that keeps the stream alive.
    _alive: oneshot::Sender<()>,
}

impl Stream {
    fn send(&self, bytes: Bytes) -> Result<(), BodyError> {
        let mut sender = self.sender.lock();
        let sent = sender.as_mut().ok_or(BodyError::Closed)?.try_send(bytes, LARGEST_BACKLOG);
        sent.inspect_err(|_| *sender = None)
    }

    fn finish(&self) {
        if let Some(sender) = self.sender.lock().take() {
            sender.finish();
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.finish();
    }
}

/// One event. It displays as it is sent, so it can also be written to a
/// [`BodyWriter`](crate::BodyWriter), which waits for a slow client.
#[derive(Clone, Debug)]
#[must_use]
pub struct Event {
    data: String,
    name: Option<String>,
    id: Option<String>,
    retry: Option<Duration>,
}

impl Event {
    /// Makes an event of `data`, which may have many lines.
    pub fn new(data: impl Into<String>) -> Self {
        Self { data: data.into(), name: None, id: None, retry: None }
    }

    /// Makes an event whose data is `value` as JSON.
    #[cfg(feature = "json")]
    pub fn json(value: &impl serde::Serialize) -> super::Result<Self> {
        Ok(Self::new(serde_json::to_string(value)?))
    }

    /// Sets the name that a browser listens for. Line breaks become spaces.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets what a browser sends as `Last-Event-ID` when it reconnects. Line breaks become spaces.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Sets how long a browser waits before it reconnects.
    pub fn retry(self, wait: Duration) -> Self {
        Self { retry: Some(wait), ..self }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (field, value) in [("event", &self.name), ("id", &self.id)] {
            if let Some(value) = value {
                writeln!(f, "{field}: {}", value.replace(['\r', '\n'], " "))?;
            }
        }
        if let Some(retry) = self.retry {
            writeln!(f, "retry: {}", retry.as_millis())?;
        }
        // A lone carriage return ends a line too.
        for line in self.data.split("\r\n").flat_map(|part| part.split(['\r', '\n'])) {
            writeln!(f, "data: {line}")?;
        }
        writeln!(f)
    }
}
