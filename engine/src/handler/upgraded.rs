//! An upgraded connection, as a blocking handler uses it.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use cofferdam_connector::blocking::{self, WaitingOn};
use cofferdam_connector::{BUFFERED_BODY, Body as WireBody, BodyError, BodySender};
use cofferdam_pool::task;
use parking_lot::Mutex;

use super::tunnel::Pipes;
use crate::request::RequestState;

/// A connection that has left HTTP, from [`reply::upgrade`](crate::reply::upgrade).
///
/// As with a `TcpStream`, one thread can read through a shared reference while another writes, and
/// dropping it closes it. An interrupt fails a read or a write.
#[derive(Debug)]
pub struct Upgraded {
    /// What has arrived and is unread, and the rest.
    incoming: Mutex<(Bytes, WireBody)>,
    outgoing: Mutex<BodySender>,
    read_timeout: Mutex<Option<Duration>>,
    request: std::sync::Weak<RequestState>,
}

impl Upgraded {
    pub(super) fn new(pipes: Pipes, request: &Arc<RequestState>) -> Self {
        Self {
            incoming: Mutex::new((Bytes::new(), pipes.incoming)),
            outgoing: Mutex::new(pipes.outgoing),
            read_timeout: Mutex::default(),
            request: Arc::downgrade(request),
        }
    }

    /// Makes a read that waits this long fail with [`WouldBlock`](io::ErrorKind::WouldBlock), as a
    /// socket's does. Default: no limit.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) {
        *self.read_timeout.lock() = timeout;
    }

    /// A connection that is in use is not hung, for the watchdog and for the fence.
    fn note_progress(&self) {
        task::progress();
        if let Some(request) = self.request.upgrade() {
            request.note_progress();
        }
    }
}

fn check_interrupt() -> Result<(), BodyError> {
    if task::is_interrupted() { Err(BodyError::Interrupted) } else { Ok(()) }
}

impl Read for &Upgraded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check_interrupt()?;
        let (unread, rest) = &mut *self.incoming.lock();
        if unread.is_empty() && !buffer.is_empty() {
            let deadline = self.read_timeout.lock().and_then(|it| Instant::now().checked_add(it));
            let chunk = blocking::wait_until(WaitingOn::Client, deadline, rest.chunk());
            let chunk = chunk.map_err(BodyError::from)?.ok_or(io::ErrorKind::WouldBlock)?;
            *unread = chunk?.unwrap_or_default();
            self.note_progress();
        }
        let count = buffer.len().min(unread.len());
        unread.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

impl Write for &Upgraded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_interrupt()?;
        let bytes = &bytes[..bytes.len().min(BUFFERED_BODY)];
        self.outgoing.lock().send_blocking(Bytes::copy_from_slice(bytes))?;
        self.note_progress();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Upgraded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Write for Upgraded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Serve = Box<dyn FnOnce(Upgraded) + Send>;

/// The function that takes the connection, as an extension of its 101. Extensions must be `Clone`.
#[derive(Clone)]
pub(super) struct Takeover(Arc<Mutex<Option<Serve>>>);

impl Takeover {
    pub(super) fn new(serve: impl FnOnce(Upgraded) + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Some(Box::new(serve)))))
    }

    pub(super) fn take(self) -> Option<Serve> {
        self.0.lock().take()
    }
}
