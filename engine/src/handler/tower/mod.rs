//! Tower services as handlers, and tower layers around [`Routes`](super::Routes).
//!
//! | Step of a service's request | Runs on | File |
//! |---|---|---|
//! | Receive the start of its body, take a place, and wait | its selector | `service`, `request` |
//! | Call the service, and pass its body on | the user's runtime | `call`, `body` |
//! | Give it hyper's `OnUpgrade` | the user's runtime | `on_upgrade` |
//!
//! Both sides share the `place`. A `layer` runs on the request's worker.

mod body;
mod call;
mod layer;
mod on_upgrade;
mod place;
mod request;
mod service;

use std::future::poll_fn;

use bytes::Bytes;
use tower_service::Service;

use super::{Error, Request, Result};

pub use layer::NextService;
pub use service::TowerService;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Waits until `service` is ready, and calls it.
async fn call_once<S, B>(mut service: S, request: Request) -> Result<http::Response<body::Boxed>>
where
    S: Service<Request, Response = http::Response<B>, Error: Into<BoxError>>,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    poll_fn(|cx| service.poll_ready(cx).map_err(Error::internal)).await?;
    Ok(service.call(request).await.map_err(Error::internal)?.map(body::boxed))
}
