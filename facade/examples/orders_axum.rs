//! The service of `orders.rs` in axum alone, for comparison. Both pass the same test script.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::error_handling::HandleErrorLayer;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response, Result, Sse, sse::Event, sse::KeepAlive};
use axum::routing::{get, post, put};
use axum::{Form, Json, Router};
use futures_lite::{StreamExt, stream};
use rusqlite::{Connection, InterruptHandle, Row};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpListener, sync::broadcast};
use tower::{ServiceBuilder, limit::GlobalConcurrencyLimitLayer};
use tower_http::{compression::CompressionLayer, cors::CorsLayer, limit::RequestBodyLimitLayer};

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
    placed: broadcast::Sender<Event>,
}

impl Shop {
    fn create(folder: PathBuf, token: String) -> rusqlite::Result<Arc<Self>> {
        let shop = Self { folder, token, placed: broadcast::Sender::new(1024) };
        shop.database()?.execute_batch(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, user, item, cents)",
        )?;
        Ok(Arc::new(shop))
    }

    /// A connection for each request.
    fn database(&self) -> rusqlite::Result<Connection> {
        Connection::open(self.folder.join("orders.db"))
    }

    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.database().map_err(internal)?;
        // A request that is dropped stops its query.
        let _stopper = InterruptOnDrop(database.get_interrupt_handle());
        match tokio::task::spawn_blocking(move || query(&database)).await.map_err(internal)? {
            Err(rusqlite::Error::QueryReturnedNoRows) => {
                Err((StatusCode::NOT_FOUND, "there is no such order").into())
            }
            outcome => Ok(outcome.map_err(internal)?),
        }
    }

    async fn find(&self, id: i64) -> Result<Order> {
        let select = "SELECT * FROM orders WHERE id = ?1";
        self.query(move |database| database.query_row(select, [id], Order::from_row)).await
    }
}

type Shared = State<Arc<Shop>>;

struct InterruptOnDrop(InterruptHandle);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

fn internal(error: impl std::fmt::Display) -> StatusCode {
    eprintln!("{error}");
    StatusCode::INTERNAL_SERVER_ERROR
}

async fn authenticate(shop: Shared, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    let given = given.and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    if given.is_some_and(|it| constant_time_eq::constant_time_eq(it, shop.token.as_bytes())) {
        return next.run(request).await;
    }
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], "send the token")
        .into_response()
}

async fn place(shop: Shared, request: Request) -> Result<(StatusCode, Json<Order>)> {
    let media_type = request.headers().get(header::CONTENT_TYPE);
    let order: Order = match media_type.is_some_and(|it| it == "application/json") {
        true => Json::from_request(request, &()).await?.0,
        false => Form::from_request(request, &()).await?.0,
    };
    let insert = "INSERT INTO orders (user, item, cents) VALUES (?1, ?2, ?3) RETURNING *";
    let values = (order.user, order.item, order.cents);
    let order = shop.query(|database| database.query_row(insert, values, Order::from_row)).await?;
    _ = shop.placed.send(Event::default().event("placed").json_data(&order).map_err(internal)?);
    Ok((StatusCode::CREATED, Json(order)))
}

async fn show(shop: Shared, Path(id): Path<i64>) -> Result<Json<Order>> {
    shop.find(id).await.map(Json)
}

async fn cancel(shop: Shared, Path(id): Path<i64>) -> Result<StatusCode> {
    shop.find(id).await?;
    shop.query(move |database| database.execute("DELETE FROM orders WHERE id = ?1", [id])).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Streams to disk. An upload that is cut short is an error, and replaces nothing.
async fn attach_receipt(shop: Shared, Path(id): Path<i64>, body: Body) -> Result<Json<Value>> {
    shop.find(id).await?;
    let (file, path) =
        tempfile::NamedTempFile::new_in(&shop.folder).map_err(internal)?.into_parts();
    let (mut file, mut chunks) = (tokio::fs::File::from_std(file), body.into_data_stream());
    while let Some(chunk) = chunks.try_next().await.map_err(|_| StatusCode::BAD_REQUEST)? {
        file.write_all(&chunk).await.map_err(internal)?;
    }
    file.flush().await.map_err(internal)?;
    path.persist(shop.folder.join(format!("receipt-{id}"))).map_err(internal)?;
    Ok(Json(json!({ "bytes": file.metadata().await.map_err(internal)?.len() })))
}

async fn subscribe(shop: Shared) -> impl IntoResponse {
    let events =
        stream::unfold(shop.placed.subscribe(), async |mut it| Some((it.recv().await, it)));
    Sse::new(events).keep_alive(KeepAlive::new())
}

async fn export(shop: Shared, Path(id): Path<i64>) -> Result<Json<Vec<Order>>> {
    let select = "SELECT * FROM orders WHERE user = ?1";
    let orders =
        shop.query(move |it| it.prepare(select)?.query_map([id], Order::from_row)?.collect());
    orders.await.map(Json)
}

#[derive(Deserialize)]
struct Period {
    days: Option<i64>,
}

/// Slow on purpose: it sums the orders once for each of `days`.
async fn forecast(shop: Shared, period: Query<Period>) -> Result<Json<Value>> {
    let days = period.days.unwrap_or(50_000_000);
    let sum =
        "WITH RECURSIVE days(day) AS (SELECT 1 UNION ALL SELECT day + 1 FROM days WHERE day < ?1)
               SELECT total(cents) FROM days LEFT JOIN orders";
    let cents: f64 = shop.query(move |it| it.query_row(sum, [days], |row| row.get(0))).await?;
    Ok(Json(json!({ "cents": cents })))
}

/// Covers axum's own rejections too, which are plain text.
async fn json_error(response: Response) -> Response {
    if response.status().as_u16() < 400 {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, 4096).await.unwrap_or_default();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    (head, Json(json!({ "error": String::from_utf8_lossy(&text) }))).into_response()
}

async fn serve(shop: Arc<Shop>, listener: TcpListener) -> std::io::Result<()> {
    let slow = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |_| (StatusCode::SERVICE_UNAVAILABLE, "try later")))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(2))
        .timeout(Duration::from_secs(30));
    let routes = Router::new()
        .route("/users/{id}/export", get(export))
        .route("/reports/forecast", get(forecast))
        .route_layer(slow)
        .route("/orders", post(place).layer(DefaultBodyLimit::max(4096)))
        .route("/orders/{id}", get(show).delete(cancel))
        .route("/orders/{id}/receipt", put(attach_receipt))
        .route("/events", get(subscribe));
    let app = Router::new()
        .nest("/api", routes)
        .layer(RequestBodyLimitLayer::new(100 << 20))
        .layer(from_fn_with_state(Arc::clone(&shop), authenticate))
        .layer(map_response(json_error))
        .layer(CompressionLayer::new())
        .layer(CorsLayer::very_permissive().allow_origin(ORIGIN).allow_credentials(false))
        .with_state(shop);
    axum::serve(listener, app)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = std::env::var("ORDERS_TOKEN").map_err(|_| "set ORDERS_TOKEN")?;
    let folder = tempfile::tempdir()?;
    let listener = TcpListener::bind("127.0.0.1:8080").await?;
    println!("Serving http://127.0.0.1:8080/api from {}", folder.path().display());
    Ok(serve(Shop::create(folder.path().into(), token)?, listener).await?)
}

#[cfg(test)]
mod orders_script;

#[test]
fn it_passes_the_script() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let shop = Shop::create(folder.path().into(), "secret".into()).unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(serve(shop, listener));
    orders_script::run(address, folder.path());
}
