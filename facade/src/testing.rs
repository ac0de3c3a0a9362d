//! A server for tests, with real routing and pools and no socket.

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use cofferdam_connector::server::{Answer, Dispatcher, Inbound, Peer};
use cofferdam_connector::{Body as WireBody, BodyError, BodySender};
use futures_lite::FutureExt;

use crate::{Body, Listener, Response, Server, ServerBuilder, ServerError, Workers};

/// A [`Server`] that takes requests from function calls, from [`ServerBuilder::test`].
///
/// If the builder has no listener, it is given one named `test`. A response that is aborted midway
/// is an error.
#[derive(Debug)]
pub struct TestServer(Server);

impl TestServer {
    pub(crate) fn start(builder: ServerBuilder) -> Result<Self, ServerError> {
        let server = Server::launch(builder, false)?;
        if server.engine.running.load().connections.is_empty() {
            server.add_listener(Listener::http("test", "127.0.0.1:0", Workers::new(0..=16)))?;
        }
        Ok(Self(server))
    }

    /// Sends a `GET` for a path or a whole URL, and returns the response with its body as text.
    pub fn get(&self, url: &str) -> io::Result<http::Response<String>> {
        let request = http::Request::get(url).body(Bytes::new()).map_err(io::Error::other)?;
        let (head, body) = self.send(request)?.into_parts();
        Ok(http::Response::from_parts(head, String::from_utf8(body).map_err(io::Error::other)?))
    }

    /// Sends `request` over the first connection, and waits for the whole response.
    pub fn send(
        &self,
        request: http::Request<impl TestBody>,
    ) -> io::Result<http::Response<Vec<u8>>> {
        self.exchange(None, request.map(TestBody::into_bytes))
    }

    /// Like [`send`](Self::send), over the listener or connector of this name.
    pub fn send_via(
        &self,
        connection: &str,
        request: http::Request<impl TestBody>,
    ) -> io::Result<http::Response<Vec<u8>>> {
        self.exchange(Some(connection), request.map(TestBody::into_bytes))
    }

    /// Like [`send`](Self::send), but returns at the head, so that an endless stream can be read.
    /// Dropping the body is a client that leaves.
    pub fn open(&self, request: http::Request<impl TestBody>) -> io::Result<Response> {
        Ok(self.dispatch(None, request.map(TestBody::into_bytes))?.map(Body::from))
    }

    fn exchange(
        &self,
        name: Option<&str>,
        request: http::Request<Bytes>,
    ) -> io::Result<http::Response<Vec<u8>>> {
        let (head, mut body) = self.dispatch(name, request)?.into_parts();
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes)?;
        Ok(http::Response::from_parts(head, bytes))
    }

    fn dispatch(
        &self,
        name: Option<&str>,
        request: http::Request<Bytes>,
    ) -> io::Result<http::Response<WireBody>> {
        let running = self.engine.running.load_full();
        let position =
            running.spec.connections.iter().position(|it| name.is_none_or(|name| it.name == name));
        let position = position.ok_or_else(|| {
            io::Error::other(ServerError::unknown("connection", name.unwrap_or_default()))
        })?;
        let front = Arc::clone(&running.connections[position].dispatcher);
        drop(running);
        let (sender, receiver) = oneshot::channel();
        self.engine.shared.reactor.spawn(|| async {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
            let head_only = request.method() == http::Method::HEAD;
            let answer = front
                .dispatch(Inbound::new(request.map(Into::into), Peer::new(address, address)))
                .await;
            deliver(answer, head_only, sender).await;
        });
        receiver.recv().map_err(|_| io::Error::other(ServerError::Stopping))
    }
}

/// Reports the delivery before it ends the body, so that a test then finds the request finished.
async fn deliver(
    mut answer: Answer,
    head_only: bool,
    test: oneshot::Sender<http::Response<WireBody>>,
) {
    let (head, mut body) = std::mem::take(&mut answer.response).into_parts();
    let (mut pipe, piped) = WireBody::pipe(None);
    _ = test.send(http::Response::from_parts(head, piped));
    match if head_only { Ok(0) } else { copy(&mut body, &mut pipe).await } {
        Ok(length) => {
            answer.delivered(length);
            pipe.finish();
        }
        Err(error) => {
            drop(answer);
            pipe.fail(error);
        }
    }
}

async fn copy(body: &mut WireBody, pipe: &mut BodySender) -> Result<u64, BodyError> {
    let mut length = 0;
    loop {
        let dropped = async {
            pipe.closed().await;
            Err(BodyError::Closed)
        };
        let Some(chunk) = body.chunk().or(dropped).await? else { return Ok(length) };
        length += chunk.len() as u64;
        pipe.send(chunk).await?;
    }
}

/// The body of a request to a [`TestServer`]: anything that converts to `Bytes`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the body of a test request",
    note = "give a string or bytes; for no body, write `.body(\"\")`"
)]
pub trait TestBody {
    /// Returns the bytes to send.
    fn into_bytes(self) -> Bytes;
}

#[diagnostic::do_not_recommend]
impl<T: Into<Bytes>> TestBody for T {
    fn into_bytes(self) -> Bytes {
        self.into()
    }
}

impl Deref for TestServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}
