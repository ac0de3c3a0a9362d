//! axum with a bounded pool of database connections, behind one of several tower layers.
//! Arguments: port, connections, layer.

use std::env;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use axum::Router;
use axum::extract::{MatchedPath, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::{any, get};
use cofferdam_pool::layer::BulkheadLayer;
use tokio::net::TcpSocket;
use tokio::sync::Semaphore;
use tower::limit::{ConcurrencyLimitLayer, GlobalConcurrencyLimitLayer};

/// The routes that the fence benchmark's incidents call.
const ROUTES: [&str; 14] = [
    "/admin/rebuild",
    "/api/events",
    "/api/feed",
    "/api/orders",
    "/api/teams/{id}",
    "/api/users/{id}",
    "/api/users/{id}/export",
    "/billing/invoices",
    "/billing/plans",
    "/products/{slug}",
    "/reports",
    "/shop/cart",
    "/shop/search",
    "/wiki/{slug}",
];

#[tokio::main]
async fn main() -> Result<()> {
    let [_, port, connections, layer] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: axum-layer-peer PORT CONNECTIONS LAYER");
    };
    let connections = connections.parse()?;
    let app = ROUTES.into_iter().fold(Router::new(), |app, route| app.route(route, any(query)));
    let app = app.route("/demo/hello", get(async || "Hello, World!"));
    let app = app.with_state(Arc::new(Semaphore::new(connections)));
    let bulkhead = BulkheadLayer::new(connections, |head| {
        head.extensions.get::<MatchedPath>().map(|path| path.as_str().into())
    });
    // A layer that is registered with a server keeps the same records.
    let _monitor = (layer == "registered").then(|| bulkhead.monitor());
    let app = match layer.as_str() {
        "none" => app,
        "bulkhead" | "registered" => app.layer(bulkhead),
        "limit" => app.layer(ConcurrencyLimitLayer::new(connections)),
        "half-limit" => app.layer(ConcurrencyLimitLayer::new(connections / 2)),
        "global-limit" => app.layer(GlobalConcurrencyLimitLayer::new(connections)),
        _ => bail!("there is no layer `{layer}`"),
    };

    let socket = TcpSocket::new_v4()?;
    // Accepted sockets inherit this.
    socket.set_nodelay(true)?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port.parse()?)))?;
    Ok(axum::serve(socket.listen(4096)?, app).await?)
}

/// Holds a connection for `ms`. Before that it hangs until `Hang-Until`, for at most `Hang-Most`.
async fn query(State(database): State<Arc<Semaphore>>, uri: Uri, fields: HeaderMap) -> StatusCode {
    let field = |name| fields.get(name)?.to_str().ok();
    let ms = uri.query().and_then(|query| query.strip_prefix("ms="));
    let [work, until, most] = [ms, field("hang-until"), field("hang-most")]
        .map(|value| Duration::from_millis(value.and_then(|it| it.parse().ok()).unwrap_or(0)));
    let connection = database.acquire_owned().await;
    let hang = until.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()).min(most);
    // As on a real database, the query goes on if its request is dropped.
    let query = tokio::spawn(async move {
        tokio::time::sleep(hang + work).await;
        drop(connection);
    });
    query.await.map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK)
}
