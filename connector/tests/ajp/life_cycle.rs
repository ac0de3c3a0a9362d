//! Limits, departures and the drain.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use cofferdam_connector::server::ajp::Ajp;
use cofferdam_connector::server::{Inbound, Limits, Service};

use crate::front::{CPING, Front, Packet, data, get, post};
use crate::support::{Fixture, PATIENCE};
use crate::{ajp, routes, start};

const SHORT: Duration = Duration::from_millis(200);

fn with_limits(adjust: impl FnOnce(&mut Limits)) -> Fixture {
    let mut limits = Limits::default();
    adjust(&mut limits);
    Fixture::serving(Service::new(ajp()).limits(limits))
}

#[test]
fn each_limit_ends_what_passes_it() {
    let server = with_limits(|limits| limits.head_timeout = SHORT);
    assert_eq!(Front::of(&server).send(&get("/").bytes()[..9]).next(), Packet::Closed);

    let server = with_limits(|limits| limits.idle_timeout = SHORT);
    assert_eq!(Front::of(&server).next(), Packet::Closed);

    let server = with_limits(|limits| limits.max_body_size = 10);
    assert_eq!(Front::of(&server).ask(post("/echo", 11)).status, 413);

    let server = with_limits(|limits| limits.stall_timeout = SHORT);
    let (mut not_reading, mut not_sending) = (Front::of(&server), Front::of(&server));
    not_reading.send(get("/endless").bytes()).next();
    assert_eq!(not_sending.ask(post("/echo", 10)).status, 408);
    server.await_connections(0);
}

#[test]
fn at_the_connection_limit_an_idle_one_closes_and_a_busy_one_stays() {
    let server = with_limits(|limits| limits.max_connections = 2);
    let (mut busy, mut idle) = (Front::of(&server), Front::of(&server));
    busy.send(get("/flush").bytes()).next();
    idle.ask(get("/"));
    assert_eq!(Front::of(&server).ask(get("/new")).body, "/new");
    assert_eq!(idle.next(), Packet::Closed);
    server.await_connections(1);
}

#[test]
fn a_dispatcher_hears_of_a_hangup_and_of_each_delivery() {
    let (report, reports) = mpsc::channel();
    let server = Fixture::serving(Service::new(Ajp::new(Arc::new(move |request: Inbound| {
        let report = report.clone();
        async move {
            if request.head.uri == "/gone" {
                request.hangup.clone().await;
            }
            routes(request)
                .await
                .on_delivery(move |it| report.send((it.bytes, it.complete)).unwrap())
        }
    }))));
    Front::of(&server).ask(get("/whole"));
    assert_eq!(reports.recv_timeout(PATIENCE), Ok((6, true)));
    Front::of(&server).ask(get("/broken"));
    assert_eq!(reports.recv_timeout(PATIENCE), Ok((4, false)));
    Front::of(&server).send(get("/gone").bytes());
    assert_eq!(reports.recv_timeout(PATIENCE).unwrap().0, 5);
}

#[test]
fn a_reset_drops_a_request_that_has_no_answer_yet() {
    let server = start();
    let mut front = Front::of(&server);
    front.send([CPING, &get("/never").bytes()].concat()).0.peek(&mut [0]).unwrap();
    // Closing with the CPong unread resets the connection.
    drop(front);
    server.await_connections(0);
}

#[test]
fn a_drain_answers_what_has_arrived_and_then_allows_no_reuse() {
    let server = start();
    let [mut idle, mut uploading, mut halfway, mut pinging] = [(); 4].map(|()| Front::of(&server));
    idle.ask(get("/"));
    uploading.send(post("/echo", 2).bytes());
    let request = get("/halfway").bytes();
    halfway.send(&request[..9]);
    pinging.send(&CPING[..2]);

    let connections = server.listener.close();
    assert_eq!(idle.next(), Packet::Closed);
    assert_eq!(pinging.send(&CPING[2..]).next(), Packet::Closed);
    for last in [uploading.send(data(b"hi")).reply(), halfway.send(&request[9..]).reply()] {
        assert_eq!((last.status, last.reuse), (200, Some(false)));
    }
    assert!(connections.wait_closed(PATIENCE));
}
