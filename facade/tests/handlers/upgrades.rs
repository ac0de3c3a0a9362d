//! A blocking handler takes over its connection.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cofferdam::http::{self, StatusCode, header};
use cofferdam::{Handler, Outcome, Responder, Routes, Upgraded, handler_fn, reply};
use tungstenite::protocol::{Role, WebSocket};

use crate::serve;
use crate::support::{Client, PATIENCE, get};

const ASKS: &str =
    "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: other, Echo\r\n\r\n";

fn taking_over(serve: impl FnOnce(Upgraded) + Clone + Send + Sync + 'static) -> impl Handler {
    handler_fn(move |request| reply::upgrade(&request, "echo", serve.clone()))
}

fn upgraded(address: SocketAddr, early_bytes: &str) -> Client {
    let mut client = Client::connect(address);
    assert_eq!(client.send(format!("{ASKS}{early_bytes}")).head().unwrap().status, 101);
    client
}

pub(crate) fn websocket(address: SocketAddr) -> WebSocket<TcpStream> {
    tungstenite::client("ws://localhost/", Client::connect(address).0.into_inner()).unwrap().0
}

#[test]
fn a_websocket_library_runs_on_the_connection() {
    let routes = Routes::new().get("/", |request| {
        let mut response = reply::upgrade(&request, "websocket", |connection| {
            let mut socket = WebSocket::from_raw_socket(connection, Role::Server, None);
            while let Ok(message) = socket.read() {
                _ = socket.send(message);
            }
        })?;
        let key = request.headers()[header::SEC_WEBSOCKET_KEY].as_bytes();
        let accept = tungstenite::handshake::derive_accept_key(key);
        response.headers_mut().insert(header::SEC_WEBSOCKET_ACCEPT, accept.try_into()?);
        Ok(response)
    });
    #[cfg(feature = "tower")]
    let routes = routes.layer(tower_http::compression::CompressionLayer::new());
    let (_server, address) = serve(routes);
    assert_eq!(get(address, "/").status, 400);
    let mut socket = websocket(address);
    for text in ["hello".into(), "x".repeat(1 << 20)] {
        socket.send(text.clone().into()).unwrap();
        assert!(socket.read().unwrap() == text.into());
    }
}

#[test]
fn early_bytes_and_a_half_close_arrive_and_a_moved_connection_frees_the_worker() {
    let echo = |client: Upgraded| _ = thread::spawn(move || io::copy(&mut &client, &mut &client));
    let (_server, address) = serve(taking_over(echo));
    for mut client in [(); 3].map(|()| upgraded(address, "early ")) {
        client.send("late").0.get_ref().shutdown(Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(client.0).unwrap(), "early late");
    }
}

#[test]
fn a_read_ends_at_its_timeout_or_an_interrupt_and_a_write_fails_once_the_client_has_gone() {
    let (report, reports) = mpsc::channel();
    let (server, address) = serve(taking_over(move |mut client| {
        for timeout in [Some(Duration::from_millis(20)), None] {
            client.set_read_timeout(timeout);
            report.send(client.read(&mut [0]).map_err(|error| error.kind())).unwrap();
        }
        thread::spawn(move || {
            report
                .send(io::copy(&mut io::repeat(0), &mut client).map(|_| 0).map_err(|it| it.kind()))
        });
    }));
    let (client, next) = (upgraded(address, ""), || reports.recv_timeout(PATIENCE).unwrap());
    assert_eq!(next(), Err(ErrorKind::WouldBlock));
    server.interrupt(&server.threads()[0].request.as_ref().unwrap().id).unwrap();
    assert_eq!(next(), Err(ErrorKind::Other));
    drop(client);
    assert_eq!(next(), Err(ErrorKind::BrokenPipe));
}

#[test]
fn a_shutdown_closes_it_without_using_up_the_grace_period() {
    let (server, address) = serve(taking_over(|mut client| _ = client.read(&mut [0])));
    let mut client = upgraded(address, "");
    assert_eq!(server.shutdown(), Outcome::Idle);
    assert!(client.is_closed());
}

#[test]
fn a_streamed_101_writes_to_the_connection_and_a_bare_one_is_an_error() {
    let (_server, address) = serve(|_, responder: Responder| {
        let head = http::Response::builder().status(101).header("upgrade", "echo");
        let mut connection = responder.stream(head.body(()).unwrap());
        writeln!(connection, "raw").unwrap();
        connection.finish().unwrap();
    });
    assert_eq!(upgraded(address, "").0.lines().map(Result::unwrap).collect::<Vec<_>>(), ["raw"]);

    let (_server, address) =
        serve(handler_fn(|_| Ok(reply::status(StatusCode::SWITCHING_PROTOCOLS))));
    assert_eq!(Client::connect(address).send(ASKS).reply().status, 500);
}
