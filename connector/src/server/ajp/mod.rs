//! AJP 1.3, which Apache httpd speaks through `mod_proxy_ajp` and `mod_jk`.
//!
//! ```
//! use std::sync::Arc;
//!
//! use cofferdam_connector::server::ajp::Ajp;
//! use cofferdam_connector::server::{Answer, Inbound, Service};
//!
//! async fn greet(request: Inbound) -> Answer {
//!     http::Response::new(format!("Hello, {}", request.peer.remote.ip()).into()).into()
//! }
//!
//! let service = Service::new(Ajp::new(Arc::new(greet)).secret("s3cret").packet_size(65_536));
//! ```

// `packet`, `request` and `response` are the codec, and touch no socket.
mod exchange;
#[cfg(fuzzing)]
pub mod fuzzing;
mod packet;
mod request;
mod request_body;
mod response;
mod serve;
mod session;
mod settings;

pub use settings::Ajp;
