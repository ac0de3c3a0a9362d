//! The AJP listener, against a front server played by hand and against Apache httpd.
#![cfg(feature = "ajp")]

mod apache;
mod bad_input;
mod exchanges;
mod front;
mod httpd;
mod life_cycle;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Arc;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::spawn_local;
use cofferdam_connector::server::ajp::Ajp;
use cofferdam_connector::server::{Answer, Inbound, Service};
use front::SECRET;
use http::{Response, StatusCode};
use support::Fixture;

fn ajp() -> Ajp {
    Ajp::new(Arc::new(routes)).secret(SECRET)
}

fn start() -> Fixture {
    Fixture::serving(Service::new(ajp()))
}

async fn routes(request: Inbound) -> Answer {
    let response = Response::builder();
    let response = match request.head.uri.path() {
        "/never" => std::future::pending().await,
        "/flush" => response.body(unfinished("0123456789")),
        "/large-head" => response.header("x-large", "x".repeat(9000)).body(Body::empty()),
        "/overlong" => response.header("content-length", 4).body(unfinished("12345")),
        "/no-content" => response.status(StatusCode::NO_CONTENT).body("ignored".into()),
        "/cookies" => {
            response.header("set-cookie", "a=1").header("set-cookie", "b=2").body("baked".into())
        }
        path if path.starts_with("/show") || path == "*" => response.body(show(&request).into()),
        _ => return support::routes(request).await,
    };
    response.unwrap().into()
}

fn show(Inbound { head, peer, .. }: &Inbound) -> String {
    let headers = head.headers.iter().map(|(name, value)| format!("{name}: {value:?}\n"));
    format!(
        "{} {} {:?}\nfrom {} to {}, secure {}, user {:?}\n{}",
        head.method,
        head.uri,
        head.version,
        peer.remote,
        peer.local,
        peer.secure,
        peer.user,
        headers.collect::<String>()
    )
}

/// A body whose writer waits for ever after `beginning`.
fn unfinished(beginning: &'static str) -> Body {
    let (mut sender, body) = Body::pipe(None);
    spawn_local(async move {
        sender.send(beginning.into()).await.unwrap();
        sender.closed().await;
    });
    body
}

/// Text in which a lost, repeated or moved packet shows.
fn numbers(length: usize) -> String {
    (0..).flat_map(|n: u32| format!("{n} ").into_bytes()).take(length).map(char::from).collect()
}
