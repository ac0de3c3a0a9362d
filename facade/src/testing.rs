//! A server for tests, with real routing and pools and no socket.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use cofferdam_connector::BodyError;
use cofferdam_connector::server::{Answer, Dispatcher, Inbound, Peer};

use crate::{Listener, Server, ServerBuilder, ServerError, Workers};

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
        request: http::Request<impl Into<Bytes>>,
    ) -> io::Result<http::Response<Vec<u8>>> {
        self.exchange(None, request.map(Into::into))
    }

    /// Like [`send`](Self::send), over the listener or connector of this name.
    pub fn send_via(
        &self,
        connection: &str,
        request: http::Request<impl Into<Bytes>>,
    ) -> io::Result<http::Response<Vec<u8>>> {
        self.exchange(Some(connection), request.map(Into::into))
    }

    fn exchange(
        &self,
        name: Option<&str>,
        request: http::Request<Bytes>,
    ) -> io::Result<http::Response<Vec<u8>>> {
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
            _ = sender.send(collect(answer, head_only).await);
        });
        Ok(receiver.recv().map_err(|_| io::Error::other(ServerError::Stopping))??)
    }
}

async fn collect(
    mut answer: Answer,
    head_only: bool,
) -> Result<http::Response<Vec<u8>>, BodyError> {
    let (head, mut body) = std::mem::take(&mut answer.response).into_parts();
    let mut bytes = Vec::new();
    while !head_only && let Some(chunk) = body.chunk().await? {
        bytes.extend_from_slice(&chunk);
    }
    answer.delivered(bytes.len() as u64);
    Ok(http::Response::from_parts(head, bytes))
}

impl Deref for TestServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}
