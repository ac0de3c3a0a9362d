//! Cuts frames out of the input, and enforces the size limit of any framing. It touches no socket.

use std::mem;

use bytes::{Buf, Bytes, BytesMut};

use super::{BadFrame, Framing};
use crate::server::connection::READ_SIZE;

/// What is known of the frame that is arriving.
#[derive(Default)]
pub(super) struct FrameReader {
    seen: usize,
    length: Option<usize>,
}

impl FrameReader {
    /// Takes the first frame off `input`, or returns `None` if it is not all there.
    pub(super) fn split(
        &mut self,
        framing: &dyn Framing,
        input: &mut BytesMut,
    ) -> Result<Option<Bytes>, BadFrame> {
        if self.length.is_none() && input.len() > self.seen {
            self.length = framing.frame_length(input, mem::replace(&mut self.seen, input.len()))?;
        }
        let limit = framing.max_frame_length();
        match self.length {
            length if length.unwrap_or(input.len()) > limit => Err(BadFrame::too_large(limit)),
            Some(0) => Err(BadFrame::new("the framing gave a frame the length 0")),
            Some(length) if length <= input.len() => {
                *self = Self::default();
                Ok(Some(take_frame(input, length)))
            }
            _ => Ok(None),
        }
    }
}

/// Copies the frame, because a slice would hold on to the whole of the input buffer.
fn take_frame(input: &mut BytesMut, length: usize) -> Bytes {
    let frame = Bytes::copy_from_slice(&input[..length]);
    input.advance(length);
    // Give back the room that a large frame took.
    if length > READ_SIZE && input.len() < length {
        *input = BytesMut::from(&input[..]);
    }
    frame
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::tcp::{LengthPrefixed, Lines};

    /// Returns the payloads, and whether a frame was then refused.
    fn read_all<'a>(
        framing: &dyn Framing,
        pieces: impl IntoIterator<Item = &'a [u8]>,
    ) -> (Vec<Vec<u8>>, bool) {
        let (mut reader, mut input) = (FrameReader::default(), BytesMut::new());
        let mut payloads = Vec::new();
        for piece in pieces {
            input.extend_from_slice(piece);
            while let Some(outcome) = reader.split(framing, &mut input).transpose() {
                let Ok(frame) = outcome else { return (payloads, true) };
                payloads.push(framing.payload(&frame).to_vec());
            }
        }
        (payloads, false)
    }

    #[test]
    fn frames_are_found_however_they_are_split() {
        let lines = &Lines::new("/").max_frame_size(4);
        let prefixed = &LengthPrefixed::new("/").max_frame_size(4);
        let cases: [(&dyn Framing, &[u8], &[_], _); 9] = [
            (lines, b"a\n\nb\r\nc\rd\nrest", &["a", "", "b", "c\rd"], false),
            (lines, b"full\nfull\r\n", &["full", "full"], false),
            (lines, b"a\nlarge\nb\n", &["a"], true),
            (lines, b"large", &[], true),
            (lines, b"full\r\r\n", &[], true),
            (prefixed, b"\0\0\0\x02a\n\0\0\0\0\0\0\0\x04full", &["a\n", "", "full"], false),
            (prefixed, b"\0\0\0\x03ab", &[], false),
            (prefixed, b"\0\0\0\x01a\0\0\0\x05", &["a"], true),
            (prefixed, b"\xff\xff\xff\xff", &[], true),
        ];
        for (framing, bytes, payloads, refused) in cases {
            let expected = (payloads.iter().map(|it| it.as_bytes().to_vec()).collect(), refused);
            let case = bytes.escape_ascii();
            assert_eq!(read_all(framing, bytes.chunks(1)), expected, "{case} byte by byte");
            for at in 0..=bytes.len() {
                let pieces = [&bytes[..at], &bytes[at..]];
                assert_eq!(read_all(framing, pieces), expected, "{case} at {at}");
            }
        }
    }
}
