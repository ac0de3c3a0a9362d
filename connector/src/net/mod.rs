//! Byte streams above the socket, shared by listeners and the client.

mod pace;
mod stream;
mod wire;

pub(crate) use pace::Pace;
pub(crate) use stream::Stream;
pub(crate) use wire::Wire;
