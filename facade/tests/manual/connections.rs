//! `ajp-and-tcp.md` and `gateway.md`.

use cofferdam::tcp::Lines;
use cofferdam::{Ajp13, App, Connector, Listener, Routes, Server, Workers, reply};

use crate::Done;

fn shop() -> App {
    App::new("shop", "/shop").handler("/", Routes::new().get("/", |_| Ok(reply::text("open"))))
}

fn ajp(secret: &str) -> Listener {
    let settings = Ajp13::with_secret(secret).packet_size(16_384);
    Listener::ajp13("ajp1", "127.0.0.1:8009", Workers::new(4..=32), settings)
}

fn tcp() -> Listener {
    Listener::tcp("tcp1", "127.0.0.1:7000", Workers::new(4..=32), Lines::new("/shop/orders"))
}

#[test]
fn each_listener_has_its_pool() -> Done {
    let builder = Server::builder().listener(ajp("secret")).listener(tcp()).app(shop());
    let server = builder.test()?;
    for name in ["ajp1", "tcp1"] {
        assert_eq!(server.explain("/shop/", Some(name))?.pool(), format!("connection/{name}"));
    }
    Ok(())
}

#[expect(dead_code)]
fn dial(secret: &str, shop: App) -> Done<Server> {
    let connector =
        Connector::webtob("front", "gateway.example:9900", Workers::new(4..=32), secret)
            .connection_count(128)
            .tls_roots("roots.pem");
    let server = Server::builder().connector(connector).app(shop).start()?;
    Ok(server)
}
