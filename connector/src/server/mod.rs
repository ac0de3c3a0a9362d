//! The inbound side: listeners, their protocols, and the [`Dispatcher`] that answers requests.

mod acceptor;
mod answer;
mod connection;
mod date;
mod descriptor_guard;
mod descriptors;
mod http;
mod http1;
#[cfg(feature = "http2")]
mod http2;
mod inbound;
mod interim;
mod limits;
mod listener;
mod parameters;
mod peer;
mod refusal;
mod registry;
mod scope;
mod service;
mod shared_port;
mod target;
mod upload;

pub use self::http::Http;
pub use answer::{Answer, Delivery, DeliveryObserver, PlainError};
pub use connection::{Connection, Protocol};
pub use descriptor_guard::DescriptorGuard;
pub use descriptors::Descriptors;
#[cfg(fuzzing)]
pub use http1::fuzzing as http1_fuzzing;
pub use inbound::{Dispatcher, EscapedTarget, Hangup, Inbound, RefusedRequest};
pub use limits::Limits;
pub use listener::{Listener, Port};
pub use parameters::ParameterCounter;
pub use peer::Peer;
pub use registry::Connections;
pub use scope::ConnectionScope;
pub use service::Service;
pub use upload::Upload;

#[cfg(feature = "ajp")]
pub mod ajp;

#[cfg(feature = "reverse")]
pub mod reverse;

pub mod grpc;
pub mod proxy_protocol;
pub mod tcp;
