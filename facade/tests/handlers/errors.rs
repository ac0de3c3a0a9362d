//! The application's own form for error responses, and its own statuses for its errors.

use std::net::SocketAddr;
use std::time::Duration;
use std::{io, thread};

use cofferdam::http::{StatusCode, header};
use cofferdam::monitor::Policy;
use cofferdam::{
    App, Body, Error, ErrorInfo, Listener, Mount, RequestExt, Result, Routes, Server, Workers,
    handler_fn, reply, task,
};

use crate::support::{Client, Gate, get};
use crate::{post, serve, serve_on};

fn branded(error: &ErrorInfo<'_>) -> Result {
    let mut response = reply::html(format!("[{} {}]", error.status().as_u16(), error.message()));
    if let Some(origin) = error.request().and_then(|it| it.headers.get(header::ORIGIN)) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    }
    Ok(response)
}

fn serve_with(respond: fn(&ErrorInfo<'_>) -> Result, app: App) -> (Server, SocketAddr) {
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=1).queue(0));
    let server = Server::builder().listener(listener).app(app).error_responses(respond);
    let server = server.start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

#[test]
fn a_full_pools_503_has_the_applications_body_and_cors_header() {
    let gate = Gate::default();
    let (_server, address) = serve_with(branded, App::new("app", "/").handler("/", gate.clone()));
    let mut stuck = Client::asking(address, "/");
    gate.await_entered(1);
    let request = "GET / HTTP/1.1\r\nHost: a\r\nOrigin: https://shop.example\r\n\r\n";
    let refused = Client::connect(address).send(request).reply();
    gate.open();
    assert_eq!((refused.status, &*refused.body), (503, "[503 the pool is full]"));
    assert_eq!(refused.header("content-type"), Some("text/html; charset=utf-8"));
    assert_eq!(refused.header("access-control-allow-origin"), Some("https://shop.example"));
    assert_eq!(refused.header("retry-after"), Some("1"));
    assert_eq!(stuck.reply().body, "connection/web");
}

#[test]
fn every_plain_error_takes_that_form_and_the_handlers_own_responses_do_not() {
    let routes = Routes::new()
        .post("/post", |_| Ok(reply::text("")))
        .get("/secret", |_| Err(Error::internal("the password is wrong")))
        .get("/panic", |_| panic!("as asked"))
        .get("/own", |_| {
            let mut response = Error::new(StatusCode::GONE, "gone").to_response();
            *response.body_mut() = "my own".into();
            Ok(response)
        });
    let app = App::new("app", "/").mount(Mount::new(["/"], routes).max_body_size(1)).group(
        "roomy",
        ["/panic"],
        Workers::new(1..=1),
    );
    let (_server, address) = serve_with(branded, app);
    for (path, body) in [
        ("/missing", "[404 no route has this path]"),
        ("/post", "[405 use POST]"),
        ("/secret", "[500 the handler failed]"),
        ("/panic", "[500 the handler failed]"),
        ("/own", "my own"),
    ] {
        assert_eq!(get(address, path).body, body);
    }
    assert_eq!(get(address, "/post").header("allow"), Some("POST"));
    let huge = format!("GET / HTTP/1.1\r\nHost: a\r\nA: {}\r\n\r\n", "a".repeat(100_000));
    for (request, status) in [
        ("GET /../a HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        ("not http\r\n\r\n", 400),
        (&post(2), 413),
        (&huge, 431),
    ] {
        let reply = Client::connect(address).send(request).reply();
        assert!(
            reply.status == status && reply.body.starts_with(&format!("[{status} ")),
            "{reply:?}"
        );
        assert_eq!(reply.header("content-type"), Some("text/html; charset=utf-8"));
    }
}

#[test]
fn the_plain_text_is_sent_if_the_function_fails() {
    let failures: [fn(&ErrorInfo<'_>) -> Result; 3] = [
        |_| panic!("as asked"),
        |_| Err(Error::internal("no template")),
        |_| Ok(reply::html(Body::from_reader(io::empty()))),
    ];
    for respond in failures {
        let (_server, address) = serve_with(respond, App::new("app", "/"));
        assert_eq!(get(address, "/").body, "404 Not Found: no handler has this path\n");
    }
}

#[derive(Debug, thiserror::Error)]
enum ShopError {
    #[error("there is no such order")]
    NotFound,
    #[error("the disk is on fire")]
    Broken,
}

#[test]
fn a_question_mark_gives_the_users_error_its_own_status() {
    let routes = Routes::new()
        .wrap(|request, next| match request.info().path() {
            "/middleware" => Err(ShopError::NotFound)?,
            "/seen" => Ok(reply::text(next.run(request).unwrap_err().status().to_string())),
            _ => next.run(request),
        })
        .get("/seen", |_| Err(ShopError::NotFound)?)
        .get("/missing", |_| Err(ShopError::NotFound)?)
        .get("/source", |_| Err(io::Error::other(ShopError::NotFound))?)
        .get("/broken", |_| Err(ShopError::Broken)?)
        .map_error(|error: &ShopError| match error {
            ShopError::NotFound => Some(Error::new(StatusCode::NOT_FOUND, error)),
            ShopError::Broken => None,
        });
    let (_server, address) = serve(routes);
    for path in ["/missing", "/source", "/middleware"] {
        assert_eq!(get(address, path).body, "404 Not Found: there is no such order\n");
    }
    assert_eq!(get(address, "/seen").body, "404 Not Found");
    assert_eq!(get(address, "/broken").body, "500 Internal Server Error: the handler failed\n");
}

#[test]
fn an_interrupted_sqlite_query_is_a_503() {
    let handler = handler_fn(|_| {
        let database = rusqlite::Connection::open_in_memory()?;
        let query = database.get_interrupt_handle();
        // SQLite ignores an interrupt that comes before the query has begun.
        let _closer = task::on_interrupt(move || {
            for _ in 0..10 {
                query.interrupt();
                thread::sleep(Duration::from_millis(20));
            }
        });
        let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
                       SELECT count(*) FROM n";
        Ok(reply::text(database.query_row(endless, [], |row| row.get::<_, i64>(0))?.to_string()))
    });
    let workers =
        Workers::new(1..=1).watch(Policy::new(Duration::from_millis(300)).interrupt(true));
    let (_server, address) = serve_on(workers, Mount::new(["/"], handler));
    assert_eq!(get(address, "/").body, "503 Service Unavailable: the request was interrupted\n");
}
