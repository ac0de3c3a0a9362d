//! An ordinary axum application with a pool of database connections. The lines that cofferdam
//! adds or changes are marked.
//!
//! ```sh
//! export DASHBOARD_TOKEN=$(openssl rand -hex 16)
//! cargo run --example axum_fences --features layer
//! sqlite3 archive.db 'BEGIN EXCLUSIVE' '.shell sleep 60' &   # a batch job: reports now hang
//! wrk -c 100 -d 50s http://127.0.0.1:8080/reports/2025 &
//! curl http://127.0.0.1:8080/orders/1                        # still answers
//! ```

#[cfg(test)]
mod tests;

use std::error::Error;
use std::path::Path as FilePath;
use std::time::Duration;

use axum::Router;
use axum::extract::MatchedPath; // added
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use cofferdam::{Admin, Server, layer::BulkheadLayer}; // added
use deadpool::unmanaged::Pool;
use rusqlite::{Connection, OptionalExtension};
use tokio::net::TcpListener;

type Failure = Box<dyn Error + Send + Sync>;
type Database = Pool<Connection>;
type Answer = Result<String, StatusCode>;

const CONNECTIONS: usize = 8;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS users AS SELECT 1 AS id, 'Ada' AS name;
    CREATE TABLE IF NOT EXISTS orders AS SELECT 1 AS id, 'tea' AS item;
    CREATE TABLE IF NOT EXISTS archive.reports AS SELECT 2025 AS year, 'a good year' AS summary;";

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let listener = TcpListener::bind("127.0.0.1:8080").await?;
    let admin = Admin::new("127.0.0.1:9990").token(std::env::var("DASHBOARD_TOKEN")?); // added
    serve(listener, FilePath::new("."), admin).await // added
}

async fn serve(
    listener: TcpListener,
    folder_of_the_databases: &FilePath,
    admin: Admin, // added
) -> Result<(), Failure> {
    let connections = (0..CONNECTIONS).map(|_| connect(folder_of_the_databases));
    let app = Router::new()
        .route("/users/{id}", get(user))
        .route("/orders/{id}", get(order))
        .route("/reports/{year}", get(report))
        .with_state(Pool::from(connections.collect::<Result<Vec<_>, _>>()?));

    // added {
    let bulkhead = BulkheadLayer::new(CONNECTIONS, |head| {
        head.extensions.get::<MatchedPath>().map(|path| path.as_str().into())
    });
    let _server = Server::builder().admin(admin).register_layer("shop", &bulkhead, None).start()?;
    let app = app.layer(bulkhead);
    // }

    Ok(axum::serve(listener, app).await?)
}

fn connect(folder: &FilePath) -> rusqlite::Result<Connection> {
    let connection = Connection::open(folder.join("shop.db"))?;
    connection.busy_timeout(Duration::from_secs(120))?;
    connection.execute("ATTACH ?1 AS archive", [folder.join("archive.db").to_string_lossy()])?;
    connection.execute_batch(SCHEMA)?;
    Ok(connection)
}

async fn user(State(database): State<Database>, Path(id): Path<i64>) -> Answer {
    query(database, "SELECT name FROM users WHERE id = ?1", id).await
}

async fn order(State(database): State<Database>, Path(id): Path<i64>) -> Answer {
    query(database, "SELECT item FROM orders WHERE id = ?1", id).await
}

async fn report(State(database): State<Database>, Path(year): Path<i64>) -> Answer {
    query(database, "SELECT summary FROM archive.reports WHERE year = ?1", year).await
}

async fn query(database: Database, sql: &'static str, key: i64) -> Answer {
    let connection = database.get().await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let read = move || connection.query_row(sql, [key], |row| row.get(0)).optional();
    match tokio::task::spawn_blocking(read).await {
        Ok(Ok(row)) => row.ok_or(StatusCode::NOT_FOUND),
        _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}
