//! Retries and redirects.

use std::time::{Duration, Instant};

use cofferdam_connector::Body;
use cofferdam_connector::client::{ClientBuilder, ErrorKind, strategy};
use http::Request;

use crate::mock::{Mock, refusing};
use crate::{failure, patient, text};

fn eager() -> ClientBuilder {
    patient().retry(strategy::retry(1, Duration::ZERO))
}

/// Answers every request but the second, on which it closes.
fn closes_on_reuse() -> Mock {
    Mock::start(|visit| {
        visit.number != 1 && visit.answer(200, "Keep-Alive: timeout=60\r\n", "fine")
    })
}

#[test]
fn a_get_that_meets_a_closing_connection_is_retried_on_a_fresh_one() {
    let (server, client) = (closes_on_reuse(), patient().build().unwrap());
    assert_eq!([(); 2].map(|()| text(client.get(server.url("/")))), ["fine"; 2]);
    assert_eq!((server.seen().len(), client.stats().dialled), (3, 2));
}

#[test]
fn a_post_that_may_have_arrived_is_never_sent_again() {
    let (server, client) = (closes_on_reuse(), eager().build().unwrap());
    text(client.get(server.url("/")));
    let error =
        client.send(Request::post(server.url("/")).body("pay").unwrap()).wait().unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::ConnectionLost, true));
    assert!(error.into_unsent().is_none());
    assert_eq!(server.seen().iter().filter(|it| it.starts_with("POST")).count(), 1);
}

#[test]
fn an_unsent_post_is_retried_and_then_given_back_whole() {
    let ((_held, dead), client) = (refusing(), eager().build().unwrap());
    let (mut sender, body) = Body::pipe(None);
    sender.send_blocking("pay".into()).unwrap();
    sender.finish();
    let request = Request::post(format!("http://{dead}/")).header("x-id", 7).body(body).unwrap();
    let error = client.send(request).wait().unwrap_err();
    assert_eq!((error.kind(), client.stats().dialled), (ErrorKind::Connect, 2));
    let (head, body) = error.into_unsent().unwrap().into_parts();
    assert_eq!(
        (&head.headers["x-id"], std::io::read_to_string(body).unwrap()),
        (&7.into(), "pay".into())
    );
}

#[test]
fn retry_after_is_honoured_within_reason() {
    let server = Mock::start(|visit| match visit.path() {
        "/soon" if visit.number > 0 => visit.answer(200, "", "fine"),
        "/soon" => visit.answer(429, "Retry-After: 1\r\n", "wait"),
        "/past" => visit.answer(503, "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT\r\n", "past"),
        _ => visit.answer(503, "Retry-After: 86400\r\n", "tomorrow"),
    });
    let (client, began) = (eager().build().unwrap(), Instant::now());
    assert_eq!(text(client.get(server.url("/soon"))), "fine");
    assert!(began.elapsed() >= Duration::from_secs(1));
    let client = patient().retry(strategy::retry(2, Duration::MAX)).build().unwrap();
    assert_eq!(text(client.get(server.url("/past"))), "past");
    assert_eq!(text(client.get(server.url("/far"))), "tomorrow");
    assert_eq!(text(client.send(Request::post(server.url("/past")).body("").unwrap())), "past");
    assert_eq!(server.seen().len(), 2 + 3 + 1 + 1);
}

#[test]
fn redirects_are_optional_bounded_and_keep_credentials_at_home() {
    let abroad = Mock::plain();
    let away = format!("Location: {}\r\n", abroad.url("/there"));
    let home = Mock::start(move |visit| match visit.path() {
        "/a/keep" => visit.answer(307, "Location: ../b/see?x=1|2#top\r\n", ""),
        "/b/see?x=1|2" => visit.answer(303, &away, ""),
        "/file" => visit.answer(302, "Location: file:///nowhere\r\n", ""),
        _ => visit.answer(301, "Location: /loop\r\n", "moved"),
    });
    assert_eq!(text(patient().build().unwrap().get(home.url("/loop"))), "moved");

    let client = patient().max_redirects(3).build().unwrap();
    let request = Request::post(home.url("/a/keep")).header("authorization", "secret");
    assert_eq!(text(client.send(request.body("form").unwrap())), "/there");
    let second = &home.seen()[2];
    assert!(second.starts_with("POST") && second.contains("secret") && second.ends_with("form"));
    assert_eq!(abroad.seen(), [format!("GET /there HTTP/1.1\r\nHost: {}\r\n\r\n", abroad.address)]);

    assert_eq!(failure(&client, client.get(home.url("/loop"))), ErrorKind::Redirect);
    assert_eq!(home.seen().len(), 3 + 4);
    assert_eq!(failure(&client, client.get(home.url("/file"))), ErrorKind::Redirect);
}
