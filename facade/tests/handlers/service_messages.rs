//! What passes between a client and an axum router inside the engine.

use std::io;
use std::net::{Shutdown, SocketAddr};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{ConnectInfo, Extension, OriginalUri, Path};
use axum::http::{StatusCode, Uri};
use axum::routing::{get as route, post};
use cofferdam::{App, Outcome, Request, RequestInfo, Responder, Server, TowerService, Workers};
use futures_lite::{StreamExt, stream};
use tokio::runtime::Runtime;
use tower_http::cors::CorsLayer;

use crate::service_places::Rig;
use crate::support::{Client, get};

fn rig(router: Router) -> Rig {
    Rig::start(router, Workers::new(0..=1).queue(0))
}

#[test]
fn a_router_sees_the_canonical_path_below_its_uri_and_who_asks() {
    let describe = async |Path(name): Path<String>,
                          uri: Uri,
                          OriginalUri(original),
                          ConnectInfo(client): ConnectInfo<SocketAddr>,
                          Extension(info): Extension<RequestInfo>| {
        format!("{name} {uri} {original} {} {}", client.ip(), info.pool())
    };
    let router =
        Router::new().route("/", route(async || "root")).route("/a:b/{name}", route(describe));
    let runtime = Runtime::new().unwrap();
    let app = App::new("shop", "/shop")
        .handler(
            "/v1",
            TowerService::new(router.layer(CorsLayer::permissive()), runtime.handle().clone()),
        )
        .group("names", ["/v1/a:b"], Workers::new(0..=1));
    let server = Server::builder().app(app).test().unwrap();
    let root = server.get("/shop/v1").unwrap();
    assert_eq!(root.body(), "root");
    assert_eq!(root.headers()["access-control-allow-origin"], "*");
    let target = "/shop/v1/x/../%61:b/t%C3%A9%3F%2541?q=%20";
    assert_eq!(
        *server.get(target).unwrap().body(),
        format!("té?%41 /a:b/t%C3%A9%3F%2541?q=%20 {target} 127.0.0.1 context/shop/names")
    );
}

#[test]
fn bodies_stream_both_ways_at_once() {
    let rig = rig(Router::new().route("/", post(async |body: Body| body)));
    let mut client = Client::connect(rig.address);
    client.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
    assert_eq!(client.head().unwrap().status, 200);
    for word in ["ping", "pong"] {
        assert_eq!(client.send(format!("4\r\n{word}\r\n")).chunk().unwrap().unwrap(), word);
    }
    assert_eq!(client.send("0\r\n\r\n").chunk().unwrap(), None);
}

#[test]
fn large_bodies_arrive_whole_and_the_place_is_free_for_the_next_request() {
    let pieces =
        async || Body::from_stream(stream::repeat("0123456789").take(30_000).map(io::Result::Ok));
    let router = Router::new().route("/", post(async |body: Bytes| body).get(pieces));
    let (rig, text) = (rig(router), "0123456789".repeat(30_000));
    let mut client = Client::connect(rig.address);
    for _ in 0..10 {
        assert!(client.send(crate::post(text.len()) + &text).reply().body == text);
        assert!(client.ask("/").reply().body == text);
    }
    assert_eq!(client.send(crate::post(usize::MAX / 4)).reply().status, 413);
}

#[test]
fn a_half_closed_client_gets_its_answer() {
    let rig = rig(Router::new().fallback(async || "hello"));
    assert_eq!(get(rig.address, "/").body, "hello");
    crate::support::eventually("an answer came in time", || {
        let mut client = Client::asking(rig.address, "/");
        client.0.get_ref().shutdown(Shutdown::Write).unwrap();
        client.reply().body == "hello"
    });
}

