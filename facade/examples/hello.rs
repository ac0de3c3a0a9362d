//! Two bulkheads: however many reports are stuck, `/hello` answers.

use std::time::Duration;

use cofferdam::{App, Listener, RequestExt, Routes, Server, Workers, reply, task};

fn app() -> App {
    let routes = Routes::new()
        .get("/hello/{name}", |request| {
            Ok(reply::text(format!("Hello, {}!", request.param::<String>("name")?)))
        })
        .get("/report", |_| {
            task::sleep(Duration::from_secs(30))?;
            Ok(reply::text("done at last"))
        });
    App::new("shop", "/").handler("/", routes).group(
        "reports",
        ["/report"],
        Workers::new(1..=4).queue(8),
    )
}

fn main() -> Result<(), cofferdam::ServerError> {
    let web = Listener::http("web", "127.0.0.1:8080", Workers::new(4..=32));
    Server::builder().listener(web).app(app()).start()?.run_until_signal()?;
    Ok(())
}

#[test]
fn it_greets_and_gives_reports_their_own_pool() {
    let server = Server::builder().app(app()).test().unwrap();
    assert_eq!(server.get("/hello/Ada").unwrap().body(), "Hello, Ada!");
    assert_eq!(server.explain("/report", None).unwrap().pool(), "context/shop/reports");
}
