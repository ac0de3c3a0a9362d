//! What the targets for stream codecs share.

use bytes::{Bytes, BytesMut};

/// Cuts `stream` into messages, and returns them with whether the rest was refused.
///
/// # Panics
/// If the outcome depends on how the stream arrives: whole, byte by byte, or `step` at a time.
pub fn messages<S, E>(stream: &[u8], step: u8, splitter: impl Fn() -> S) -> (Vec<Bytes>, bool)
where
    S: FnMut(&mut BytesMut) -> Result<Option<Bytes>, E>,
{
    let whole = feed([stream], splitter());
    assert_eq!(feed(stream.chunks(1), splitter()), whole, "byte by byte");
    assert_eq!(feed(stream.chunks(usize::from(step) + 2), splitter()), whole, "in steps");
    whole
}

fn feed<'a, E>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    mut split: impl FnMut(&mut BytesMut) -> Result<Option<Bytes>, E>,
) -> (Vec<Bytes>, bool) {
    let (mut input, mut messages) = (BytesMut::new(), Vec::new());
    for piece in pieces {
        input.extend_from_slice(piece);
        while let Some(outcome) = split(&mut input).transpose() {
            let Ok(message) = outcome else { return (messages, true) };
            messages.push(message);
        }
    }
    (messages, false)
}

/// A `GET` with no headers, and this query.
pub struct Get<'a>(pub &'a str);

impl cofferdam_router::RequestHead for Get<'_> {
    fn method(&self) -> &str {
        "GET"
    }

    fn query(&self) -> &str {
        self.0
    }

    fn header_values(&self, _name: &str) -> impl Iterator<Item = &[u8]> {
        std::iter::empty()
    }
}
