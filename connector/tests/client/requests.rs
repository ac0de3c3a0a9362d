//! Building a request: methods, query, headers, JSON and its own timeout.

use std::sync::mpsc;
use std::thread;

use cofferdam_connector::client::{Client, ErrorKind};
use http::{HeaderMap, HeaderName, Method, Request};

use crate::mock::Mock;
use crate::{PATIENCE, SHORT, drain, failure, patient, text};

#[test]
fn each_method_is_sent_with_its_body() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    let url = server.url("/");
    for request in [client.post(&url), client.put(&url), client.patch(&url), client.delete(&url)] {
        text(request.body("tea").send());
    }
    text(client.send(Request::post(&url).body(()).unwrap()));
    text(client.head(&url).send());
    let seen = server.seen();
    let methods = Vec::from_iter(seen.iter().map(|it| it.split(' ').next().unwrap()));
    assert_eq!(methods, ["POST", "PUT", "PATCH", "DELETE", "POST", "HEAD"]);
    assert!(seen[..4].iter().all(|request| request.ends_with("\r\n\r\ntea")), "{seen:?}");
}

#[test]
fn a_query_is_escaped_and_added_to_that_of_the_url() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    for (path, sent) in [("", "/?"), ("/a?", "/a?"), ("/a?b=%2F", "/a?b=%2F&"), ("/a#top", "/a?")] {
        let request = client.request(Method::GET, server.url(path));
        let target = text(request.query("q", "é &=#+").query("page", 2).send());
        assert_eq!(target, format!("{sent}q=%C3%A9+%26%3D%23%2B&page=2"));
    }
}

#[test]
fn a_mistake_fails_the_call_and_sends_nothing() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    for request in [
        client.post("no url"),
        client.post(server.url("/")).header("x-note", "a\r\nb: c"),
        client.post(server.url("/")).header("a b", "c"),
        client.post(server.url("/")).query("q", "x".repeat(70_000)),
    ] {
        let error = request.send().wait().unwrap_err();
        assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::InvalidRequest, false));
    }
    assert!(server.seen().is_empty());
}

#[test]
fn default_headers_yield_to_a_requests_own_and_a_secret_stays_with_its_origin() {
    let other = Mock::plain();
    let location = format!("Location: {}\r\n", other.url("/"));
    let first = Mock::start(move |visit| visit.answer(302, &location, ""));
    let defaults = [("authorization", "secret"), ("accept", "a"), ("accept", "b"), ("via", "v")];
    let defaults = defaults.map(|(name, it)| (HeaderName::from_static(name), it.parse().unwrap()));
    let client = patient().default_headers(HeaderMap::from_iter(defaults)).max_redirects(1);
    text(client.build().unwrap().post(first.url("/")).header("via", "own").send());
    let request = &first.seen()[0];
    for line in ["Authorization: secret\r\n", "Accept: a\r\nAccept: b\r\n", "Via: own\r\n"] {
        assert!(request.contains(line), "{request}");
    }
    assert!(!request.contains("Via: v\r\n") && !other.seen()[0].contains("secret"));
}

#[test]
fn a_requests_timeout_may_be_shorter_or_longer_than_the_clients() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    let call = client.post(server.url("/stall")).timeout(SHORT).send();
    assert_eq!(failure(&client, call), ErrorKind::TotalTimeout);

    let slow = Mock::start(|visit| {
        for part in ["HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", "ok"] {
            thread::sleep(2 * SHORT);
            visit.write(part);
        }
        true
    });
    let hasty = Client::builder().response_timeout(SHORT).read_timeout(SHORT).total_timeout(SHORT);
    assert_eq!(text(hasty.build().unwrap().post(slow.url("/")).timeout(PATIENCE).send()), "ok");
}

#[cfg(feature = "json")]
#[test]
fn json_goes_out_and_comes_back() {
    let server = Mock::start(|visit| {
        let body = visit.request.split_once("\r\n\r\n").unwrap().1.to_owned();
        visit.answer(200, "", body)
    });
    let client = patient().build().unwrap();
    let echo = || client.post(server.url("/")).json(&["tea"]).send().wait().unwrap().into_body();
    assert_eq!(echo().json_blocking::<Vec<String>>().unwrap(), ["tea"]);
    assert_eq!(echo().json_blocking::<u32>().unwrap_err().kind(), ErrorKind::Decode);
    assert!(server.seen()[0].contains("Content-Type: application/json\r\n"));
}

#[test]
fn an_interrupt_of_any_pools_task_ends_its_wait_for_a_head_or_a_body() {
    let pool = cofferdam_pool::Pool::builder("calls").workers(1..=1).build().unwrap();
    for path in ["/stall", "/half"] {
        let (server, client) = (Mock::plain(), patient().build().unwrap());
        let (call, (started, has_started)) = (client.get(server.url(path)), mpsc::channel());
        let task = pool.submit(move || {
            if path == "/stall" {
                started.send(()).unwrap();
            }
            let body = call.wait()?.into_body();
            started.send(()).unwrap();
            drain(body)
        });
        let task = task.unwrap();
        has_started.recv().unwrap();
        task.interrupt();
        assert_eq!(task.join().unwrap().unwrap_err().kind(), ErrorKind::Interrupted, "{path}");
    }
}
