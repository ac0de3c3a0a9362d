//! The Unix socket between the two processes. It carries messages and descriptors.

use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::{self, MaybeUninit};
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::cmsg_space;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::messages::Message;

/// A peer that reads nothing for this long has hung.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn split(stream: UnixStream) -> io::Result<(Reader, Writer)> {
    stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
    let stream = Arc::new(stream);
    let source = Source { stream: Arc::clone(&stream), descriptors: Vec::new() };
    let reader = Reader { source: BufReader::new(source), line: Vec::new() };
    Ok((reader, Writer { stream, turn: Arc::default() }))
}

#[derive(Clone)]
pub(super) struct Writer {
    stream: Arc<UnixStream>,
    /// Keeps the lines of two threads apart.
    turn: Arc<Mutex<()>>,
}

impl Writer {
    pub(super) fn send(&self, message: &Message) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let _turn = self.turn.lock();
        (&*self.stream).write_all(&line)
    }

    /// A descriptor must travel with a byte, so it goes with an empty line.
    pub(super) fn send_descriptor(&self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let (descriptors, mut space) =
            ([descriptor], [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&self.stream, &[IoSlice::new(b"\n")], &mut control, SendFlags::empty())?;
        Ok(())
    }

    /// Ends the reads and writes of both processes.
    pub(super) fn close(&self) {
        _ = self.stream.shutdown(Shutdown::Both);
    }
}

pub(super) struct Reader {
    source: BufReader<Source>,
    /// What has come of the next line.
    line: Vec<u8>,
}

impl Reader {
    /// Returns `None` if no message came in time. It is an error if the peer has closed.
    pub(super) fn receive(&mut self, timeout: Option<Duration>) -> io::Result<Option<Message>> {
        self.source.get_ref().stream.set_read_timeout(timeout)?;
        loop {
            match self.source.read_until(b'\n', &mut self.line) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
                Ok(_) if !self.line.ends_with(b"\n") => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(_) if self.line == b"\n" => self.line.clear(),
                Ok(_) => return Ok(Some(serde_json::from_slice(&mem::take(&mut self.line))?)),
            }
        }
    }

    /// Returns the descriptors that have come so far.
    pub(super) fn take_descriptors(&mut self) -> Vec<OwnedFd> {
        mem::take(&mut self.source.get_mut().descriptors)
    }
}

/// Reads bytes, and keeps the descriptors that come with them.
struct Source {
    stream: Arc<UnixStream>,
    descriptors: Vec<OwnedFd>,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(buffer)];
        let received = recvmsg(&self.stream, buffers, &mut control, RecvFlags::empty())?;
        for message in control.drain() {
            let RecvAncillaryMessage::ScmRights(descriptors) = message else { continue };
            for descriptor in descriptors {
                fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
                self.descriptors.push(descriptor);
            }
        }
        Ok(received.bytes)
    }
}
