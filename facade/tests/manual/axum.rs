//! `axum.md`.

use std::time::Duration;

use axum::Router;
use axum::extract::MatchedPath;
use axum::routing::get;
use cofferdam::monitor::Policy;
use cofferdam::{Admin, App, Listener, Metrics, Pool, Server, TowerService, Workers, task};
use tower::ServiceExt;

use crate::Done;

#[tokio::test]
async fn a_router_answers_through_the_layer() -> Done {
    let app: Router = Router::new().route("/orders/{id}", get(async || "tea"));
    use cofferdam_pool::layer::BulkheadLayer;

    // As many places as the database pool has connections.
    let bulkhead = BulkheadLayer::new(16, |head| {
        head.extensions.get::<MatchedPath>().map(|path| path.as_str().into())
    });
    let app = app.layer(bulkhead.clone());
    let request = axum::http::Request::get("/orders/1").body(axum::body::Body::empty())?;
    assert_eq!(app.oneshot(request).await?.status(), 200);
    Ok(())
}

#[tokio::test]
async fn a_query_runs_on_a_pool() -> Done {
    let connection = rusqlite::Connection::open_in_memory()?;
    connection.execute_batch("CREATE TABLE orders AS SELECT 42 AS price")?;
    let pool = Pool::builder("database").workers(0..=16).build()?;

    let total = pool
        .run(move || {
            let query = connection.get_interrupt_handle();
            let _closer = task::on_interrupt(move || query.interrupt());
            connection.query_row("SELECT sum(price) FROM orders", [], |row| row.get::<_, i64>(0))
        })
        .await??;
    assert_eq!(total, 42);
    Ok(())
}

#[expect(dead_code, unused_variables)]
fn register(
    app: Router,
    bulkhead: cofferdam::layer::BulkheadLayer,
    pool: Pool,
    my_recorder: Metrics,
) -> Done {
    let metrics = Metrics::new().append(move || my_recorder.render());
    let server = Server::builder()
        .register_layer("shop", &bulkhead, None)
        .register_pool(&pool, Policy::new(Duration::from_secs(10)).interrupt(true))
        .metrics(metrics.clone())
        .admin(Admin::new("127.0.0.1:9990"))
        .start()?;
    let app = app.route("/metrics", get(async move || metrics.render()));
    Ok(())
}

#[expect(dead_code)]
fn serve(router: Router) -> Done {
    let runtime = tokio::runtime::Runtime::new()?;
    let shop = App::new("shop", "/")
        .handler("/api", TowerService::new(router, runtime.handle().clone()))
        .group("exports", ["/api/users/{id}/export"], Workers::new(0..=4).queue(8));
    Server::builder()
        .listener(Listener::http("web", "127.0.0.1:8080", Workers::new(0..=512).auto_fence(true)))
        .app(shop)
        .start()?
        .run_until_signal()?;
    Ok(())
}
