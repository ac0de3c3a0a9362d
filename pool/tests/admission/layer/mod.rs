//! The tower layer around real axum routers, on tokio's paused clock, and in a tonic server.

mod fences;
mod grpc;
mod labels;
mod requests;
mod streams;

use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::MatchedPath;
use axum::http::Request;
use axum::response::Response;
use cofferdam_pool::layer::BulkheadLayer;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tower::ServiceExt;

fn bulkhead(places: usize) -> BulkheadLayer {
    BulkheadLayer::new(places, |head| Some(head.extensions.get::<MatchedPath>()?.as_str().into()))
}

fn send(app: &Router, method: &str, path: &str) -> JoinHandle<Response> {
    let request = Request::builder().method(method).uri(path).body(Body::empty()).unwrap();
    let call = app.clone().oneshot(request);
    tokio::spawn(async { call.await.unwrap() })
}

async fn fetch(app: &Router, path: &str) -> Response {
    send(app, "GET", path).await.unwrap()
}

async fn text(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

/// Lets every task run until it has to wait.
async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

async fn hang() {
    std::future::pending().await
}
