//! The private frame reader, as the fuzz targets reach it.

use bytes::{Bytes, BytesMut};

use super::reader::FrameReader;
use super::{BadFrame, Framing};

/// Returns a function that takes the first frame off one connection's input.
pub fn splitter(
    framing: &dyn Framing,
) -> impl FnMut(&mut BytesMut) -> Result<Option<Bytes>, BadFrame> {
    let mut reader = FrameReader::default();
    move |input| reader.split(framing, input)
}
