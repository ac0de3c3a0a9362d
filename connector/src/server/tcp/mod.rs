//! Framed TCP: each frame is dispatched as a `POST`, and each answer goes back as a frame.
//!
//! ```
//! use std::sync::Arc;
//!
//! use cofferdam_connector::server::tcp::{Lines, Tcp};
//! use cofferdam_connector::server::{Answer, Inbound, Service};
//!
//! async fn echo(request: Inbound) -> Answer {
//!     match request.upload.receive(None).await {
//!         Ok(frame) => http::Response::new(frame).into(),
//!         Err(error) => Answer::error(error.status(), error),
//!     }
//! }
//!
//! let service = Service::new(Tcp::new(Arc::new(echo), Lines::new("/echo")));
//! ```

mod built_in;
mod framing;
#[cfg(fuzzing)]
pub mod fuzzing;
mod pending_frame;
mod reader;
mod session;
mod unfinished;

use std::fmt;
use std::sync::Arc;

pub use built_in::{LengthPrefixed, Lines};
pub use framing::{BadFrame, Framing};

use super::{Connection, Dispatcher, Protocol};
use crate::reactor::LocalFuture;

/// Framed TCP as a listener's protocol. Answers keep the order of their frames.
///
/// A client may half-close after its last frame and still gets every answer. So only a reset
/// tells that it has gone, and a request's [`Hangup`](super::Hangup) is never ready.
pub struct Tcp {
    dispatcher: Arc<dyn Dispatcher>,
    framing: Box<dyn Framing>,
}

impl Tcp {
    /// Hands each frame that `framing` finds to `dispatcher`.
    pub fn new(dispatcher: Arc<dyn Dispatcher>, framing: impl Framing) -> Self {
        Self { dispatcher, framing: Box::new(framing) }
    }
}

impl Protocol for Tcp {
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(session::Session::new(self, connection).serve())
    }
}

impl fmt::Debug for Tcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tcp").finish_non_exhaustive()
    }
}
