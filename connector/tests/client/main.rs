//! The HTTP client, against scripted servers, this crate's listener, and nginx.
#![cfg(feature = "client")]

mod bodies;
mod calls;
mod mock;
#[cfg(all(feature = "tls", feature = "http2"))]
mod nginx;
mod pool;
mod requests;
mod retries;
#[path = "../support/mod.rs"]
mod support;

use std::io::Read;
use std::time::Duration;

use cofferdam_connector::Body;
use cofferdam_connector::client::{Call, Client, ClientBuilder, Error, ErrorKind};
use support::{PATIENCE, eventually};

const SHORT: Duration = Duration::from_millis(200);

/// A client whose timeouts a loaded machine does not reach.
fn patient() -> ClientBuilder {
    let builder = Client::builder().lease_timeout(PATIENCE).connect_timeout(PATIENCE);
    builder.response_timeout(PATIENCE).read_timeout(PATIENCE)
}

fn text(call: Call) -> String {
    let mut text = String::new();
    call.wait().unwrap().body_mut().read_to_string(&mut text).unwrap();
    text
}

fn drain(mut body: Body) -> Result<usize, Error> {
    let mut size = 0;
    while let Some(chunk) = body.chunk_blocking()? {
        size += chunk.len();
    }
    Ok(size)
}

/// Returns how the call or its body fails, once its connection has come back.
#[track_caller]
fn failure(client: &Client, call: Call) -> ErrorKind {
    let error = call.wait().and_then(|response| drain(response.into_body())).unwrap_err();
    await_rest(client);
    error.kind()
}

#[track_caller]
fn await_rest(client: &Client) {
    eventually(|| (client.stats().leased, client.stats().pending) == (0, 0));
}
