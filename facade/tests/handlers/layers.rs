//! tower-http's layers around blocking routes. The orders example has CORS and events.

use std::io::{self, Read, Write};
use std::time::Duration;

use cofferdam::http::{self, StatusCode};
use cofferdam::{App, Body, Request, Response, Routes, Server, TestServer, reply};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tower::util::MapResponseLayer;
use tower_http::compression::CompressionLayer;
use tower_http::decompression::RequestDecompressionLayer;
use tower_http::limit::RequestBodyLimitLayer;
use tower_http::timeout::TimeoutLayer;

fn test(routes: Routes) -> TestServer {
    Server::builder().app(App::new("app", "/").handler("/", routes)).test().unwrap()
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
fn layers_and_middleware_nest_in_the_order_given_and_a_layer_sees_errors() {
    fn tag(mut response: Response, name: &'static str) -> Response {
        response.headers_mut().append("x-order", name.parse().unwrap());
        response
    }
    let routes = Routes::new()
        .layer(MapResponseLayer::new(|response| tag(response, "outer")))
        .wrap(|request, next| Ok(tag(next.run(request)?, "middle")))
        .layer(MapResponseLayer::new(|response| tag(response, "inner")));
    let response = test(routes).get("/missing").unwrap();
    assert_eq!(response.status(), 404);
    let order: Vec<_> = response.headers().get_all("x-order").iter().collect();
    assert_eq!(order, ["inner", "middle", "outer"]);
}

#[test]
fn every_kind_of_body_is_compressed_whole() {
    let routes = Routes::new()
        .layer(CompressionLayer::new())
        .post("/memory", |mut request| Ok(reply::text(request.body_mut().bytes(1 << 20)?)))
        .post("/reader", |request| Ok(reply::text(Body::from_reader(request.into_body()))))
        .post("/stream", |request| Ok(reply::text(request.into_body())));
    let (server, sent) = (test(routes), noise(300_000));
    for path in ["/memory", "/reader", "/stream"] {
        let request = || http::Request::post(path);
        assert!(*server.send(request().body(sent.clone()).unwrap()).unwrap().body() == sent);
        let request = request().header("accept-encoding", "gzip").body(sent.clone()).unwrap();
        let mut unzipped = Vec::new();
        GzDecoder::new(&server.send(request).unwrap().body()[..])
            .read_to_end(&mut unzipped)
            .unwrap();
        assert!(unzipped == sent, "{path}");
    }
}

#[test]
fn a_huge_response_keeps_its_worker_and_its_length() {
    let huge = |_| Ok(reply::text(vec![0; 20 << 20]));
    let routes = || Routes::new().layer(CompressionLayer::new()).get("/", huge);
    let server = test(routes());
    let mut body = server.open(http::Request::new("")).unwrap().into_body();
    assert!(server.threads().iter().any(|it| it.request.is_some()));
    assert_eq!(io::copy(&mut body, &mut io::sink()).unwrap(), 20 << 20);

    let (_server, address) = crate::serve(routes());
    let head = crate::Client::asking(address, "/").head().unwrap();
    assert_eq!(head.header("content-length"), Some("20971520"));
}

#[test]
fn a_layer_can_replace_the_upload_and_its_failures_are_the_clients() {
    let count = |mut request: Request| {
        Ok(reply::text(io::copy(request.body_mut(), &mut io::sink())?.to_string()))
    };
    let routes = Routes::new()
        .layer(RequestDecompressionLayer::new())
        .layer(RequestBodyLimitLayer::new(100_000))
        .post("/", count);
    let server = test(routes);
    let send = |body: Vec<u8>| {
        let request = http::Request::post("/").header("content-encoding", "gzip");
        server.send(request.body(body).unwrap()).unwrap()
    };
    let zip = |length| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&noise(length)).unwrap();
        encoder.finish().unwrap()
    };
    assert_eq!(send(zip(100_000)).body(), b"100000");
    assert_eq!(send(zip(100_001)).status(), 413);
    assert_eq!(send(b"not gzip at all".into()).status(), 400);
}

#[test]
fn a_layer_can_use_the_runtime_that_it_was_added_in() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let timeout =
        TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, Duration::from_secs(60));
    let routes = runtime.block_on(async { Routes::new().layer(timeout) });
    assert_eq!(test(routes.get("/", |_| Ok(reply::text("hi")))).get("/").unwrap().body(), "hi");
}
