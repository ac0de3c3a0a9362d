//! A handler that passes its request's body on with the HTTP client.

use std::io::{self, Read};

use cofferdam::client::{Client, ErrorKind};
use cofferdam::{App, Body, Listener, Response, Routes, Server, Workers};

#[test]
fn a_handlers_body_streams_through_the_client() {
    let client = Client::builder().response_timeout(std::time::Duration::MAX);
    let client = client.read_timeout(std::time::Duration::MAX).build().unwrap();
    let serve = |routes| {
        let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=2));
        let app = App::new("app", "/").handler("/", routes);
        let server = Server::builder().listener(listener).app(app).start().unwrap();
        (format!("http://{}/", server.address("web").unwrap()), server)
    };
    let (counter, _counting) = serve(Routes::new().post("/", |mut request| {
        Ok(Response::new(io::copy(request.body_mut(), &mut io::sink())?.to_string().into()))
    }));
    let inner = client.clone();
    let (relay, _relaying) = serve(Routes::new().post("/", move |request| {
        Ok(inner.post(&counter).body(request.into_body()).send().wait()?.map(Body::from))
    }));

    let upload = |length| client.post(&relay).body(Body::from_reader(io::repeat(0).take(length)));
    let answer = upload(300_000).send().wait().unwrap().into_body();
    assert_eq!(io::read_to_string(answer).unwrap(), "300000");
    assert_eq!(upload(u64::MAX).send().wait().unwrap_err().kind(), ErrorKind::RequestBody);
}
