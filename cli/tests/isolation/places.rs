//! Counting places, waiting for them, and what their requests teach.

use cofferdam::{Admin, App, Listener, Request, Responder, Server, Workers};

use crate::support::{Client, eventually};
use crate::view;

#[test]
fn a_failure_after_the_client_has_left_is_not_learned_as_an_answer() {
    let fail_once_left = |_: Request, responder: Responder| {
        eventually("the client has left", || responder.is_abandoned());
    };
    let server = Server::builder()
        .listener(Listener::http("web", "127.0.0.1:0", Workers::new(4..=4).auto_fence(true)))
        .admin(Admin::new("127.0.0.1:0").token("t0ken"))
        .app(App::new("shop", "/").handler("/", fail_once_left))
        .start()
        .unwrap();
    let is_running = || server.threads().iter().any(|it| it.request.is_some());
    for _ in 0..5 {
        let client = Client::asking(server.address("web").unwrap(), "/export");
        eventually("it has started", is_running);
        client.reset();
        eventually("it has failed", || !is_running());
    }
    let routes = view(&server, "routes")["routes"].as_array().unwrap().clone();
    assert!(!routes.is_empty() && routes.iter().all(|it| it["usual_ms"].is_null()), "{routes:?}");
}
