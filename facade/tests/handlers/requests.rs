//! Typed queries and forms, the matched route, and the request's span.

use cofferdam::{RequestExt, Routes, reply};

use crate::serve;
use crate::support::get;

#[test]
#[cfg(feature = "form")]
fn a_query_and_a_form_fill_a_struct_and_a_mistake_names_its_field() {
    #[derive(Debug, serde::Deserialize)]
    struct Search {
        text: String,
        page: Option<u8>,
        #[serde(default)]
        tag: Vec<String>,
    }
    let show = |it: Search| Ok(reply::text(format!("{} {:?} {:?}", it.text, it.page, it.tag)));
    let routes = Routes::new()
        .get("/", move |request| show(request.query_as()?))
        .post("/", move |mut request| show(request.body_mut().form(64)?));
    let (_server, address) = serve(routes);
    let submit =
        |form: &str| crate::Client::connect(address).send(crate::post(form.len()) + form).reply();
    for (encoded, status, expected) in [
        ("text=green+t%C3%A9&tag=a&page=2&tag=b", 200, r#"green té Some(2) ["a", "b"]"#),
        ("text=&page=", 200, " None []"),
        ("text=a&page=300", 400, "page: "),
        ("", 400, "missing field `text`"),
    ] {
        for reply in [get(address, &format!("/?{encoded}")), submit(encoded)] {
            assert!(reply.status == status && reply.body.contains(expected), "{reply:?}");
        }
    }
    assert_eq!(submit(&"a".repeat(65)).status, 413);
}

#[test]
fn the_handler_and_its_middleware_know_the_matched_route() {
    let route = |request: &cofferdam::Request| format!("{:?}", request.info().matched_route());
    let routes = || Routes::new().get("/orders/{id}", move |it| Ok(reply::text(route(&it))));
    let (_server, address) = serve(routes());
    assert_eq!(get(address, "/orders/7").body, r#"Some("/orders/{id}")"#);
    let (_server, address) = serve(routes().wrap(move |it, _| Ok(reply::text(route(&it)))));
    assert_eq!(get(address, "/orders/7").body, r#"Some("/orders/{id}")"#);
    assert_eq!(get(address, "/other").body, "None");
}

#[test]
#[cfg(feature = "axum")]
fn a_traced_request_runs_in_a_span_that_has_its_route_and_status() {
    use cofferdam::{App, Server, TowerService};
    use tracing_subscriber::fmt::format::FmtSpan;

    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_span_events(FmtSpan::CLOSE).with_ansi(false);
    let subscriber = subscriber.with_writer(log.reopen().unwrap()).finish();
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (is_on, id) in [(false, "quiet"), (true, "traced")] {
        let routes = Routes::new().get("/orders/{id}", |_| {
            tracing::info!("blocking");
            Ok(reply::text(""))
        });
        let router = axum::Router::new().fallback(async || tracing::info!("async"));
        let app = App::new("app", "/")
            .handler("/", routes)
            .handler("/axum", TowerService::new(router, runtime.handle().clone()));
        let server = Server::builder().app(app).trace_requests(is_on).test().unwrap();
        server.get(&format!("/orders/{id}?token=secret")).unwrap();
        server.get(&format!("/axum/{id}")).unwrap();
        server.get("/reset/MQ/secret-Zk3x/").unwrap();
    }
    drop(runtime);
    let log = std::fs::read_to_string(log.path()).unwrap();
    let has = |parts: [&str; 2]| log.lines().any(|it| parts.iter().all(|part| it.contains(part)));
    let blocking =
        r#"method=GET path="/orders/traced" pool="connection/test" route="/orders/{id}""#;
    assert!(has([blocking, "blocking"]) && has([blocking, "status=200"]), "{log}");
    assert!(has(["/axum/traced", "async"]) && has(["/axum/traced", "status=200"]), "{log}");
    assert!(
        !log.contains("/quiet") && !log.contains("secret") && log.contains("/reset/#"),
        "{log}"
    );
}
