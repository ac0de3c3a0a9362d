//! Connectors and the gateway, against each other and against a peer played by hand.
#![cfg(feature = "reverse")]

mod life_cycle;
mod registration;
mod relay;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cofferdam_connector::reactor::{Reactor, SocketOptions};
use cofferdam_connector::server::reverse::{
    Connector, ConnectorBuilder, Gateway, GatewayBuilder, Secret,
};
use cofferdam_connector::server::{Answer, Dispatcher, Inbound, Limits, Port};
use support::{Client, PATIENCE, eventually};

const REGISTRATION: &str = "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\n\
    Upgrade: cofferdam-reverse/1\r\nRegistration-Id: by-hand\r\nAuthorization: Bearer sesame\r\n\r\n";

fn secret() -> Secret {
    Secret::new("sesame").unwrap()
}

fn reactor() -> Reactor {
    Reactor::builder().io_threads(2).start().unwrap()
}

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

struct Front {
    gateway: Gateway,
    _reactor: Reactor,
}

impl Front {
    fn start() -> Self {
        Self::with(|gateway| gateway)
    }

    fn with(adjust: impl FnOnce(GatewayBuilder) -> GatewayBuilder) -> Self {
        Self::at(any_port(), adjust(Gateway::builder(secret())))
    }

    fn at(registration: SocketAddr, builder: GatewayBuilder) -> Self {
        let (reactor, bind) = (reactor(), |at| Port::bind(at, &SocketOptions::default()).unwrap());
        let gateway = builder.start(reactor.handle(), bind(any_port()), bind(registration));
        Self { gateway, _reactor: reactor }
    }

    fn connector(&self) -> ConnectorBuilder {
        Connector::builder("127.0.0.1", self.gateway.registration_address().port(), secret())
    }

    /// Starts an engine, and waits for its links.
    fn engine(&self, links: usize, dispatcher: impl Dispatcher) -> Engine {
        let engine = Engine::start(self.connector().connection_count(links), dispatcher);
        eventually(|| engine.connector.registered() > 0 && self.gateway.links() >= links);
        engine
    }

    /// Registers a link, on which the test plays the engine.
    fn link_by_hand(&self) -> Client {
        let mut link = Client::connect(self.gateway.registration_address());
        assert_eq!(link.send(REGISTRATION).reply().status, 101);
        eventually(|| self.gateway.links() > 0);
        link
    }

    fn connect(&self) -> Client {
        Client::connect(self.gateway.public_address())
    }
}

struct Engine {
    connector: Connector,
    reactor: Reactor,
}

impl Engine {
    fn start(connector: ConnectorBuilder, dispatcher: impl Dispatcher) -> Self {
        let reactor = reactor();
        Self {
            connector: connector.start(reactor.handle(), Arc::new(dispatcher)).unwrap(),
            reactor,
        }
    }

    fn stop(self) {
        assert!(self.connector.close().wait_closed(PATIENCE));
        drop(self.reactor);
    }
}

/// A registration port on which the test plays the gateway.
struct MockGateway(TcpListener);

impl MockGateway {
    fn with_engine(limits: Limits) -> (Self, Engine) {
        let port = TcpListener::bind(any_port()).unwrap();
        let connector =
            Connector::builder("127.0.0.1", port.local_addr().unwrap().port(), secret());
        (
            Self(port),
            Engine::start(connector.registration_id("shop").limits(limits), support::routes),
        )
    }

    /// Returns the next link and its registration, which is still to be answered.
    fn accept(&self) -> (Client, String) {
        let (stream, _) = self.0.accept().unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut link = Client(BufReader::new(stream));
        let registration = read_head(&mut link);
        (link, registration)
    }
}

fn read_head(from: &mut Client) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(from.0.read_line(&mut head).unwrap(), 0, "closed after {head:?}");
    }
    head
}

/// Never answers `/hang`, and counts the requests for it that it holds.
fn hanging() -> (Arc<AtomicUsize>, impl Dispatcher) {
    struct Held(Arc<AtomicUsize>);
    impl Drop for Held {
        fn drop(&mut self) {
            self.0.fetch_sub(1, SeqCst);
        }
    }
    let held = Arc::<AtomicUsize>::default();
    (Arc::clone(&held), move |request: Inbound| {
        let held = Arc::clone(&held);
        async move {
            if request.head.uri != "/hang" {
                return support::routes(request).await;
            }
            held.fetch_add(1, SeqCst);
            let _held = Held(held);
            std::future::pending().await
        }
    })
}

/// Answers with what the engine was given.
async fn describe(request: Inbound) -> Answer {
    let Inbound { head, peer, .. } = request;
    let headers = head.headers.iter().map(|(name, value)| format!("{name}={value:?}"));
    let mut headers: Vec<_> = headers.collect();
    headers.sort();
    let ends = format!("{} {} secure={}", peer.remote, peer.local, peer.secure);
    http::Response::new(format!("{ends} {} {}", head.uri, headers.join(" ")).into()).into()
}
