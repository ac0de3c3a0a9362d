//! Which responses keep their places while their bodies are sent.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::routing::get;
use cofferdam_pool::layer::BulkheadLayer;
use futures_lite::stream::{self, StreamExt};
use tokio::time::{Instant, sleep};

use super::{bulkhead, fetch, send, settle, text};

fn rows(count: usize) -> Body {
    Body::from_stream(stream::repeat("row\n").take(count).then(async |row| {
        sleep(Duration::from_millis(100)).await;
        Ok::<_, io::Error>(row)
    }))
}

fn app(layer: &BulkheadLayer) -> Router {
    let broken = stream::once(Err::<String, _>(io::ErrorKind::BrokenPipe))
        .map(|it| it.map_err(io::Error::from));
    Router::new()
        .route("/whole", get(async || "whole"))
        .route("/export", get(async || rows(3)))
        .route("/endless", get(async || rows(usize::MAX)))
        .route("/events", get(async || ([("content-type", "text/event-stream")], rows(3))))
        .route("/broken", get(async || Body::from_stream(broken)))
        .layer(layer.clone())
}

#[tokio::test(start_paused = true)]
async fn only_a_stream_that_is_not_events_keeps_its_place() {
    for (path, holds_streams, held) in
        [("/export", true, 1), ("/export", false, 0), ("/events", true, 0), ("/whole", true, 0)]
    {
        let layer = bulkhead(4).hold_streams(holds_streams);
        let response = fetch(&app(&layer), path).await;
        assert_eq!(layer.stats().running, held, "{path}, {holds_streams}");
        assert!(!text(response).await.is_empty());
        assert_eq!(layer.stats().running, 0, "{path}, {holds_streams}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_fails_or_is_never_read_frees_its_place() {
    let layer = bulkhead(1).queue(0);
    let (app, monitor) = (app(&layer), layer.monitor());
    assert!(to_bytes(fetch(&app, "/broken").await.into_body(), 100).await.is_err());
    assert_eq!(send(&app, "HEAD", "/export").await.unwrap().status(), 200);
    assert_eq!((layer.stats().running, monitor.totals().losses.failed), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stalls_and_leaves_does_not_hold_up_the_next() {
    let app = app(&bulkhead(4));
    let unread = fetch(&app, "/export").await;
    sleep(Duration::from_secs(60)).await;
    drop(unread);
    let start = Instant::now();
    assert_eq!(fetch(&app, "/export").await.status(), 200);
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_breaks_a_stream_off_with_an_error() {
    let layer = bulkhead(4);
    let (app, monitor) = (app(&layer), layer.monitor());
    let reading = tokio::spawn(to_bytes(fetch(&app, "/endless").await.into_body(), usize::MAX));
    settle().await;
    monitor.running()[0].interrupt();
    assert_eq!(reading.await.unwrap().unwrap_err().to_string(), "the request was interrupted");
    assert_eq!((layer.stats().running, monitor.running().len()), (0, 0));
}
