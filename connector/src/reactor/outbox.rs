//! Short writes that a selector makes together, after its tasks have run.
//!
//! A system call between each two requests pushes our code out of the processor's caches, and wakes
//! the peer each time. To a writer, the outbox is only a little more of the kernel's send buffer.

use std::cell::{Cell, RefCell};
use std::io::{self, IoSlice, Write};
use std::rc::Rc;

use bytes::{Buf, Bytes};
use mio::net::TcpStream;

use super::Registered;

const LONGEST_WRITE: usize = 8 * 1024;
/// More would keep the first peer waiting for little gain.
const MOST_WRITES: usize = 32;

thread_local! {
    static OUTBOX: RefCell<Outbox> =
        const { RefCell::new(Outbox { bytes: Vec::new(), writes: Vec::new() }) };
}

struct Outbox {
    bytes: Vec<u8>,
    /// Each write's socket, and the length of its part of `bytes`.
    writes: Vec<(Rc<Sender>, usize)>,
}

/// Makes the writes that are waiting.
pub(super) fn send_all() {
    OUTBOX.with_borrow_mut(|Outbox { bytes, writes }| {
        let mut rest = &bytes[..];
        for (sender, length) in writes.drain(..) {
            sender.is_queued.set(false);
            // An error comes again at the socket's next write.
            let _ = sender.send(&rest[..length]);
            rest = &rest[length..];
        }
        bytes.clear();
    });
}

/// A socket, with what it was given to write and the kernel does not have yet.
pub(super) struct Sender {
    pub(super) socket: Registered<TcpStream>,
    is_queued: Cell<bool>,
    /// What the kernel had no room for.
    unsent: RefCell<Bytes>,
}

impl Sender {
    pub(super) fn new(socket: Registered<TcpStream>) -> Rc<Self> {
        Rc::new(Self { socket, is_queued: Cell::new(false), unsent: RefCell::default() })
    }

    /// Takes all of a short write, and returns its length. Call [`flush`](Self::flush) first.
    pub(super) fn queue(self: &Rc<Self>, slices: &[IoSlice<'_>]) -> Option<usize> {
        let length = slices.iter().map(|slice| slice.len()).sum();
        if length > LONGEST_WRITE || self.socket.readiness.has_hung_up() {
            return None;
        }
        self.is_queued.set(true);
        let is_full = OUTBOX.with_borrow_mut(|Outbox { bytes, writes }| {
            slices.iter().for_each(|slice| bytes.extend_from_slice(slice));
            writes.push((Rc::clone(self), length));
            writes.len() == MOST_WRITES
        });
        if is_full {
            send_all();
        }
        Some(length)
    }

    /// Gives the kernel all that was queued. It fails with `WouldBlock` while there is no room.
    pub(super) fn flush(self: &Rc<Self>) -> io::Result<()> {
        if self.is_queued.get() {
            send_all();
        }
        if self.is_blocked() { self.send(&self.unsent.take()) } else { Ok(()) }
    }

    pub(super) fn is_blocked(&self) -> bool {
        !self.unsent.borrow().is_empty()
    }

    pub(super) fn is_flushed(&self) -> bool {
        !self.is_queued.get() && !self.is_blocked()
    }

    fn send(self: &Rc<Self>, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.socket.source).write(bytes) {
                Ok(count) => bytes.advance(count),
                Err(error) => {
                    self.unsent.replace(Bytes::copy_from_slice(bytes));
                    // The socket's task may never write again, so the selector must see to it.
                    let sender = Rc::downgrade(self);
                    let resume = move || drop(sender.upgrade().map(|sender| sender.flush()));
                    self.socket.readiness.on_writable.set(Some(Box::new(resume)));
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};
    use std::sync::mpsc;
    use std::time::Duration;

    use futures_lite::{AsyncWriteExt, future};

    use crate::reactor::{Reactor, Socket, SocketOptions, sleep};

    /// Runs `write` with a batching socket, and returns the peer.
    fn connect<F: Future<Output = ()> + 'static>(
        reactor: &Reactor,
        write: impl FnOnce(Socket) -> F + Send + 'static,
    ) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        reactor.handle().spawn(move || async move {
            let options = SocketOptions { send_buffer: Some(4096), ..SocketOptions::default() };
            let socket = Socket::connect(address, &options).await.unwrap();
            socket.batch_writes(true);
            write(socket).await;
        });
        let peer = listener.accept().unwrap().0;
        peer.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        peer
    }

    /// Writes until the kernel has refused a part of a write that seemed to succeed.
    async fn fill(socket: &mut Socket) -> Vec<u8> {
        let mut written = Vec::new();
        while future::poll_once(socket.flush()).await.is_some() {
            let part = [(written.len() % 251) as u8; 7001];
            socket.write_all(&part).await.unwrap();
            written.extend(part);
            sleep(Duration::from_millis(1)).await;
        }
        written
    }

    #[test]
    fn what_the_kernel_refused_is_sent_later_whether_the_task_idles_writes_or_closes() {
        let reactor = Reactor::builder().io_threads(1).start().unwrap();
        for next in ["idles", "writes", "closes"] {
            let (report, filled) = mpsc::channel();
            let mut peer = connect(&reactor, move |mut socket| async move {
                let more: &[u8] = if next == "writes" { &[255; 20_000] } else { &[] };
                report.send([&fill(&mut socket).await, more].concat()).unwrap();
                match next {
                    "idles" => future::pending().await,
                    "writes" => socket.write_all(more).await.unwrap(),
                    _ => socket.close().await.unwrap(),
                }
            });
            let written = filled.recv().unwrap();
            let mut read = vec![0; written.len()];
            peer.read_exact(&mut read).expect(next);
            assert!(read == written, "the task {next}");
        }
    }

    #[test]
    fn a_queued_write_goes_out_before_a_long_one_and_before_a_drop() {
        let reactor = Reactor::builder().io_threads(1).start().unwrap();
        let parts = [vec![1; 10], vec![2; 9000], vec![3; 10]];
        let expected = parts.concat();
        let mut peer = connect(&reactor, |mut socket| async move {
            for part in parts {
                socket.write_all(&part).await.unwrap();
            }
        });
        let mut read = Vec::new();
        peer.read_to_end(&mut read).unwrap();
        assert!(read == expected);
    }
}
