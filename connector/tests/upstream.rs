//! Calls to upstreams: what a server sees when one is given up, and what comes before an answer.
#![cfg(all(feature = "tls", feature = "http2"))]

mod support;

use std::future::poll_fn;
use std::io::{ErrorKind::ConnectionReset, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, mpsc};
use std::thread;

use cofferdam_connector::reactor::{Reactor, timeout};
use cofferdam_connector::server::{Answer, Http, Inbound, Service};
use cofferdam_connector::upstream::{Address, Call, Endpoint, ErrorKind};
use cofferdam_connector::{Body, BodyError, ClientTls, ServerTls};
use futures_lite::FutureExt;
use http::{Request, Response};
use support::{Fixture, PATIENCE, get};

/// More than the sockets' buffers hold.
const LONG: usize = 8_000_000;

fn on_selector<T: Send + 'static>(task: impl AsyncFnOnce() -> T + Send + 'static) -> T {
    let (reactor, (sender, result)) = (Reactor::builder().start().unwrap(), mpsc::channel());
    reactor.handle().spawn(|| async move { sender.send(timeout(PATIENCE, task()).await).unwrap() });
    result.recv().unwrap().expect("it ends in time")
}

fn endpoint(url: String) -> Endpoint {
    Endpoint::new(&Address::Url(url.parse().unwrap())).unwrap()
}

async fn post(endpoint: &Endpoint, body: Body) -> Call {
    let (head, ()) = Request::post("/").body(()).unwrap().into_parts();
    endpoint.connect(PATIENCE).await.unwrap().send(&head, body)
}

/// Gives up a long upload before its first byte, and returns the answer that still comes.
fn answer_after_abandoning(endpoint: Endpoint) -> String {
    on_selector(async move || {
        let mut call = post(&endpoint, vec![0; LONG].into()).await;
        call.abandon();
        poll_fn(|cx| call.poll_head(cx)).await.unwrap();
        let answer = poll_fn(|cx| call.poll_chunk(cx)).await.unwrap().unwrap();
        assert!(call.has_ended() && call.into_connection().is_none());
        String::from_utf8(answer.into()).unwrap()
    })
}

#[test]
fn an_abandoned_request_is_sent_whole_then_half_closed_and_its_answer_still_read() {
    let service = || {
        Service::new(Http::new(Arc::new(|mut request: Inbound| async move {
            let mut length = 0;
            while let Some(chunk) = request.upload.chunk().await.unwrap() {
                length += chunk.len();
            }
            request.hangup.await;
            Answer::from(Response::new(length.to_string().into()))
        })))
    };
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let tls = ServerTls::from_pem(certificate.as_bytes(), key.as_bytes()).unwrap();
    let roots = ClientTls::from_pem(certificate.as_bytes()).unwrap();
    for (scheme, service) in [("http", service()), ("https", service().tls(&tls))] {
        let server = Fixture::serving(service);
        let endpoint = endpoint(format!("{scheme}://{}", server.listener.address())).tls(&roots);
        assert_eq!(answer_after_abandoning(endpoint), LONG.to_string(), "{scheme}");
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert!(stream.read_to_end(&mut Vec::new()).unwrap() > LONG);
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nlate").unwrap();
    });
    assert_eq!(answer_after_abandoning(Endpoint::new(&Address::Unix(path)).unwrap()), "late");
}

#[test]
fn an_abandoned_stream_is_reset_and_its_connection_kept() {
    let (sender, handlers) = mpsc::channel();
    let server = Fixture::serving(Service::new(Http::new(Arc::new(move |request: Inbound| {
        let (running, ended) = mpsc::channel::<()>();
        sender.send(ended).unwrap();
        async move {
            let _running = running;
            request.connection.send_interim(early_hints());
            std::future::pending::<Answer>().await
        }
    }))));
    let endpoint = endpoint(format!("http://{}", server.listener.address())).http2();
    on_selector(async move || {
        let (mut call, (begun, has_begun)) =
            (post(&endpoint, Body::empty()).await, mpsc::channel());
        poll_fn(|cx| {
            assert!(call.poll_head_with(cx, |_| begun.send(()).unwrap()).is_pending());
            has_begun.try_recv().map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await;
        call.abandon();
        let error = poll_fn(|cx| call.poll_head(cx)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        let handler = handlers.recv().unwrap();
        while handler.try_recv() == Err(mpsc::TryRecvError::Empty) {
            futures_lite::future::yield_now().await;
        }
        assert!(call.into_connection().is_some());
    });
}

#[test]
fn a_body_that_fails_or_runs_over_never_makes_a_whole_request() {
    for (length, chunks, finishes) in [
        (Some(9), &["half"][..], true),
        (Some(4), &["ha", "lf"], false),
        (Some(4), &["half", "more"], true),
        (None, &["half"], false),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = endpoint(format!("http://{}", listener.local_addr().unwrap()));
        on_selector(async move || {
            let (mut sender, body) = Body::pipe(length);
            let mut call = post(&endpoint, body).await;
            let failed = poll_fn(|cx| {
                assert!(call.poll_head(cx).is_pending());
                call.take_body_error().map_or(std::task::Poll::Pending, std::task::Poll::Ready)
            });
            let source = async move {
                for chunk in chunks {
                    sender.send((*chunk).into()).await.unwrap();
                    futures_lite::future::yield_now().await;
                }
                if finishes {
                    sender.finish()
                } else {
                    sender.fail(BodyError::TooSlow)
                }
                std::future::pending().await
            };
            failed.or(source).await;
        });
        let mut received = Vec::new();
        let end = listener.accept().unwrap().0.read_to_end(&mut received);
        assert_eq!(end.unwrap_err().kind(), ConnectionReset, "{chunks:?}");
        let is_whole = if length == Some(4) { &b"half"[..] } else { b"0\r\n\r\n" };
        assert!(!received.ends_with(is_whole), "{chunks:?}");
    }
}

fn early_hints() -> http::response::Parts {
    let hints = Response::builder().status(103).header("link", "</a.css>");
    hints.header("connection", "close").body(()).unwrap().into_parts().0
}

#[test]
fn interim_responses_reach_http_11_and_http_2_and_their_number_is_bounded() {
    let server =
        Fixture::serving(Service::new(Http::new(Arc::new(|request: Inbound| async move {
            (0..40).for_each(|_| request.connection.send_interim(early_hints()));
            if request.head.uri == "/wait" {
                request.hangup.await;
            }
            Answer::from(Response::new("done".into()))
        }))));
    let url = format!("http://{}", server.listener.address());
    for endpoint in [endpoint(url.clone()), endpoint(url).http2()] {
        let links = on_selector(async move || {
            let (mut call, mut links) = (post(&endpoint, Body::empty()).await, Vec::new());
            let mut note = |head: http::response::Parts| links.push(head.headers["link"].clone());
            assert_eq!(poll_fn(|cx| call.poll_head_with(cx, &mut note)).await.unwrap().status, 200);
            links
        });
        assert_eq!(links, ["</a.css>"; 32]);
    }
    let hints = server.connect().send(get("/wait")).reply().head;
    assert_eq!(hints, "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n");
    assert_eq!(server.connect().send("GET / HTTP/1.0\r\n\r\n").reply().body, "done");
}
