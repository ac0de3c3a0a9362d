//! A Rust handler's requests are blamed as proxied ones are.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cofferdam::monitor::Alert;
use cofferdam::{App, Handler, Listener, Request, Responder, Server, Workers, reply};

use crate::support::{Client, Gate, eventually};

#[test]
fn one_method_of_a_json_rpc_handler_is_blamed() {
    let (gate, (sender, alerts)) = (Gate::default(), mpsc::channel());
    let hanging = gate.clone();
    let handler = move |request: Request, responder: Responder| {
        if request.headers().contains_key("x-hang") {
            return hanging.handle(request, responder);
        }
        responder.conclude(Ok(reply::text("ok")));
    };
    let server = Server::builder()
        .listener(Listener::http("web", "127.0.0.1:0", Workers::new(8..=8).auto_fence(true)))
        .app(App::new("rpc", "/").handler("/", handler))
        .alerts(move |alert: &Alert| Ok(sender.send(alert.clone())?))
        .start()
        .unwrap();
    let call = |method: &str, header: &str| {
        let body = format!(r#"{{"jsonrpc":"2.0","method":"{method}"}}"#);
        let head = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        let mut client = Client::connect(server.address("web").unwrap());
        client.send(format!("POST /rpc HTTP/1.1\r\nHost: a\r\n{header}{head}\r\n\r\n{body}"));
        client
    };
    for method in ["balance", "export"].repeat(30) {
        assert_eq!(call(method, "").reply().status, 200);
    }
    let mut hung = Vec::new();
    eventually("an alert names the operation", || {
        hung.push(call("export", "X-Hang: 1\r\n"));
        thread::sleep(Duration::from_millis(20));
        assert_eq!(call("balance", "").reply().status, 200);
        let names_it =
            |alert: Alert| alert.incident().is_some_and(|it| it.values().eq(["operation export"]));
        alerts.try_iter().any(names_it)
    });
    gate.open();
}
