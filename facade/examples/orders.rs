//! A JSON API on SQLite, whose slow reports and exports cannot hold up its orders.
//! `orders_axum.rs` is the same service in axum.
//!
//! ```text
//! ORDERS_TOKEN=secret cargo run --example orders --features form,tower
//! curl -H 'Authorization: Bearer secret' -d 'user=7&item=tea&cents=450' localhost:8080/api/orders
//! ```

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam::http::{HeaderValue, StatusCode, header};
use cofferdam::monitor::Policy;
use cofferdam::{
    App, Error, ErrorInfo, Listener, Mount, Next, Request, RequestExt, Result, Routes, Server,
    Workers, reply, sse, task,
};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tower_http::{compression::CompressionLayer, cors::CorsLayer};

const ORIGIN: HeaderValue = HeaderValue::from_static("https://shop.example");

#[derive(Serialize, Deserialize)]
struct Order {
    #[serde(default)]
    id: i64,
    user: i64,
    item: String,
    cents: i64,
}

impl Order {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { id: row.get(0)?, user: row.get(1)?, item: row.get(2)?, cents: row.get(3)? })
    }
}

/// The state that all handlers share.
struct Shop {
    folder: PathBuf,
    token: String,
    subscribers: Mutex<Vec<sse::Sender>>,
}

impl Shop {
    fn create(folder: PathBuf, token: String) -> rusqlite::Result<Arc<Self>> {
        let shop = Self { folder, token, subscribers: Mutex::default() };
        shop.database()?.execute_batch(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, user, item, cents)",
        )?;
        Ok(Arc::new(shop))
    }

    /// A connection for each request. One shared behind a lock would join the pools together again.
    fn database(&self) -> rusqlite::Result<Connection> {
        Connection::open(self.folder.join("orders.db"))
    }

    fn find(&self, id: i64) -> Result<Order> {
        let select = "SELECT * FROM orders WHERE id = ?1";
        Ok(self.database()?.query_row(select, [id], Order::from_row)?)
    }
}

fn authenticate(shop: &Shop, request: Request, next: Next<'_>) -> Result {
    let given = request.headers().get(header::AUTHORIZATION);
    let given = given.and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    if given.is_some_and(|it| constant_time_eq::constant_time_eq(it, shop.token.as_bytes())) {
        return next.run(request);
    }
    let mut response = Error::new(StatusCode::UNAUTHORIZED, "send the token").to_response();
    response.headers_mut().insert(header::WWW_AUTHENTICATE, "Bearer".parse()?);
    Ok(response)
}

fn place(shop: &Shop, mut request: Request) -> Result {
    let media_type = request.headers().get(header::CONTENT_TYPE);
    let order: Order = match media_type.is_some_and(|it| it == "application/json") {
        true => request.body_mut().json(4096)?,
        false => request.body_mut().form(4096)?,
    };
    let insert = "INSERT INTO orders (user, item, cents) VALUES (?1, ?2, ?3) RETURNING *";
    let values = (order.user, order.item, order.cents);
    let order = shop.database()?.query_row(insert, values, Order::from_row)?;
    let event = sse::Event::json(&order)?.name("placed");
    shop.subscribers.lock().unwrap().retain(|subscriber| subscriber.send(&event).is_ok());
    let mut response = reply::json(&order)?;
    *response.status_mut() = StatusCode::CREATED;
    Ok(response)
}

fn show(shop: &Shop, request: Request) -> Result {
    reply::json(&shop.find(request.param("id")?)?)
}

fn cancel(shop: &Shop, request: Request) -> Result {
    let id = shop.find(request.param("id")?)?.id;
    shop.database()?.execute("DELETE FROM orders WHERE id = ?1", [id])?;
    Ok(reply::status(StatusCode::NO_CONTENT))
}

/// Streams to disk. An upload that is cut short is an error, and replaces nothing.
fn attach_receipt(shop: &Shop, mut request: Request) -> Result {
    let id = shop.find(request.param("id")?)?.id;
    let mut file = tempfile::NamedTempFile::new_in(&shop.folder)?;
    let bytes = io::copy(request.body_mut(), &mut file)?;
    file.persist(shop.folder.join(format!("receipt-{id}")))?;
    reply::json(&json!({ "bytes": bytes }))
}

fn subscribe(shop: &Shop, request: Request) -> Result {
    let (subscriber, response) = sse::channel(&request);
    shop.subscribers.lock().unwrap().push(subscriber);
    Ok(response)
}