#[test]
fn a_panic_or_a_failed_body_costs_no_place_and_never_looks_complete() {
    async fn panics() {
        panic!("as asked")
    }
    let breaks = async |Path(how): Path<String>| {
        let end = stream::once_future(async move {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            assert_eq!(how, "error", "as asked");
            Err(io::Error::other("the disk is on fire"))
        });
        Body::from_stream(stream::once(Ok("start")).chain(end))
    };
    let router = Router::new().route("/panic", route(panics)).route("/body/{how}", route(breaks));
    let rig = rig(router.route("/switch", route(async || StatusCode::SWITCHING_PROTOCOLS)));
    for _ in 0..3 {
        for path in ["/panic", "/switch"] {
            assert_eq!(
                get(rig.address, path).body,
                "500 Internal Server Error: the handler failed\n"
            );
        }
        for path in ["/body/error", "/body/panic"] {
            assert!(Client::asking(rig.address, path).try_reply().is_err(), "{path}");
            rig.await_places(0);
        }
    }
}

#[test]
fn a_runtime_that_has_shut_down_is_a_503() {
    let service = TowerService::new(Router::new(), Runtime::new().unwrap().handle().clone());
    let server = Server::builder().app(App::new("app", "/").handler("/", service)).test().unwrap();
    let body = server.get("/").unwrap().into_body();
    assert_eq!(body, "503 Service Unavailable: the service's runtime has shut down\n");
}

#[test]
fn a_blocking_handler_can_wrap_a_service() {
    let runtime = Runtime::new().unwrap();
    let greet =
        async |Extension(user): Extension<&'static str>, text: String| format!("{user} {text}");
    let service = TowerService::new(Router::new().fallback(greet), runtime.handle().clone());
    let (_server, address) = crate::serve(move |mut request: Request, responder: Responder| {
        request.extensions_mut().insert("ada");
        cofferdam::Handler::handle(&service, request, responder);
    });
    for _ in 0..3 {
        assert_eq!(Client::connect(address).send(crate::post(2) + "hi").reply().body, "ada hi");
    }
}

#[test]
fn axums_websockets_hold_no_place_close_cleanly_and_end_with_a_drain() {
    async fn echo(mut socket: WebSocket) {
        _ = socket.send(Message::text("welcome")).await;
        while let Some(Ok(message)) = socket.recv().await {
            if let Message::Binary(_) = message {
                _ = socket.send(message).await;
            }
        }
    }
    let accept = async |upgrade: WebSocketUpgrade| {
        // Long enough for the listener to drop its codec.
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        upgrade.on_upgrade(echo)
    };
    let rig = rig(Router::new().route("/", route(accept)));
    let [mut closed, mut drained] = [(); 2].map(|()| {
        let mut socket = crate::upgrades::websocket(rig.address);
        assert_eq!(socket.read().unwrap(), "welcome".into());
        for length in [1, 3 << 20] {
            socket.send(vec![7; length].into()).unwrap();
            assert!(socket.read().unwrap() == vec![7; length].into());
        }
        socket
    });
    let refused = tungstenite::connect(format!("ws://{}/missing", rig.address)).unwrap_err();
    assert!(matches!(refused, tungstenite::Error::Http(response) if response.status() == 404));
    closed.close(None).unwrap();
    assert!(closed.read().unwrap().is_close());
    assert!(matches!(closed.read(), Err(tungstenite::Error::ConnectionClosed)));
    assert_eq!(rig.server.shutdown(), Outcome::Idle);
    assert!(drained.read().is_err());
}

#[test]
#[cfg(feature = "http2")]
fn trailers_pass_over_http2() {
    use http_body_util::BodyExt;

    let call = async |body: Body| {
        let trailers = [("grpc-status".parse().unwrap(), "0".parse().unwrap())];
        Body::new(body.with_trailers(std::future::ready(Some(Ok(trailers.into_iter().collect())))))
    };
    let rig = rig(Router::new().fallback(call));
    let mut message = tempfile::NamedTempFile::new().unwrap();
    io::Write::write_all(&mut message, b"a message").unwrap();
    let output = std::process::Command::new("nghttp")
        .args(["--verbose", "--header=content-type: application/grpc", "--data"])
        .arg(message.path())
        .arg(format!("http://{}/", rig.address))
        .output();
    let output = String::from_utf8(output.unwrap().stdout).unwrap();
    for expected in [":status: 200", "a message", "grpc-status: 0"] {
        assert!(output.contains(expected), "{output}");
    }
}
