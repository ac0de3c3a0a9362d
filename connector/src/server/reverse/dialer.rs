//! The life of one link in the engine: dial, register, serve, say goodbye, and again.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Buf;
use futures_lite::AsyncWriteExt;
use http::StatusCode;

use super::wire::{self, GOODBYE, PEER, PROTOCOL};
use crate::ClientTls;
use crate::net::resolver::Resolver;
use crate::net::{BufferedStream, Stream};
use crate::reactor::{LocalFuture, Socket, SocketOptions, now, sleep, spawn_local, timeout};
use crate::server::limits::ConnectionLimits;
use crate::server::registry::{Command, ConnectionSlot};
use crate::server::{
    Answer, Connection, Connections, Dispatcher, Inbound, Peer, RefusedRequest, http1,
};
use crate::throttle::warn_throttled;

/// How long the gateway has for each of connecting, registering, and closing after a goodbye.
const GATEWAY_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_RESPONSE: usize = 8 * 1024;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("no answer within {GATEWAY_TIMEOUT:?}")]
    TimedOut,
    #[error("the gateway refused the secret")]
    WrongSecret,
    #[error("the answer was {0}; is that the gateway's registration address?")]
    Refused(u16),
    #[error(
        "the answer is not {PROTOCOL}; is that a cofferdam gateway, and do both ends use TLS or neither?"
    )]
    WrongProtocol,
}

/// What the links of one connector share.
pub(super) struct Dialer {
    /// The host and port, as the log shows them.
    pub(super) gateway: String,
    pub(super) host: String,
    pub(super) port: u16,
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
    /// Keeps one link open. If this future is dropped, the present link stays until it is drained.
    pub(super) async fn keep_link(self: Arc<Self>) {
        let mut pause = Duration::ZERO;
        loop {
            let outcome = self.dial_and_serve().await.inspect_err(|cause| {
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

    /// Returns whether the link served a request or lasted long, so that the next need not wait.
    async fn dial_and_serve(self: &Arc<Self>) -> Result<bool, Failure> {
        let (socket, address) = self.connect().await?;
        let (dialer, (report, outcome)) = (Arc::clone(self), oneshot::channel());
        spawn_local(self.connections.admit(None).guard(move |slot| async move {
            // A drain that began before this slot was added may already be over, so do not start.
            if slot.command() == Command::Serve {
                let _stopped_dialling = report.send(dialer.run(socket, address, slot).await);
            }
        }));
        outcome.await.unwrap_or(Ok(false))
    }

    async fn connect(&self) -> Result<(Socket, SocketAddr), Failure> {
        let mut failure = Failure::Io(io::Error::other("the name has no address"));
        for address in self.resolver.resolve(&self.host, self.port).await? {
            match timeout(GATEWAY_TIMEOUT, Socket::connect(address, &self.socket_options)).await {
                Some(Ok(socket)) => return Ok((socket, address)),
                Some(Err(error)) => failure = error.into(),
                None => failure = Failure::TimedOut,
            }
        }
        self.resolver.forget(&self.host, self.port);
        Err(failure)
    }

    async fn run(
        &self,
        socket: Socket,
        address: SocketAddr,
        slot: ConnectionSlot,
    ) -> Result<bool, Failure> {
        // A drain lets this finish, because the gateway may send a request right behind its 101.
        let registering = timeout(GATEWAY_TIMEOUT, self.register(socket, address, slot));
        let link = registering.await.ok_or(Failure::TimedOut)??;
        if !self.reachable.swap(true, Relaxed) {
            tracing::info!(gateway = self.gateway, "registered");
        }
        let (_counted, began) = (CountGuard::new(&self.registered), now());
        let dispatcher = Arc::new(LinkDispatcher {
            next: Arc::clone(&self.dispatcher),
            has_served: false.into(),
        });
        serve(link, dispatcher.clone()).await;
        Ok(dispatcher.has_served.load(Relaxed) || now() - began > LONGEST_PAUSE)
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
                let handshake = slot.run_handshake(GATEWAY_TIMEOUT, roots.connect(name, socket));
                handshake.await.ok_or(Failure::TimedOut)??
            }
            None => Stream::Plain(socket),
        };
        let gateway = peer.remote.ip();
        let mut link = Connection::new(stream, peer, gateway, slot, Arc::clone(&self.settings));
        send(&mut link.wire, self.registration.as_bytes()).await?;
        loop {
            if link.wire.fill().await? == 0 {
                return Err(Failure::WrongProtocol);
            }
            if let Some((length, confirms)) = parse_registration_response(&link.wire.input)? {
                link.peer_confirms = confirms;
                link.wire.input.advance(length);
                return Ok(link);
            }
        }
    }
}

/// Returns the length of the gateway's `101` at the start of `input`, and whether the gateway confirms
/// long responses. `None` if more is needed.
fn parse_registration_response(input: &[u8]) -> Result<Option<(usize, bool)>, Failure> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let length = match response.parse(input) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if input.len() < LONGEST_RESPONSE => return Ok(None),
        _ => return Err(Failure::WrongProtocol),
    };
    let is_ours = |header: &httparse::Header<'_>| {
        header.name.eq_ignore_ascii_case("upgrade") && header.value == PROTOCOL.as_bytes()
    };
    let confirms = response.headers.iter().any(|header| wire::CONFIRMS == header.name);
    match response.code.unwrap_or_default() {
        101 if response.headers.iter().any(is_ours) => Ok(Some((length, confirms))),
        101 => Err(Failure::WrongProtocol),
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
        if !matches!(timeout(GATEWAY_TIMEOUT, link.wire.fill()).await, Some(Ok(1..))) {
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
    has_served: AtomicBool,
}

impl Dispatcher for LinkDispatcher {
    fn dispatch(self: Arc<Self>, mut request: Inbound) -> LocalFuture<Answer> {
        self.has_served.store(true, Relaxed);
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

struct CountGuard<'a>(&'a AtomicUsize);

impl<'a> CountGuard<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for CountGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_is_read_only_once_it_is_whole_and_names_its_cause() {
        let accepted = format!("HTTP/1.1 101 OK\r\nupgrade: {PROTOCOL}\r\n\r\n");
        for split in 0..accepted.len() {
            assert_eq!(
                parse_registration_response(&accepted.as_bytes()[..split]).unwrap(),
                None,
                "at {split}"
            );
        }
        let with_request = format!("{accepted}GET /");
        assert_eq!(
            parse_registration_response(with_request.as_bytes()).unwrap(),
            Some((accepted.len(), false))
        );
        for (response, cause) in [
            ("HTTP/1.1 401 No\r\n\r\n", "refused the secret"),
            ("HTTP/1.1 503 No\r\n\r\n", "was 503"),
            ("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", "is not cofferdam-reverse/1"),
            ("\x15\x03\x03", "TLS"),
            (&format!("HTTP/1.1 101 {}", "a".repeat(LONGEST_RESPONSE)), "is not"),
        ] {
            let failure = parse_registration_response(response.as_bytes()).unwrap_err().to_string();
            assert!(failure.contains(cause), "{failure}");
        }
    }
}
