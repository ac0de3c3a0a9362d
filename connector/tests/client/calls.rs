//! The ways in which a call starts and ends.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use cofferdam_connector::client::{ErrorKind, Outcome, into_tunnel};
use cofferdam_connector::reactor::Reactor;
use cofferdam_connector::{Body, blocking};
use futures_lite::future::{block_on, poll_once};
use http::Request;

use crate::mock::{Mock, refusing};
use crate::{PATIENCE, SHORT, await_rest, drain, eventually, failure, patient, text};

fn get(url: String) -> Request<Body> {
    Request::get(url).body(Body::empty()).unwrap()
}

#[test]
fn a_wait_a_future_and_a_callback_share_one_connection() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    assert_eq!(text(client.get(server.url("?wait"))), "/?wait");
    let response = block_on(client.get(server.url("/future"))).unwrap();
    assert_eq!(response.body().as_bytes().unwrap(), "/future");
    let (sender, outcomes) = mpsc::channel();
    client.send_with(get(server.url("/")), move |outcome| sender.send(outcome).unwrap());
    assert!(matches!(outcomes.iter().collect::<Vec<_>>()[..], [Outcome::Completed(_)]));
    assert_eq!(server.seen()[2], format!("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", server.address));
    assert_eq!(client.stats().dialled, 1);
}

