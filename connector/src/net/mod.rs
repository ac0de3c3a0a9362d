//! Byte streams above the socket, shared by listeners and the client.

mod buffered_stream;
mod min_rate;
mod stream;

pub(crate) use buffered_stream::BufferedStream;
pub(crate) use min_rate::MinRate;
pub(crate) use stream::Stream;
