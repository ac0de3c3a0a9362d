//! The life of one link in the engine: dial, register, serve, say goodbye, and again.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Buf;
use futures_lite::AsyncWriteExt;
use http::StatusCode;

use super::resolver::Resolver;
use super::wire::{self, GOODBYE, PEER, PROTOCOL};
use crate::ClientTls;
use crate::net::{BufferedStream, Stream};
use crate::reactor::{LocalFuture, Socket, SocketOptions, now, sleep, spawn_local, timeout};
use crate::server::limits::ConnectionLimits;
use crate::server::registry::{Command, ConnectionSlot};
use crate::server::{
    Answer, Connection, Connections, Dispatcher, Inbound, Peer, RefusedRequest, http1,
};
use crate::throttle::warn_throttled;

/// How long the gateway has for each of connecting, registering, and heeding a goodbye.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_VERDICT: usize = 8 * 1024;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("no answer within {PATIENCE:?}")]
    Silent,
    #[error("the gateway refused the secret")]
    WrongSecret,
    #[error("the answer was {0}; is that the gateway's registration address?")]
    Refused(u16),
    #[error(
        "the answer is not {PROTOCOL}; is that a cofferdam gateway, and do both ends use TLS or neither?"
    )]
    Foreign,
}

/// What the links of one connector share.
pub(super) struct Dialer {
    pub(super) gateway: String,
    pub(super) resolver: Resolver,
    pub(super) registration: String,
    pub(super) tls: Option<(ClientTls, String)>,
    pub(super) socket_options: SocketOptions,
    pub(super) settings: Arc<ConnectionLimits>,
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) connections: Connections,
    pub(super) registered: Arc<AtomicUsize>,
    /// Whether the latest attempt registered, so that only a change is logged.
    pub(super) reachable: AtomicBool,
}

impl Dialer {
    /// Keeps one link open. Dropping this future leaves the present link to its drain.
    pub(super) async fn keep_link(self: Arc<Self>) {
        let mut pause = Duration::ZERO;
        loop {
            let outcome = self.one_link().await.inspect_err(|cause| {
                self.reachable.store(false, Relaxed);
                warn_throttled!(gateway = self.gateway, %cause, "cannot register; trying again");
            });
            pause = match outcome {
                Ok(true) => Duration::ZERO,
                _ => (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE),
            };
            // The jitter keeps all links from coming back in the same instant.
            sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        }
    }

    /// Returns whether the link was of use, so that the next need not wait.
    async fn one_link(self: &Arc<Self>) -> Result<bool, Failure> {
        let (socket, address) = self.connect().await?;
        let (dialer, (report, outcome)) = (Arc::clone(self), oneshot::channel());
        spawn_local(self.connections.admit(None).guard(move |slot| async move {
            // A drain that this slot came too late for may already count as finished.
            if slot.command() == Command::Serve {
                let _stopped_dialling = report.send(dialer.run(socket, address, slot).await);
            }
        }));
        outcome.await.unwrap_or(Ok(false))
    }

    async fn connect(&self) -> Result<(Socket, SocketAddr), Failure> {
        let mut failure = Failure::Io(io::Error::other("the name has no address"));
        for address in self.resolver.resolve().await? {
            match timeout(PATIENCE, Socket::connect(address, &self.socket_options)).await {
                Some(Ok(socket)) => return Ok((socket, address)),
                Some(Err(error)) => failure = error.into(),
                None => failure = Failure::Silent,
            }
        }
        Err(failure)
    }

    async fn run(
        &self,
        socket: Socket,
        address: SocketAddr,
        slot: ConnectionSlot,
    ) -> Result<bool, Failure> {
        // A drain lets this finish, because the gateway may send a request right behind its 101.
        let registering = timeout(PATIENCE, self.register(socket, address, slot));
        let link = registering.await.ok_or(Failure::Silent)??;
        if !self.reachable.swap(true, Relaxed) {
            tracing::info!(gateway = self.gateway, "registered");
        }
        let (_counted, began) = (Counted::new(&self.registered), now());
        let dispatcher =
            Arc::new(LinkDispatcher { next: Arc::clone(&self.dispatcher), any: false.into() });
        serve(link, dispatcher.clone()).await;
        Ok(dispatcher.any.load(Relaxed) || now() - began > LONGEST_PAUSE)
    }

