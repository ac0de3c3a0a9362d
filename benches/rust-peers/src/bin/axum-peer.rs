//! axum with its blocking handler on `spawn_blocking`. Arguments: port, worker threads.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, bail};
use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use tokio::net::TcpSocket;

fn main() -> Result<()> {
    let [_, port, workers] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: axum-peer PORT WORKERS");
    };
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.max_blocking_threads(workers.parse()?).enable_all();
    runtime.build()?.block_on(serve(port.parse()?))
}

async fn serve(port: u16) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    // Accepted sockets inherit this.
    socket.set_nodelay(true)?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
    let app = Router::new().route("/demo/hello", get(demo)).route("/demo/sleep", get(demo));
    Ok(axum::serve(socket.listen(4096)?, app).await?)
}

async fn demo(uri: Uri) -> Result<&'static str, StatusCode> {
    let handler = move || {
        if let Some(ms) = uri.query().and_then(|query| query.strip_prefix("ms=")) {
            let ms = ms.parse().map_err(|_| StatusCode::BAD_REQUEST)?;
            thread::sleep(Duration::from_millis(ms));
        }
        Ok("Hello, World!")
    };
    tokio::task::spawn_blocking(handler).await.unwrap_or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}
