//! Upgraded connections.

use std::io::{Read, read_to_string};
use std::net::{Shutdown, SocketAddr};

use cofferdam::{Outcome, Proxy};

use crate::mock::Upstream;
use crate::support::Client;
use crate::{SHORT, front};

/// Returns the client's end and the upstream's. Each has sent bytes right behind its head.
fn open(address: SocketAddr, upstream: &Upstream) -> (Client, Client) {
    let mut client = Client::connect(address);
    client.send(
        "GET /slow HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Key: key\r\n\r\nping",
    );
    let (mut server, head) = upstream.accept();
    let passed = ["Connection: upgrade\r\n", "Upgrade: websocket\r\n", "Key: key\r\n"];
    assert!(passed.iter().all(|line| head.contains(line)), "{head}");
    server.send("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\npong");
    let reply = client.head().unwrap();
    assert_eq!((reply.status, reply.header("upgrade")), (101, Some("websocket")));
    assert_eq!(
        [&mut server, &mut client].map(|end| read_to_string(end.0.by_ref().take(4)).unwrap()),
        ["ping", "pong"]
    );
    (client, server)
}

#[test]
fn tunnels_hold_no_worker_and_pass_on_a_half_close() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let long = "0123456789".repeat(500_000);
    for (mut client, mut server) in [(); 3].map(|()| open(address, &upstream)) {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let heard = read_to_string(&mut server.0).unwrap();
                server.send(heard).0.get_ref().shutdown(Shutdown::Write).unwrap();
            });
            client.send(&long).0.get_ref().shutdown(Shutdown::Write).unwrap();
            assert!(read_to_string(&mut client.0).unwrap() == long);
        });
    }
}

#[test]
fn a_tunnel_closes_when_it_idles_but_not_while_one_side_talks() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]).tunnel_idle_timeout(SHORT * 5));
    let (mut client, mut server) = open(address, &upstream);
    for _ in 0..15 {
        server.send("x");
        std::thread::sleep(SHORT / 2);
    }
    assert_eq!(read_to_string(&mut client.0).unwrap().len(), 15);
    assert!(server.is_closed());
}

#[test]
fn a_tunnel_closes_at_a_drain() {
    let upstream = Upstream::new();
    let (front, address) = front(Proxy::new([upstream.url()]));
    let (mut client, mut server) = open(address, &upstream);
    assert!(matches!(front.shutdown(), Outcome::Idle));
    assert!(client.is_closed() && server.is_closed());
}
