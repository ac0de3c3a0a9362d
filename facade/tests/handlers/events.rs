//! Server-sent events, and reading an endless stream from a test server.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc;
use std::time::Duration;

use cofferdam::sse::{self, Event};
use cofferdam::{App, Handler, Outcome, Responder, Server, handler_fn, http};

use crate::serve;
use crate::support::{Client, PATIENCE, eventually};

fn subscriptions() -> (impl Handler, impl Fn() -> sse::Sender) {
    let (subscribed, subscribers) = mpsc::channel();
    let handler = handler_fn(move |request| {
        let (sender, response) = sse::channel(&request);
        subscribed.send(sender)?;
        Ok(response)
    });
    (handler, move || subscribers.recv_timeout(PATIENCE).unwrap())
}

#[test]
fn no_text_can_end_an_event_or_add_a_field() {
    let event = Event::new("a\n\nevent: b\r\nc\rd\n").name("x\ndata: y").id("7\r");
    assert_eq!(
        event.retry(Duration::from_secs(2)).to_string(),
        "event: x data: y\nid: 7 \nretry: 2000\n\
         data: a\ndata: \ndata: event: b\ndata: c\ndata: d\ndata: \n\n"
    );
}

#[test]
fn streams_hold_no_worker_and_end_with_their_sender_their_client_or_a_drain() {
    let (handler, next) = subscriptions();
    let (server, address) = serve(handler);
    let [mut finished, left, mut drained] = [(); 3].map(|()| {
        let (mut client, sender) = (Client::asking(address, "/"), next());
        assert_eq!(client.head().unwrap().header("content-type"), Some("text/event-stream"));
        sender.send(&Event::new("hello")).unwrap();
        assert_eq!(client.chunk().unwrap().unwrap(), "data: hello\n\n");
        (client, sender)
    });
    drop((finished.1, left.0));
    assert_eq!(finished.0.chunk().unwrap(), None);
    eventually("only one stream is left", || server.in_flight() == 1);
    assert!(left.1.send(&Event::new("")).is_err());
    assert_eq!(server.shutdown(), Outcome::Idle);
    assert_eq!(drained.0.chunk().unwrap(), None);
}

#[test]
fn a_client_that_does_not_read_is_cut_off_and_never_blocks_the_sender() {
    let (handler, next) = subscriptions();
    let (_server, address) = serve(handler);
    let (mut client, sender) = (Client::asking(address, "/"), next());
    let event = Event::new("x".repeat(10_000));
    let accepted = (0..10_000).take_while(|_| sender.send(&event).is_ok()).count();
    assert!((100..10_000).contains(&accepted), "{accepted}");
    assert!(client.try_reply().is_err(), "the stream looks complete");
}

#[test]
fn a_test_server_reads_an_endless_stream_and_leaves_it() {
    let endless = |_, responder: Responder| {
        let mut body = responder.stream(http::Response::new(()));
        let _left = (1..).try_for_each(|number| writeln!(body, "{number}").and(body.flush()));
    };
    let server = Server::builder().app(App::new("app", "/").handler("/", endless)).test().unwrap();
    let body = server.open(http::Request::new("")).unwrap().into_body();
    let lines: Vec<_> = BufReader::new(body).lines().take(3).map(Result::unwrap).collect();
    assert_eq!(lines, ["1", "2", "3"]);
    eventually("the handler has returned", || {
        server.in_flight() == 0 && server.threads().iter().all(|it| it.request.is_none())
    });
}
