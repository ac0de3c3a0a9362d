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
mod settings;
mod unfinished;

pub use built_in::{LengthPrefixed, Lines};
pub use framing::{BadFrame, Framing};
pub use settings::Tcp;
