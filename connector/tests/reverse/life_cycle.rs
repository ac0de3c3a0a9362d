//! Either end stops, and no request is lost.

use std::io::BufRead;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use cofferdam_connector::server::reverse::Connector;
use cofferdam_connector::server::{Answer, Inbound, Limits};

use crate::support::{Client, PATIENCE, eventually, get, post, routes};
use crate::{Engine, Front, MockGateway, any_port, read_head, secret};

const ACCEPTED: &str = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: cofferdam-reverse/1\r\n\r\n";
const GOODBYE: &str = "HTTP/1.1 199 Goodbye\r\n\r\n";

fn forwarded_post(path: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: a\r\nCofferdam-Peer: 192.0.2.1:1 192.0.2.2:2 http\r\n\
         Content-Length: 5\r\n\r\norder"
    )
}

#[test]
fn the_engine_answers_a_request_that_crosses_its_goodbye() {
    let (front, engine) = MockGateway::with_engine(Limits::default());
    let (mut link, _) = front.accept();
    link.send(ACCEPTED);
    let links = engine.connector.close();
    assert_eq!(read_head(&mut link), GOODBYE);
    let reply = link.send(forwarded_post("/echo")).reply();
    assert!(reply.body == "order" && reply.head.contains("Connection: close"), "{reply:?}");
    assert!(links.wait_closed(PATIENCE));
}

#[test]
fn the_engine_answers_a_request_on_a_link_that_was_registering_when_the_drain_began() {
    let (front, engine) = MockGateway::with_engine(Limits::default());
    let (mut link, _) = front.accept();
    let links = engine.connector.close();
    assert_eq!(link.send(ACCEPTED.to_owned() + &forwarded_post("/echo")).reply().body, "order");
    assert!(links.wait_closed(PATIENCE));
}

#[test]
fn the_engine_announces_that_an_unread_upload_ends_the_link() {
    let (front, _engine) = MockGateway::with_engine(Limits::default());
    let (mut link, _) = front.accept();
    link.send(ACCEPTED).send(forwarded_post("/endless"));
    assert!(read_head(&mut link).contains("Connection: close"));
}

#[test]
fn the_gateway_closes_an_idle_link_on_a_goodbye_and_skips_one_that_crossed_a_request() {
    let front = Front::start();
    let mut link = front.link_by_hand();
    link.send(GOODBYE);
    eventually(|| front.gateway.links() == 0);

    let (mut link, mut client) = (front.link_by_hand(), front.connect());
    client.send(post("/", 0));
    read_head(&mut link);
    link.send(format!("{GOODBYE}HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone{GOODBYE}"));
    assert_eq!(client.reply().body, "done");
    eventually(|| front.gateway.links() == 0);
}

#[test]
fn two_engines_restart_in_turn_and_every_post_runs_exactly_once() {
    let (front, runs) = (Front::start(), Arc::<AtomicUsize>::default());
    let start = || {
        let runs = Arc::clone(&runs);
        front.engine(4, move |request: Inbound| {
            runs.fetch_add(1, SeqCst);
            routes(request)
        })
    };
    let (mut engines, done) = (vec![start(), start()], AtomicBool::new(false));
    let address = front.gateway.public_address();
    let answers: usize = thread::scope(|scope| {
        let load = |pause| {
            let (mut client, began) = (Client::connect(address), Instant::now());
            let going = |_: &usize| !done.load(SeqCst) && began.elapsed() < 3 * PATIENCE;
            let order = |number| {
                let body = format!("order {number}");
                assert_eq!(client.send(post("/echo", body.len()) + &body).reply().body, body);
                thread::sleep(Duration::from_millis(pause));
            };
            (0..).take_while(going).map(order).count()
        };
        let clients = [0, 0, 0, 1, 3, 7].map(|pause| scope.spawn(move || load(pause)));
        for _ in 0..20 {
            let before = runs.load(SeqCst);
            eventually(|| runs.load(SeqCst) > before + 50);
            engines.remove(0).stop();
            engines.push(start());
        }
        done.store(true, SeqCst);
        clients.map(|client| client.join().unwrap()).iter().sum()
    });
    assert_eq!(runs.load(SeqCst), answers);
}

#[test]
fn a_closing_gateway_answers_running_and_queued_requests() {
    let mut front = Front::start();
    let (mut link, mut clients) = (front.link_by_hand(), [front.connect(), front.connect()]);
    clients[0].send(get("/"));
    read_head(&mut link);
    clients[1].send(get("/slow"));
    eventually(|| front.gateway.queued() == 1);

    let draining = front.gateway.close();
    assert!(TcpStream::connect(front.gateway.public_address()).is_err());
    let engine = front.engine(1, routes);
    link.send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nslow");
    for client in &mut clients {
        let reply = client.reply();
        assert!(reply.body == "slow" && reply.head.contains("Connection: close"), "{reply:?}");
    }
    assert!(draining.wait_closed(PATIENCE));
    drop(front.gateway);
    eventually(|| engine.connector.registered() == 0);
}

#[test]
fn a_link_has_the_limits_of_a_listener_but_no_idle_timeout() {
    let mut limits = Limits::default();
    (limits.idle_timeout, limits.max_body_size) = (Duration::from_millis(1), 4);
    let (front, _engine) = MockGateway::with_engine(limits);
    let (mut link, _) = front.accept();
    link.send(ACCEPTED);
    thread::sleep(Duration::from_millis(200));
    assert_eq!(link.send(get("/")).reply().status, 400, "a request must name its client");
    assert_eq!(link.send(forwarded_post("/echo")).reply().status, 413);
}

#[test]
fn a_long_response_stays_in_flight_until_the_gateway_confirms_that_it_has_read_it() {
    let gateway = MockGateway(TcpListener::bind(any_port()).unwrap());
    let (report, delivered) = mpsc::channel();
    let dispatcher = move |_: Inbound| {
        let report = report.clone();
        let answer = Answer::from(http::Response::new("x".repeat(200_000).into()));
        async { answer.on_delivery(move |delivery| report.send(delivery.complete).unwrap()) }
    };
    let port = gateway.0.local_addr().unwrap().port();
    let _engine = Engine::start(Connector::builder("127.0.0.1", port, secret()), dispatcher);
    let (mut link, _) = gateway.accept();
    link.send(ACCEPTED.replace("\r\n\r\n", "\r\nCofferdam-Confirms: 1\r\n\r\n"));
    link.send("GET / HTTP/1.1\r\nHost: a\r\nCofferdam-Peer: 192.0.2.1:1 192.0.2.2:2 http\r\n\r\n");
    assert_eq!(link.reply().body.len(), 200_000);
    assert!(delivered.recv_timeout(Duration::from_millis(200)).is_err());
    link.send("\r\n");
    assert_eq!(delivered.recv_timeout(PATIENCE), Ok(true));
}

#[test]
fn the_gateway_confirms_a_long_response_and_no_short_one() {
    let front = Front::start();
    let (mut link, mut client) = (front.link_by_hand(), front.connect());
    for length in [10, 200_000] {
        client.send(get("/"));
        assert!(read_head(&mut link).starts_with("GET / "));
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n");
        link.send(head + &"x".repeat(length));
        assert_eq!(client.reply().body.len(), length);
    }
    let mut line = String::new();
    link.0.read_line(&mut line).unwrap();
    assert_eq!(line, "\r\n");
}
