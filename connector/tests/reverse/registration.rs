//! Who may register, over what, and how often it is tried.

use std::process::Command;
use std::time::{Duration, Instant};

use cofferdam_connector::server::Limits;
use cofferdam_connector::server::reverse::{Connector, Gateway};
use cofferdam_connector::{ClientTls, ServerTls};

use crate::support::{Client, eventually, get, routes};
use crate::{Engine, Front, MockGateway, REGISTRATION, describe, reactor, secret};

#[test]
fn a_bad_registration_closes_that_connection_alone() {
    let front = Front::start();
    let _engine = front.engine(1, routes);
    for (from, to, status, cause) in [
        ("sesame", "sesamE", 401, "the secret is wrong"),
        ("sesame", "sesame2", 401, "the secret is wrong"),
        ("Authorization", "Other", 401, "the secret is wrong"),
        ("reverse/1", "reverse/2", 426, "only registers engines"),
        ("HTTP/1.1", "HTTP/1.0", 426, "only registers engines"),
        ("by-hand", "", 400, "Registration-Id is missing"),
    ] {
        let mut stranger = Client::connect(front.gateway.registration_address());
        let reply = stranger.send(REGISTRATION.replace(from, to)).reply();
        assert!(reply.status == status && reply.body.contains(cause), "{to}: {reply:?}");
        assert_eq!(stranger.rest(), "");
    }
    // On the public port it is a request like any other.
    assert_eq!(front.connect().send(REGISTRATION).reply().body, "/");
    assert_eq!(front.gateway.links(), 1);
}

#[test]
fn a_refused_engine_tries_again_less_and_less_often() {
    let (front, engine) = MockGateway::with_engine(Limits::default());
    let mut pauses = Vec::new();
    let (mut link, registration) = front.accept();
    assert!(registration.contains("\r\nRegistration-Id: shop\r\n"), "{registration}");
    assert!(registration.contains("\r\nAuthorization: Bearer sesame\r\n"), "{registration}");
    for _ in 0..4 {
        let refused = Instant::now();
        link.send("HTTP/1.1 401 Unauthorized\r\n\r\n");
        link = front.accept().0;
        pauses.push(refused.elapsed());
    }
    assert!(pauses[3] >= Duration::from_millis(400), "{pauses:?}");
    assert_eq!(engine.connector.registered(), 0);
}

#[test]
fn an_engine_registers_again_when_the_gateway_is_back() {
    let front = Front::start();
    let address = front.gateway.registration_address();
    let connector = Connector::builder("localhost", address.port(), secret()).connection_count(3);
    let engine = Engine::start(connector, routes);
    eventually(|| front.gateway.links() == 3);
    drop(front);
    eventually(|| engine.connector.registered() == 0);
    let front = Front::at(address, Gateway::builder(secret()));
    eventually(|| front.gateway.links() == 3);
    assert_eq!(front.connect().send(get("/back")).reply().body, "/back");
}

#[test]
fn both_ports_take_tls_and_the_engine_learns_of_the_clients() {
    let identity = rcgen::generate_simple_self_signed(["front.test".to_owned()]).unwrap();
    let (chain, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let tls = ServerTls::from_pem(chain.as_bytes(), key.as_bytes()).unwrap();
    let roots = ClientTls::from_pem(chain.as_bytes()).unwrap();
    let both = Front::with(|it| it.registration_tls(tls.clone()).public_tls(tls.clone()));
    let link_only = Front::with(|it| it.registration_tls(tls));

    let strangers = [both.connector(), both.connector().tls(roots.clone())];
    let strangers = strangers.map(|connector| Engine::start(connector, routes));
    let _engines = [&both, &link_only].map(|front| {
        let connector = front.connector().tls(roots.clone()).server_name("front.test");
        let engine = Engine::start(connector, describe);
        eventually(|| front.gateway.links() == 1);
        engine
    });

    assert!(link_only.connect().send(get("/")).reply().body.contains("secure=false"));
    let address = both.gateway.public_address();
    let curl = Command::new("curl").args(["-sk", &format!("https://{address}/a?b")]).output();
    let seen = String::from_utf8(curl.expect("curl is installed").stdout).unwrap();
    assert!(seen.contains(&format!("{address} secure=true /a?b ")), "{seen}");
    assert!(seen.contains(&format!("host=\"{address}\"")), "{seen}");
    assert!(strangers.iter().all(|engine| engine.connector.registered() == 0));
}

#[test]
fn bad_settings_are_refused_at_the_start() {
    let (reactor, front) = (reactor(), Front::start());
    for (connector, cause) in [
        (front.connector().connection_count(0), "connection-count of at least 1"),
        (front.connector().registration_id("a\r\nb"), "the registration-id must be"),
    ] {
        let error = connector.start(reactor.handle(), std::sync::Arc::new(routes)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