#[test]
fn a_call_stays_on_the_selector_that_made_it() {
    let (server, reactor) = (Mock::plain(), Reactor::builder().io_threads(2).start().unwrap());
    let client = patient().reactor(reactor.handle()).build().unwrap();
    for selector in [0, 1, 1, 0] {
        let (client, handle, url) = (client.clone(), reactor.handle().clone(), server.url("/"));
        let (sender, ran_on) = mpsc::channel();
        reactor.handle().spawn_on(selector, move || async move {
            client.send_with(get(url), move |_| sender.send(handle.current()).unwrap());
        });
        assert_eq!(ran_on.recv().unwrap(), Some(selector));
    }
    assert_eq!(client.stats().dialled, 2);
    let call = client.get(server.url("/stall"));
    drop(reactor);
    assert_eq!(call.wait().unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(client.get(server.url("/")).wait().unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn a_request_that_cannot_be_sent_is_refused_with_the_cause() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    let short = Request::post(server.url("/")).header("content-length", 1).body("two").unwrap();
    for (call, cause) in [
        (client.get("/relative"), "must start with http://"),
        (client.get("not a url"), "invalid uri character"),
        (client.get("http://127.0.0.1:99999/"), "port"),
        (client.get(format!("http://me:secret@{}/", server.address)), "Authorization"),
        (client.send(short), "Content-Length"),
    ] {
        let error = call.wait().unwrap_err();
        assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::InvalidRequest, false));
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(client.stats().dialled, 0);
}

#[test]
fn a_panic_in_a_callback_costs_no_lease_and_no_other_call() {
    let (server, (_held, dead)) = (Mock::plain(), refusing());
    let client = patient().max_connections(1).no_retry().build().unwrap();
    let (sender, ran) = mpsc::channel();
    for url in [server.url("/"), format!("http://{dead}/")] {
        let sender = sender.clone();
        client.send_with(get(url), move |outcome| {
            sender.send(outcome.into_result().is_ok()).unwrap();
            panic!("on purpose");
        });
    }
    assert_eq!(text(client.get(server.url("/after"))), "/after");
    assert_eq!([ran.recv().unwrap(), ran.recv().unwrap()], [true, false]);
    await_rest(&client);
}

#[test]
fn a_slow_name_delays_no_other_and_fails_at_its_own_deadline() {
    let (server, (_held, dead)) = (Mock::plain(), refusing());
    let (address, (_release, gate)) = (server.address, mpsc::channel::<()>());
    let gate = Mutex::new(gate);
    let builder = patient().resolver(move |host, _| match host {
        "slow.test" => Err(std::io::Error::other(gate.lock().unwrap().recv().unwrap_err())),
        "quick.test" => Ok(vec![dead, address]),
        _ => Ok(vec![]),
    });
    let client = builder.clone().build().unwrap();
    let mut slow = client.get("http://slow.test/");
    assert_eq!(text(client.get("http://quick.test/quick")), "/quick");
    assert!(block_on(poll_once(&mut slow)).is_none());
    drop(slow);
    assert_eq!(failure(&client, client.get("http://none.test/")), ErrorKind::Resolve);
    for (builder, kind) in [
        (builder.clone().total_timeout(SHORT), ErrorKind::TotalTimeout),
        (builder.connect_timeout(SHORT), ErrorKind::ConnectTimeout),
    ] {
        let client = builder.build().unwrap();
        assert_eq!(failure(&client, client.get("http://slow.test/")), kind);
    }
}

#[test]
fn the_response_timeout_spares_a_slow_source_but_not_a_deaf_server() {
    let (server, client) = (Mock::plain(), patient().response_timeout(SHORT).build().unwrap());
    let (mut sender, body) = Body::pipe(Some(1));
    let mut call = client.send(Request::put(server.url("/stall")).body(body).unwrap());
    std::thread::sleep(SHORT * 3);
    assert!(block_on(poll_once(&mut call)).is_none());
    sender.send_blocking("x".into()).unwrap();
    sender.finish();
    assert_eq!(failure(&client, call), ErrorKind::ResponseTimeout);

    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let request = Request::put(format!("http://{}/", deaf.local_addr().unwrap()));
    let call = client.send(request.body(vec![0; 64 << 20]).unwrap());
    assert_eq!(failure(&client, call), ErrorKind::ResponseTimeout);
}

#[test]
fn an_interrupt_cancels_the_call() {
    let (server, client) =
        (Mock::plain(), patient().response_timeout(Duration::MAX).build().unwrap());
    blocking::supervise(|_, abort| {
        abort.abort();
        Box::new(())
    });
    assert_eq!(failure(&client, client.get(server.url("/stall"))), ErrorKind::Interrupted);
}

#[test]
fn an_abandoned_call_keeps_its_lease_until_the_server_answers() {
    let (answer, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let server =
        Mock::start(move |visit| gate.lock().unwrap().recv().is_ok() && visit.answer(200, "", ""));
    let client = patient().response_timeout(SHORT).abandon_hold(PATIENCE).build().unwrap();
    let call = client.get(server.url("/"));
    let handle = call.handle();
    assert_eq!(call.wait().unwrap_err().kind(), ErrorKind::ResponseTimeout);
    std::thread::sleep(SHORT);
    assert!(block_on(poll_once(handle.settled())).is_none());
    assert_eq!(client.stats().leased, 1);
    answer.send(()).unwrap();
    block_on(handle.settled());
    assert_eq!((client.stats().leased, client.stats().idle), (0, 1));

    let call = client.get(server.url("/"));
    eventually(|| server.seen().len() == 2);
    call.handle().abort();
    block_on(call.handle().settled());
    eventually(|| client.stats().leased + client.stats().idle == 0);

    let client = patient().response_timeout(SHORT).abandon_hold(SHORT).build().unwrap();
    assert_eq!(failure(&client, client.get(server.url("/"))), ErrorKind::ResponseTimeout);
}

#[test]
fn a_close_finishes_what_it_can_and_fails_the_rest() {
    let (server, builder) = (Mock::plain(), patient().max_connections(1));
    let client = builder.clone().build().unwrap();
    let calls = ["/a", "/b"].map(|path| client.get(server.url(path)));
    assert!(client.close(PATIENCE));
    assert_eq!(calls.map(text), ["/a", "/b"]);
    assert_eq!(client.stats().idle, 0);
    assert_eq!(failure(&client, client.get(server.url("/"))), ErrorKind::Closed);

    let client = builder.clone().build().unwrap();
    let calls = [(); 3].map(|()| client.get(server.url("/stall")));
    assert!(!client.close(SHORT));
    assert_eq!(calls.map(|call| failure(&client, call)), [ErrorKind::Closed; 3]);

    let outlives_its_client = builder.build().unwrap().get(server.url("/c"));
    assert_eq!(text(outlives_its_client), "/c");
}

#[test]
fn a_cancel_reaches_a_body_that_is_still_arriving() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    let call = client.get(server.url("/half"));
    let (handle, response) = (call.handle(), call.wait().unwrap());
    handle.cancel();
    assert_eq!(drain(response.into_body()).unwrap_err().kind(), ErrorKind::Cancelled);
    await_rest(&client);
}

#[test]
fn a_101_hands_over_the_connection_with_the_bytes_that_followed_it() {
    let server = Mock::start(|visit| {
        visit.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: echo\r\n\r\nearly ");
        let said = std::io::read_to_string(&mut *visit.stream).unwrap();
        visit.stream.get_mut().write_all(said.as_bytes()).is_err()
    });
    let client = patient().build().unwrap();
    let request = Request::get(server.url("/")).header("connection", "upgrade");
    let response = client.send(request.header("upgrade", "echo").body("").unwrap()).wait();
    let (mut to_server, mut from_server) = into_tunnel(response.unwrap()).unwrap();
    eventually(|| client.stats().leased + client.stats().idle == 0);
    to_server.send_blocking("late".into()).unwrap();
    to_server.finish();
    let mut heard = String::new();
    from_server.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "early late");
}
