//! A JSON API on SQLite, whose slow report cannot hold up its orders.
//!
//! ```text
//! ORDERS_TOKEN=secret cargo run --example orders
//! curl -H 'Authorization: Bearer secret' -d '{"item":"tea","cents":450}' localhost:8080/api/orders
//! ```

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cofferdam::http::{StatusCode, header};
use cofferdam::monitor::Policy;
use cofferdam::{
    App, Error, Listener, Mount, Next, Request, RequestExt, Result, Routes, Server, Workers, reply,
    task,
};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Order {
    #[serde(default)]
    id: i64,
    item: String,
    cents: i64,
}

/// The state that all handlers share.
struct Shop {
    folder: PathBuf,
    token: String,
}

impl Shop {
    fn create(folder: PathBuf, token: String) -> rusqlite::Result<Arc<Self>> {
        let shop = Self { folder, token };
        shop.database()?.execute_batch(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, item TEXT, cents INTEGER)",
        )?;
        Ok(Arc::new(shop))
    }

    /// A connection for each request. One shared behind a lock would join the pools together again.
    fn database(&self) -> rusqlite::Result<Connection> {
        Connection::open(self.folder.join("orders.db"))
    }

    fn authenticate(&self, request: Request, next: Next<'_>) -> Result {
        let given = request
            .headers()
            .get(header::AUTHORIZATION)
            .and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
        if given
            .is_some_and(|given| constant_time_eq::constant_time_eq(given, self.token.as_bytes()))
        {
            return next.run(request);
        }
        let mut response = reply::status(StatusCode::UNAUTHORIZED);
        response.headers_mut().insert(header::WWW_AUTHENTICATE, "Bearer".parse()?);
        Ok(response)
    }

    fn place(&self, mut request: Request) -> Result {
        let order: Order = request.body_mut().json(4096)?;
        let insert = "INSERT INTO orders (item, cents) VALUES (?1, ?2) RETURNING id";
        let id =
            self.database()?.query_row(insert, (&order.item, order.cents), |row| row.get(0))?;
        let mut response = reply::json(&Order { id, ..order })?;
        *response.status_mut() = StatusCode::CREATED;
        Ok(response)
    }

    fn find(&self, request: &Request) -> Result<Order> {
        let id = request.param("id")?;
        let order = self.database()?.query_row(
            "SELECT item, cents FROM orders WHERE id = ?1",
            [id],
            |row| Ok(Order { id, item: row.get(0)?, cents: row.get(1)? }),
        );
        order.optional()?.ok_or_else(|| Error::new(StatusCode::NOT_FOUND, "there is no such order"))
    }

    fn show(&self, request: Request) -> Result {
        reply::json(&self.find(&request)?)
    }

    fn cancel(&self, request: Request) -> Result {
        self.database()?.execute("DELETE FROM orders WHERE id = ?1", [self.find(&request)?.id])?;
        Ok(reply::status(StatusCode::NO_CONTENT))
    }

    /// Streams to disk. An upload that is cut short is an error, and replaces nothing.
    fn attach_receipt(&self, mut request: Request) -> Result {
        let id = self.find(&request)?.id;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        let bytes = io::copy(request.body_mut(), &mut file)?;
        file.persist(self.folder.join(format!("receipt-{id}")))?;
        reply::json(&serde_json::json!({ "bytes": bytes }))
    }

    /// Slow on purpose: it sums the orders once for each of `days`.
    fn forecast(&self, request: Request) -> Result {
        let days: i64 = request.query("days")?.unwrap_or(50_000_000);
        let database = self.database()?;
        // The watchdog's interrupt, or the client's leaving, stops the query.
        let query = database.get_interrupt_handle();
        let _closer = task::on_interrupt(move || query.interrupt());
        request.info().interrupt_on_disconnect();
        task::activity("summing the forecast");
        let sum = "WITH RECURSIVE days(day) AS (SELECT 1 UNION ALL SELECT day + 1 FROM days WHERE day < ?1)
                   SELECT total(cents) FROM days LEFT JOIN orders";
        let cents: f64 = database.query_row(sum, [days], |row| row.get(0))?;
        reply::json(&serde_json::json!({ "cents": cents, "pool": request.info().pool() }))
    }
}

fn app(shop: Arc<Shop>) -> App {
    let with_shop = |method: fn(&Shop, Request) -> Result| {
        let shop = Arc::clone(&shop);
        move |request| method(&shop, request)
    };
    let routes = Routes::new()
        .post("/orders", with_shop(Shop::place))
        .get("/orders/{id}", with_shop(Shop::show))
        .delete("/orders/{id}", with_shop(Shop::cancel))
        .put("/orders/{id}/receipt", with_shop(Shop::attach_receipt))
        .get("/reports/forecast", with_shop(Shop::forecast))
        .wrap(move |request, next| shop.authenticate(request, next));
    let watchdog = Policy::new(Duration::from_secs(30)).interrupt(true);
    App::new("orders", "/api").mount(Mount::new(["/"], routes).max_body_size(100 << 20)).group(
        "reports",
        ["/reports"],
        Workers::new(1..=2).queue(4).watch(watchdog),
    )
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = std::env::var("ORDERS_TOKEN")
        .map_err(|_| "set ORDERS_TOKEN to the token that clients must send")?;
    let folder = tempfile::tempdir()?;
    let server = Server::builder()
        .listener(Listener::http("web", "127.0.0.1:8080", Workers::new(4..=32)))
        .app(app(Shop::create(folder.path().into(), token)?))
        .start()?;
    println!("Serving http://127.0.0.1:8080/api from {}", folder.path().display());
    server.run_until_signal()?;
    Ok(())
}

#[test]
fn an_order_is_placed_read_reported_on_and_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let shop = Shop::create(folder.path().into(), "secret".into()).unwrap();
    let server = Server::builder().app(app(shop)).test().unwrap();
    let call = |method: &str, path: &str, body: &str| {
        let request = cofferdam::http::Request::builder().method(method).uri(format!("/api{path}"));
        let response = server
            .send(request.header("authorization", "Bearer secret").body(body.to_owned()).unwrap())
            .unwrap();
        (response.status().as_u16(), String::from_utf8(response.into_body()).unwrap())
    };
    let tea = r#"{"id":1,"item":"tea","cents":450}"#.to_owned();

    assert_eq!(server.get("/api/orders/1").unwrap().status(), 401);
    assert_eq!(call("POST", "/orders", r#"{"item":"tea","cents":450}"#), (201, tea.clone()));
    assert_eq!(call("POST", "/orders", "{").0, 400);
    assert_eq!(call("GET", "/orders/1", ""), (200, tea));
    assert_eq!(call("GET", "/orders/one", "").0, 400);
    assert_eq!(call("PUT", "/orders/1/receipt", &"x".repeat(200_000)).1, r#"{"bytes":200000}"#);
    assert_eq!(
        call("GET", "/reports/forecast?days=2", "").1,
        r#"{"cents":900.0,"pool":"context/orders/reports"}"#
    );
    assert_eq!(call("DELETE", "/orders/1", "").0, 204);
    assert_eq!(call("GET", "/orders/1", "").0, 404);
}
