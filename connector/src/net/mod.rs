//! Byte streams above the socket, and name resolution, shared by listeners and the client.

mod buffered_stream;
pub(crate) mod eviction;
#[cfg(feature = "http2")]
pub(crate) mod http2_io;
mod min_rate;
pub(crate) mod resolver;
mod stream;

pub(crate) use buffered_stream::BufferedStream;
pub(crate) use min_rate::MinRate;
pub(crate) use stream::Stream;
