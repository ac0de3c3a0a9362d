//! A TCP stream on a selector.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, IoSlice, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, net};

use futures_lite::{AsyncRead, AsyncWrite};
use mio::net::TcpStream;
use socket2::{Domain, SockRef, Type};

use super::outbox::Sender;
use super::{Readiness, Registered};

#[cfg(not(target_vendor = "apple"))]
const NO_SIGNAL: libc::c_int = libc::MSG_NOSIGNAL;
/// There, each socket has `SO_NOSIGPIPE` set.
#[cfg(target_vendor = "apple")]
const NO_SIGNAL: libc::c_int = 0;

/// Options that listeners and the client set on their sockets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SocketOptions {
    /// `TCP_NODELAY`. Default: on.
    pub no_delay: bool,
    /// `SO_KEEPALIVE`. Default: off.
    pub keep_alive: bool,
    /// `SO_LINGER`. Any time but zero can block a selector when the socket closes. Default: none.
    pub linger: Option<Duration>,
    /// `SO_REUSEADDR`. Default: on for listeners, off for outgoing connections.
    pub reuse_address: Option<bool>,
    /// `SO_SNDBUF`. Default: the system's.
    pub send_buffer: Option<usize>,
    /// `SO_RCVBUF`. Default: the system's.
    pub receive_buffer: Option<usize>,
    /// Connections that may wait to be accepted. Default: 4096.
    pub backlog: u32,
}

impl Default for SocketOptions {
    fn default() -> Self {
        Self {
            no_delay: true,
            keep_alive: false,
            linger: None,
            reuse_address: None,
            send_buffer: None,
            receive_buffer: None,
            backlog: 4096,
        }
    }
}

impl SocketOptions {
    /// Accepted sockets inherit these options from their listener.
    pub(crate) fn listen(&self, address: SocketAddr) -> io::Result<net::TcpListener> {
        let socket = self.open(address, true)?;
        socket.bind(&address.into())?;
        socket.listen(self.backlog.try_into().unwrap_or(i32::MAX))?;
        Ok(socket.into())
    }

    /// Gives these options to a socket that another process has bound.
    pub(crate) fn adopt(&self, listener: net::TcpListener) -> io::Result<net::TcpListener> {
        let socket = socket2::Socket::from(listener);
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(self.no_delay)?;
        socket.set_keepalive(self.keep_alive)?;
        socket.set_linger(self.linger)?;
        self.apply(&socket, true)?;
        socket.listen(self.backlog.try_into().unwrap_or(i32::MAX))?;
        Ok(socket.into())
    }

    fn open(&self, address: SocketAddr, listener: bool) -> io::Result<socket2::Socket> {
        let new = |kind| socket2::Socket::new(Domain::for_address(address), kind, None);
        #[cfg(target_os = "linux")]
        let socket = new(Type::STREAM.nonblocking())?;
        #[cfg(not(target_os = "linux"))]
        let socket = new(Type::STREAM).and_then(|it| it.set_nonblocking(true).map(|()| it))?;
        self.apply(&socket, listener)?;
        Ok(socket)
    }

    /// Sets what differs from the system's defaults, since each option is a system call.
    fn apply(&self, socket: &socket2::Socket, listener: bool) -> io::Result<()> {
        if self.no_delay {
            socket.set_tcp_nodelay(true)?;
        }
        if self.keep_alive {
            socket.set_keepalive(true)?;
        }
        if self.reuse_address.unwrap_or(listener) {
            socket.set_reuse_address(true)?;
        }
        self.linger.map_or(Ok(()), |time| socket.set_linger(Some(time)))?;
        self.send_buffer.map_or(Ok(()), |size| socket.set_send_buffer_size(size))?;
        self.receive_buffer.map_or(Ok(()), |size| socket.set_recv_buffer_size(size))
    }
}

/// A TCP stream that belongs to the selector on which it was made.
pub struct Socket {
    sender: Rc<Sender>,
    batches_writes: Cell<bool>,
}

impl Socket {
    fn new(registered: Registered<TcpStream>) -> Self {
        Self { sender: Sender::new(registered), batches_writes: Cell::new(false) }
    }

    /// Connects to `address`. Wrap it in a [`timeout`](super::timeout).
    pub async fn connect(address: SocketAddr, options: &SocketOptions) -> io::Result<Self> {
        Self::connect_with(address, options, false).await
    }

