//! docs/proxy.md

use cofferdam::{App, Forward, Handler, Proxy, Request, Responder, Server};

use crate::Done;

#[test]
fn a_proxy_with_a_hook_starts() -> Done {
    let proxy = Proxy::new(["http://127.0.0.1:8081"])
        .alternative("canary", Proxy::new(["http://127.0.0.1:8082"]))
        .hook(|request: Request, responder: Responder| {
            match request.headers().contains_key("x-beta") {
                true => Forward::to("canary").handle(request, responder),
                false => Forward::new().handle(request, responder),
            }
        });
    Server::builder().app(App::new("app", "/").handler("/", proxy)).test()?;
    Ok(())
}
