//! Accepts connections on each selector, and makes room for them at the limits.

use std::future::{pending, poll_fn};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_lite::FutureExt;
use mio::net::{TcpListener, TcpStream};

use super::shared_port::SharedPort;
use super::{Connections, Descriptors, Service};
use crate::reactor::{Handle, Registered, sleep};
use crate::throttle::warn_throttled;

/// Accepting pauses while there is no room. The pause doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// An evicted connection takes a moment to close. A limit may be passed by this many meanwhile.
const MAX_OVERSHOOT: usize = 16;

#[derive(Clone)]
pub(super) struct Acceptor {
    pub(super) reactor: Handle,
    pub(super) service: Arc<ArcSwap<Service>>,
    pub(super) connections: Connections,
}

impl Acceptor {
    pub(super) async fn run(self, port: Arc<TcpListener>, stopped: oneshot::Receiver<()>) {
        let mut waiting = None;
        let accepting = async {
            match Registered::new(SharedPort(Arc::clone(&port))) {
                Ok(port) => self.accept(&port, &mut waiting).await,
                Err(error) => tracing::error!(%error, "a selector cannot accept connections"),
            }
            pending().await
        };
        async { stopped.await.unwrap_or_default() }.or(accepting).await;
        self.connections.drain();
        if let Some((stream, remote)) = waiting {
            self.start(stream, remote);
        }
        if let Some(port) = Arc::into_inner(port) {
            self.close(&port);
        }
    }

    fn close(&self, port: &TcpListener) {
        // Closing the port resets the connections that wait in it, whose requests have reached us.
        for _ in 0..u16::MAX {
            match port.accept() {
                Ok((_, remote)) if !self.allows(remote) => {}
                Ok((stream, remote)) => self.start(stream, remote),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => break,
            }
        }
    }

    /// `waiting` holds the connection that is accepted and has no room yet.
    async fn accept(
        &self,
        port: &Registered<SharedPort>,
        waiting: &mut Option<(TcpStream, SocketAddr)>,
    ) {
        loop {
            match poll_fn(|cx| port.readiness.read.poll(cx, || port.source.0.accept())).await {
                // Before any room is made, so that such a peer cannot evict the others.
                Ok((_, remote)) if !self.allows(remote) => {}
                Ok(accepted) => {
                    *waiting = Some(accepted);
                    self.wait_for_room().await;
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn_throttled!(%error, "cannot accept a connection; closing the longest idle one");
                    let evicted = match self.descriptors() {
                        Some(descriptors) => descriptors.evict(),
                        None => self.connections.evict(),
                    };
                    sleep(if evicted { Duration::from_micros(1) } else { LONGEST_PAUSE }).await;
                }
            }
            if let Some((stream, remote)) = waiting.take() {
                self.start(stream, remote);
            }
        }
    }

    fn allows(&self, remote: SocketAddr) -> bool {
        let objection = self.service.load().objection_to(remote.ip());
        if let Some(objection) = objection {
            warn_throttled!(peer = %remote, "closed a connection whose peer {objection}");
        }
        objection.is_none()
    }

    async fn wait_for_room(&self) {
        let mut pause = FIRST_PAUSE;
        while !self.make_room() {
            if pause == LONGEST_PAUSE {
                warn_throttled!("max-connections are open and busy; new connections wait");
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// At a limit, evicts one connection. Returns whether a new one may start.
    fn make_room(&self) -> bool {
        let limit = self.service.load().settings.limits.max_connections;
        if let Some(excess) = self.connections.count().checked_sub(limit) {
            return self.connections.evict() && excess < MAX_OVERSHOOT;
        }
        let Some(descriptors) = self.descriptors() else { return true };
        match descriptors.used().checked_sub(descriptors.limit()) {
            Some(excess) => descriptors.evict() && excess < MAX_OVERSHOOT,
            None => true,
        }
    }

    fn descriptors(&self) -> Option<Descriptors> {
        self.service.load().descriptors.clone()
    }

    fn start(&self, stream: TcpStream, remote: SocketAddr) {
        let service = self.service.load_full();
        let slot = self.connections.admit(service.descriptors.as_ref().map(Descriptors::count_one));
        self.reactor.spawn_here_or_next(move || {
            slot.guard(move |slot| service.serve(stream, remote, slot))
        });
    }
}