    /// If the caller `writes_first`, the last packet of the handshake travels with its first bytes.
    /// It must then [`acknowledge`](Self::acknowledge) a part of an answer.
    pub(crate) async fn connect_with(
        address: SocketAddr,
        options: &SocketOptions,
        writes_first: bool,
    ) -> io::Result<Self> {
        let socket = options.open(address, false)?;
        if writes_first {
            #[cfg(target_os = "linux")]
            socket.set_tcp_quickack(false)?;
        }
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let registered = Registered::new(TcpStream::from_std(socket.into()))?;
        poll_fn(|cx| registered.readiness.write.poll(cx, || Ok(()))).await?;
        if registered.readiness.has_hung_up() {
            registered.source.take_error()?.map_or(Ok(()), Err)?;
        }
        Ok(Self::new(registered))
    }

    /// Connects to a unix socket, which reads, writes and closes by the same calls as TCP.
    pub(crate) fn connect_unix(path: &std::path::Path) -> io::Result<Self> {
        let socket = std::os::fd::OwnedFd::from(mio::net::UnixStream::connect(path)?);
        Self::accepted(TcpStream::from_std(socket.into()))
    }

    pub(crate) fn accepted(stream: TcpStream) -> io::Result<Self> {
        let registered = Registered::new(stream)?;
        registered.readiness.write.set_ready(true);
        Ok(Self::new(registered))
    }

    /// Returns the address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.stream().local_addr()
    }

    /// Copies what has arrived, and leaves it to be read.
    pub(crate) async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        poll_fn(|cx| self.readiness().read.poll(cx, || self.stream().peek(buffer))).await
    }

    fn stream(&self) -> &TcpStream {
        &self.sender.socket.source
    }

    /// Lets short writes wait in the selector's outbox. Such a write cannot fail, and the socket
    /// must be closed before it is dropped, or its last bytes may be lost.
    pub(crate) fn batch_writes(&self, on: bool) {
        self.batches_writes.set(on);
    }

    pub(crate) fn readiness(&self) -> &Rc<Readiness> {
        &self.sender.socket.readiness
    }

    /// Sends a delayed acknowledgement now. A peer without `TCP_NODELAY` keeps its next bytes back
    /// until then, for 40 ms.
    pub(crate) fn acknowledge(&self) {
        // Unix sockets refuse it.
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(self.stream()).set_tcp_quickack(true);
    }

    /// Has the kernel probe a quiet peer, so that one that vanished is noticed within 30 s.
    pub(crate) fn probe_when_quiet(&self) -> io::Result<()> {
        let probes = socket2::TcpKeepalive::new()
            .with_time(Duration::from_secs(15))
            .with_interval(Duration::from_secs(5))
            .with_retries(3);
        SockRef::from(self.stream()).set_tcp_keepalive(&probes)
    }

    /// Makes the coming close a reset, which the peer cannot take for the end of a message.
    pub(crate) fn reset_on_close(&self) {
        // It fails only if the connection has already gone.
        let _ = SockRef::from(self.stream()).set_linger(Some(Duration::ZERO));
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let (mut stream, readiness) = (self.stream(), self.readiness());
        let count = ready!(readiness.read.poll(cx, || stream.read(buffer)))?;
        // A short read emptied the socket, so asking again would waste a system call. But an end of
        // stream that came with the data raises no further event.
        if 0 < count && count < buffer.len() && !readiness.has_hung_up() {
            readiness.read.set_ready(false);
        }
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.readiness().write.poll(cx, || {
            self.sender.flush()?;
            if self.batches_writes.get()
                && let Some(count) = self.sender.queue(slices)
            {
                return Ok(count);
            }
            match slices {
                [bytes] => self.stream().write(bytes),
                // Unlike `writev`, this raises no SIGPIPE, and skips the kernel's file layer.
                _ => SockRef::from(self.stream()).send_vectored_with_flags(slices, NO_SIGNAL),
            }
        })
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.sender.is_blocked() {
            return Poll::Ready(Ok(()));
        }
        self.readiness().write.poll(cx, || self.sender.flush())
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.sender.is_flushed() {
            ready!(self.readiness().write.poll(cx, || self.sender.flush()))?;
        }
        Poll::Ready(self.stream().shutdown(Shutdown::Write))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.sender.flush();
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stream().fmt(f)
    }
}