    async fn register(
        &self,
        socket: Socket,
        address: SocketAddr,
        slot: ConnectionSlot,
    ) -> Result<Connection, Failure> {
        socket.probe_when_quiet()?;
        let peer = Peer::new(address, socket.local_addr()?);
        let stream = match &self.tls {
            Some((roots, name)) => {
                // No request can come before the registration, so a drain need not wait for this.
                let handshake = slot.run_handshake(PATIENCE, roots.connect(name, socket));
                handshake.await.ok_or(Failure::Silent)??
            }
            None => Stream::Plain(socket),
        };
        let mut link = Connection::new(stream, peer, slot, Arc::clone(&self.settings));
        send(&mut link.wire, self.registration.as_bytes()).await?;
        loop {
            if link.wire.fill().await? == 0 {
                return Err(Failure::Foreign);
            }
            if let Some(length) = acceptance(&link.wire.input)? {
                link.wire.input.advance(length);
                return Ok(link);
            }
        }
    }
}

/// Returns the length of the gateway's `101` at the start of `input`, or `None` if more is needed.
fn acceptance(input: &[u8]) -> Result<Option<usize>, Failure> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut verdict = httparse::Response::new(&mut headers);
    let length = match verdict.parse(input) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if input.len() < LONGEST_VERDICT => return Ok(None),
        _ => return Err(Failure::Foreign),
    };
    let is_ours = |header: &httparse::Header<'_>| {
        header.name.eq_ignore_ascii_case("upgrade") && header.value == PROTOCOL.as_bytes()
    };
    match verdict.code.unwrap_or_default() {
        101 if verdict.headers.iter().any(is_ours) => Ok(Some(length)),
        101 => Err(Failure::Foreign),
        401 => Err(Failure::WrongSecret),
        status => Err(Failure::Refused(status)),
    }
}

/// The engine never closes an idle link, for a request may be on its way. It asks the gateway to.
async fn serve(mut link: Connection, dispatcher: Arc<dyn Dispatcher>) {
    while let Some(idle) = http1::serve_until_idle(link, Arc::clone(&dispatcher)).await {
        link = idle;
        if !link.is_draining() || send(&mut link.wire, GOODBYE).await.is_err() {
            return;
        }
        if !matches!(timeout(PATIENCE, link.wire.fill()).await, Some(Ok(1..))) {
            return;
        }
    }
}

async fn send(wire: &mut BufferedStream, bytes: &[u8]) -> io::Result<()> {
    wire.write_all(bytes).await?;
    wire.flush().await
}

/// Puts the public client in the place of the gateway, as the peer of each request on a link.
struct LinkDispatcher {
    next: Arc<dyn Dispatcher>,
    any: AtomicBool,
}

impl Dispatcher for LinkDispatcher {
    fn dispatch(self: Arc<Self>, mut request: Inbound) -> LocalFuture<Answer> {
        self.any.store(true, Relaxed);
        match request.head.headers.remove(PEER).as_ref().and_then(wire::decode_peer) {
            Some(peer) => Arc::clone(&self.next).dispatch(Inbound { peer, ..request }),
            None => Box::pin(async {
                Answer::error(StatusCode::BAD_REQUEST, "the gateway sent no valid Cofferdam-Peer")
            }),
        }
    }

    fn refused(&self, request: &RefusedRequest<'_>) {
        self.next.refused(request);
    }
}

struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_read_only_once_it_is_whole_and_names_its_cause() {
        let accepted = format!("HTTP/1.1 101 OK\r\nupgrade: {PROTOCOL}\r\n\r\n");
        for split in 0..accepted.len() {
            assert_eq!(acceptance(&accepted.as_bytes()[..split]).unwrap(), None, "at {split}");
        }
        let with_request = format!("{accepted}GET /");
        assert_eq!(acceptance(with_request.as_bytes()).unwrap(), Some(accepted.len()));
        for (verdict, cause) in [
            ("HTTP/1.1 401 No\r\n\r\n", "refused the secret"),
            ("HTTP/1.1 503 No\r\n\r\n", "was 503"),
            ("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", "is not cofferdam-reverse/1"),
            ("\x15\x03\x03", "TLS"),
            (&format!("HTTP/1.1 101 {}", "a".repeat(LONGEST_VERDICT)), "is not"),
        ] {
            let failure = acceptance(verdict.as_bytes()).unwrap_err().to_string();
            assert!(failure.contains(cause), "{failure}");
        }
    }
}
