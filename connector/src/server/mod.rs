//! The inbound side: listeners, their protocols, and the [`Dispatcher`] that answers requests.

mod acceptor;
mod answer;
mod connection;
mod descriptor_guard;
mod descriptors;
mod http;
mod http1;
#[cfg(feature = "http2")]
mod http2;
mod hyper_body;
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
mod target;
mod upload;

pub use self::http::Http;
pub use answer::{Answer, Delivery};
pub use connection::{Connection, Protocol};
#[cfg(fuzzing)]
pub use http1::fuzzing as http1_fuzzing;
pub use inbound::{Dispatcher, Hangup, Inbound};
pub use limits::Limits;
pub use listener::{Listener, Port};
pub use peer::Peer;
pub use registry::Connections;
pub use service::Service;
pub use upload::Upload;

#[doc(hidden)]
pub use self::{
    answer::{DeliveryObserver, PlainError},
    descriptor_guard::DescriptorGuard,
    descriptors::Descriptors,
    inbound::{EscapedTarget, RefusedRequest},
    parameters::ParameterCounter,
    scope::ConnectionScope,
};

#[cfg(feature = "ajp")]
pub mod ajp;

#[cfg(feature = "reverse")]
pub mod reverse;

pub mod tcp;