fn export(shop: &Shop, request: Request) -> Result {
    let database = shop.database()?;
    let mut select = database.prepare("SELECT * FROM orders WHERE user = ?1")?;
    let orders = select.query_map([request.param::<i64>("id")?], Order::from_row)?;
    reply::json(&orders.collect::<Result<Vec<_>, _>>()?)
}

/// Slow on purpose: it sums the orders once for each of `days`.
fn forecast(shop: &Shop, request: Request) -> Result {
    let days: i64 = request.query("days")?.unwrap_or(50_000_000);
    let database = shop.database()?;
    // The watchdog's interrupt, or the client's leaving, stops the query.
    let query = database.get_interrupt_handle();
    let _closer = task::on_interrupt(move || query.interrupt());
    request.info().interrupt_on_disconnect();
    let sum =
        "WITH RECURSIVE days(day) AS (SELECT 1 UNION ALL SELECT day + 1 FROM days WHERE day < ?1)
               SELECT total(cents) FROM days LEFT JOIN orders";
    let cents: f64 = database.query_row(sum, [days], |row| row.get(0))?;
    reply::json(&json!({ "cents": cents }))
}

fn not_found(error: &rusqlite::Error) -> Option<Error> {
    let is_missing = *error == rusqlite::Error::QueryReturnedNoRows;
    is_missing.then(|| Error::new(StatusCode::NOT_FOUND, "there is no such order"))
}

/// A full pool's 503 passes through no middleware, so the CORS header is set here too.
fn json_error(error: &ErrorInfo<'_>) -> Result {
    let mut response = reply::json(&json!({ "error": error.message() }))?;
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, ORIGIN);
    Ok(response)
}

fn start(shop: Arc<Shop>, address: &str) -> Result<Server, cofferdam::ServerError> {
    let with_shop = |endpoint: fn(&Shop, Request) -> Result| {
        let shop = Arc::clone(&shop);
        move |request| endpoint(&shop, request)
    };
    let routes = Routes::new()
        .post("/orders", with_shop(place))
        .get("/orders/{id}", with_shop(show))
        .delete("/orders/{id}", with_shop(cancel))
        .put("/orders/{id}/receipt", with_shop(attach_receipt))
        .get("/events", with_shop(subscribe))
        .get("/users/{id}/export", with_shop(export))
        .get("/reports/forecast", with_shop(forecast))
        .map_error(not_found)
        .layer(CorsLayer::very_permissive().allow_origin(ORIGIN).allow_credentials(false))
        .layer(CompressionLayer::new())
        .wrap(move |request, next| authenticate(&shop, request, next));
    let watchdog = Policy::new(Duration::from_secs(30)).interrupt(true);
    let slow = Workers::new(1..=2).queue(0).watch(watchdog);
    let app = App::new("orders", "/api")
        .mount(Mount::new(["/"], routes).max_body_size(100 << 20))
        .group("slow", ["/reports", "/users/{id}/export"], slow);
    let listener = Listener::http("web", address, Workers::new(4..=32));
    Server::builder().listener(listener).app(app).error_responses(json_error).start()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = std::env::var("ORDERS_TOKEN").map_err(|_| "set ORDERS_TOKEN")?;
    let folder = tempfile::tempdir()?;
    let server = start(Shop::create(folder.path().into(), token)?, "127.0.0.1:8080")?;
    println!("Serving http://127.0.0.1:8080/api from {}", folder.path().display());
    server.run_until_signal()?;
    Ok(())
}

#[cfg(test)]
mod orders_script;

#[test]
fn it_passes_the_script() {
    let folder = tempfile::tempdir().unwrap();
    let shop = Shop::create(folder.path().into(), "secret".into()).unwrap();
    let server = start(shop, "127.0.0.1:0").unwrap();
    orders_script::run(server.address("web").unwrap(), folder.path());
}

#[test]
fn it_is_at_most_a_fifth_longer_than_in_axum() {
    let [ours, axum] = [include_str!("orders.rs"), include_str!("orders_axum.rs")].map(|source| {
        let lines = source.lines().map(str::trim).take_while(|line| *line != "#[cfg(test)]");
        lines.filter(|line| !line.is_empty() && !line.starts_with("//")).count()
    });
    println!("{ours} lines of code, and {axum} in axum");
    assert!(ours * 5 <= axum * 6);
}
