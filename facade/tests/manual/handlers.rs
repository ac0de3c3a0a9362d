//! `handlers.md`.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::{fmt, thread};

use cofferdam::http::header::{SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY};
use cofferdam::http::{self, StatusCode};
use cofferdam::sse::{self, Event};
use cofferdam::{
    App, Error, Next, Request, RequestExt, Result, Routes, Server, ServerBuilder, TestServer,
    Upgraded, reply, task,
};
use parking_lot::Mutex;
use serde_json::json;
use tower_http::compression::CompressionLayer;
use tower_http::cors::CorsLayer;
use tungstenite::WebSocket;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;

use crate::Done;

#[derive(Debug)]
enum ShopError {
    NotFound,
    Closed,
}

impl fmt::Display for ShopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl std::error::Error for ShopError {}

struct Orders;

impl Orders {
    fn find(&self, id: u32) -> std::result::Result<&'static str, ShopError> {
        match id {
            0 => Err(ShopError::Closed),
            1 => Ok("tea"),
            _ => Err(ShopError::NotFound),
        }
    }
}

fn authenticate(request: Request, next: Next<'_>) -> Result {
    next.run(request)
}

fn shop() -> App {
    let orders = Orders;
    let routes = Routes::new()
        .wrap(authenticate)
        .get("/orders/{id}", move |request| reply::json(&orders.find(request.param("id")?)?));
    let routes = routes.map_error(|error: &ShopError| match error {
        ShopError::NotFound => Some(Error::new(StatusCode::NOT_FOUND, error)),
        _ => None,
    });
    App::new("shop", "/").handler("/api", routes)
}

fn serve(routes: Routes) -> Done<TestServer> {
    Ok(Server::builder().app(App::new("shop", "/").handler("/", routes)).test()?)
}

#[test]
fn a_route_answers_and_its_errors_are_mapped() -> Done {
    let app = shop();
    let server = Server::builder().app(app).test()?;
    assert_eq!(server.get("/api/orders/1")?.status(), 200);
    assert_eq!(server.get("/api/orders/2")?.status(), 404);
    assert_eq!(server.get("/api/orders/0")?.status(), 500);
    Ok(())
}

fn with_json_errors() -> ServerBuilder {
    Server::builder().error_responses(|error| reply::json(&json!({ "error": error.message() })))
}

#[test]
fn errors_can_be_json() -> Done {
    let server = with_json_errors().app(shop()).test()?;
    assert_eq!(server.get("/api/orders/2")?.body(), r#"{"error":"NotFound"}"#);
    Ok(())
}

#[test]
fn tower_layers_apply() -> Done {
    let routes = Routes::new()
        .layer(CorsLayer::permissive())
        .layer(CompressionLayer::new())
        .wrap(authenticate);
    let server = serve(routes.get("/", |_| Ok(reply::text("tea"))))?;
    assert_eq!(server.get("/")?.headers()["access-control-allow-origin"], "*");
    Ok(())
}

#[test]
fn an_event_reaches_a_subscriber() -> Done {
    let all = Arc::new(Mutex::new(Vec::new()));
    let subscribers = Arc::clone(&all);
    let server = serve(Routes::new().get("/", move |request| {
        let (sender, response) = sse::channel(&request);
        subscribers.lock().push(sender);
        Ok(response)
    }))?;
    let events = server.open(http::Request::get("/").body("")?)?.into_body();
    let subscribers = all;
    // Later, on any thread:
    subscribers.lock().retain(|sender| sender.send(&Event::new("tea").name("placed")).is_ok());
    assert!(BufReader::new(events).lines().any(|line| line.unwrap() == "data: tea"));
    Ok(())
}

fn chat(_: WebSocket<Upgraded>) {}

fn accept(request: Request) -> Result {
    let key = request.headers()[SEC_WEBSOCKET_KEY].as_bytes();
    let mut response = reply::upgrade(&request, "websocket", |connection| {
        let socket = WebSocket::from_raw_socket(connection, Role::Server, None); // tungstenite
        thread::spawn(move || chat(socket));
    })?;
    response.headers_mut().insert(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key).try_into()?);
    Ok(response)
}

#[test]
fn a_websocket_is_accepted() -> Done {
    let listener = cofferdam::Listener::http("web", "127.0.0.1:0", cofferdam::Workers::new(0..=1));
    let app = App::new("chat", "/").handler("/", Routes::new().get("/", accept));
    let server = Server::builder().listener(listener).app(app).start()?;
    let (_socket, response) =
        tungstenite::connect(format!("ws://{}/", server.address("web").unwrap()))?;
    assert_eq!(response.status(), 101);
    Ok(())
}

#[test]
fn a_query_can_be_interrupted() -> Done {
    let server = serve(Routes::new().get("/", |_| {
        let database = rusqlite::Connection::open_in_memory()?;
        let query = database.get_interrupt_handle();
        let _closer = task::on_interrupt(move || query.interrupt());
        task::activity("summing the forecast"); // shown if the worker is reported
        Ok(reply::text(database.query_row("SELECT 'tea'", [], |row| row.get::<_, String>(0))?))
    }))?;
    assert_eq!(server.get("/")?.body(), "tea");
    Ok(())
}
