//! An unchanged axum router inside the engine: a WebSocket chat, beside a search that can hang.
//!
//! ```text
//! cargo run --example chat --features axum
//! websocat ws://localhost:8080/chat/room
//! ```

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use axum::routing::get;
use cofferdam::monitor::Policy;
use cofferdam::{App, Listener, Server, ServerError, TowerService, Workers};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::broadcast::Sender;
use tower_http::cors::CorsLayer;

async fn join(State(room): State<Sender<Message>>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(|socket| chat(socket, room))
}

async fn chat(mut socket: WebSocket, room: Sender<Message>) {
    let mut heard = room.subscribe();
    loop {
        tokio::select! {
            said = socket.recv() => match said {
                Some(Ok(text @ Message::Text(_))) => _ = room.send(text),
                Some(Ok(_)) => {}
                _ => return,
            },
            Ok(message) = heard.recv() => drop(socket.send(message).await),
        }
    }
}

/// Stands for a call to a service that has stopped answering.
async fn search() {
    std::future::pending().await
}

fn start(runtime: Handle, address: &str) -> Result<Server, ServerError> {
    let router = Router::new()
        .route("/room", get(join))
        .route("/search", get(search))
        .layer(CorsLayer::permissive())
        .with_state(Sender::new(64));
    let watchdog = Policy::new(Duration::from_secs(2)).interrupt(true);
    let app = App::new("chat", "/chat").handler("/", TowerService::new(router, runtime)).group(
        "search",
        ["/search"],
        Workers::new(0..=4).queue(0).watch(watchdog),
    );
    let listener = Listener::http("web", address, Workers::new(0..=256));
    Server::builder().listener(listener).app(app).start()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = Runtime::new()?;
    start(runtime.handle().clone(), "127.0.0.1:8080")?.run_until_signal()?;
    Ok(())
}

#[test]
fn the_chat_goes_on_while_a_search_hangs_and_is_interrupted() {
    use std::io::Write;

    let runtime = Runtime::new().unwrap();
    let server = start(runtime.handle().clone(), "127.0.0.1:0").unwrap();
    let address = server.address("web").unwrap();
    let connect = || {
        let stream = std::net::TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream
    };
    let mut search = connect();
    search.write_all(b"GET /chat/search HTTP/1.0\r\n\r\n").unwrap();

    let (mut socket, _) = tungstenite::client("ws://localhost/chat/room", connect()).unwrap();
    socket.send("hello".into()).unwrap();
    assert_eq!(socket.read().unwrap(), "hello".into());
    assert!(std::io::read_to_string(search).unwrap().contains("503 Service Unavailable"));
}
