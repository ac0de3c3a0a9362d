//! The `demo` handler: a route for each way in which a handler can behave.

use std::io::Write;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use cofferdam::http::header::{CONTENT_TYPE, HeaderValue};
use cofferdam::{
    Error, Handler, Request, RequestExt, RequestInfo, Responder, Response, Result, http, reply,
    task,
};
use cofferdam_connector::reactor::{Reactor, sleep};

const PLAIN_TEXT: HeaderValue = HeaderValue::from_static("text/plain");

#[derive(Default)]
pub(super) struct Demo {
    /// The one thread that finishes `/later`, however many requests wait.
    timer: OnceLock<std::io::Result<Reactor>>,
}

impl Handler for Demo {
    fn handle(&self, request: Request, responder: Responder) {
        if request.info().handler_path() == "/hello" {
            return responder.conclude(Ok(hello()));
        }
        let info = request.info().clone();
        let outcome = match (info.handler_path(), pause(&request)) {
            ("/sleep" | "/slow" | "/stuck" | "/later" | "/stream", Err(error)) => Err(error),
            ("/sleep" | "/slow", Ok(pause)) => {
                task::activity("sleeping");
                task::sleep(pause).map(|()| hello()).map_err(Error::from)
            }
            ("/stuck", Ok(pause)) => {
                task::activity("ignoring interrupts");
                thread::sleep(pause);
                Ok(hello())
            }
            ("/later", Ok(pause)) => return self.later(pause, info.clone(), responder),
            ("/stream", Ok(pause)) => match request.query("n") {
                Ok(lines) => return drop(stream(lines.unwrap_or(10), pause, &info, responder)),
                Err(error) => Err(error),
            },
            ("/echo", _) => Ok(Response::new(request.into_body())),
            ("/panic", _) => {
                let _answer = OnPanic(Some(responder), &info);
                panic!("the demo was asked to panic");
            }
            _ => describe(&info),
        };
        responder
            .conclude(Ok(naming_pool(outcome.unwrap_or_else(|error| error.to_response()), &info)));
    }
}

impl Demo {
    fn later(&self, pause: Duration, info: RequestInfo, responder: Responder) {
        responder.set_timeout(pause.saturating_add(Duration::from_secs(30)));
        match self.timer.get_or_init(|| Reactor::builder().name("later").io_threads(1).start()) {
            Ok(timer) => timer.handle().spawn(move || async move {
                sleep(pause).await;
                responder.send(naming_pool(hello(), &info));
            }),
            Err(error) => responder.fail(Error::internal(error.to_string())),
        }
    }
}

/// Answers as the panic unwinds, as the engine would, but with `X-Pool`.
struct OnPanic<'a>(Option<Responder>, &'a RequestInfo);

impl Drop for OnPanic<'_> {
    fn drop(&mut self) {
        if let Some(responder) = self.0.take() {
            responder
                .conclude(Ok(naming_pool(Error::internal("it panicked").to_response(), self.1)));
        }
    }
}

fn pause(request: &Request) -> Result<Duration> {
    Ok(Duration::from_millis(request.query("ms")?.unwrap_or(0)))
}

fn hello() -> Response {
    let mut response = Response::new("Hello, World!".into());
    response.headers_mut().insert(CONTENT_TYPE, PLAIN_TEXT);
    response
}

/// A drain ends it early, with a proper last chunk.
fn stream(lines: u64, pause: Duration, info: &RequestInfo, responder: Responder) -> Result<()> {
    let mut head = naming_pool(http::Response::new(()), info);
    head.headers_mut().insert(CONTENT_TYPE, PLAIN_TEXT);
    let mut body = responder.stream(head);
    for line in 1..=lines {
        writeln!(body, "line {line}")?;
        body.flush()?;
        task::progress();
        if line == lines || info.is_draining() {
            break;
        }
        task::sleep(pause)?;
    }
    Ok(body.finish()?)
}

fn describe(info: &RequestInfo) -> Result {
    let (host, context, path, pool) = (info.host(), info.context_path(), info.path(), info.pool());
    reply::json(
        &serde_json::json!({ "host": host, "context": context, "path": path, "pool": pool }),
    )
}

fn naming_pool<B>(mut response: http::Response<B>, info: &RequestInfo) -> http::Response<B> {
    if let Ok(pool) = HeaderValue::from_str(info.pool()) {
        response.headers_mut().insert("x-pool", pool);
    }
    response
}
