//! Decodes gzip and deflate in bounded steps.

use std::io::{self, BufRead, Read};
use std::mem;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{StatusCode, response};

use super::{Error, ErrorKind};

/// The most that one step yields. The selector's other sockets get a turn between steps.
const STEP: usize = 32 * 1024;

pub(super) enum Decoded {
    Chunk(Bytes),
    NeedsInput,
    End,
}

enum Codec {
    Gzip(MultiGzDecoder<Input>),
    Deflate(ZlibDecoder<Input>),
}

pub(super) struct Decoder {
    codec: Box<Codec>,
    output: Box<[u8]>,
    limit: u64,
    decoded: u64,
    owes_turn: bool,
}

impl Decoder {
    /// Takes the coding, and the length that it makes untrue, out of `head`.
    pub(super) fn for_response(head: &mut response::Parts, limit: u64) -> Option<Self> {
        let mut codings = head.headers.get_all(CONTENT_ENCODING).iter();
        let coding = codings.next()?.as_bytes().to_ascii_lowercase();
        let codec = match &coding[..] {
            _ if codings.next().is_some() || head.status == StatusCode::PARTIAL_CONTENT => None,
            b"gzip" | b"x-gzip" => Some(Codec::Gzip(MultiGzDecoder::new(Input::default()))),
            b"deflate" => Some(Codec::Deflate(ZlibDecoder::new(Input::default()))),
            _ => None,
        }?;
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
        let output = vec![0; STEP].into();
        Some(Self { codec: codec.into(), output, limit, decoded: 0, owes_turn: false })
    }

    /// `None` is the end of the input.
    pub(super) fn feed(&mut self, bytes: Option<Bytes>) {
        *self.input() = Input { ended: bytes.is_none(), bytes: bytes.unwrap_or_default() };
    }

    pub(super) fn poll(&mut self, cx: &Context<'_>) -> Poll<Result<Decoded, Error>> {
        if mem::take(&mut self.owes_turn) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let read = match &mut *self.codec {
            Codec::Gzip(codec) => codec.read(&mut self.output),
            Codec::Deflate(codec) => codec.read(&mut self.output),
        };
        Poll::Ready(match read {
            Ok(0) if self.input().ended => Ok(Decoded::End),
            Ok(0) if self.input().bytes.is_empty() => Ok(Decoded::NeedsInput),
            Ok(0) => Err(Error::new(ErrorKind::Decode).because("bytes follow its end")),
            Ok(count) => self.emit(count),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(Decoded::NeedsInput),
            Err(cause) => Err(Error::new(ErrorKind::Decode).because(cause)),
        })
    }

    fn emit(&mut self, count: usize) -> Result<Decoded, Error> {
        self.decoded += count as u64;
        if self.decoded > self.limit {
            let limit = format!("the limit is {} bytes", self.limit);
            return Err(Error::new(ErrorKind::DecodedTooLarge).because(limit));
        }
        self.owes_turn = count == STEP;
        Ok(Decoded::Chunk(Bytes::copy_from_slice(&self.output[..count])))
    }

    fn input(&mut self) -> &mut Input {
        match &mut *self.codec {
            Codec::Gzip(codec) => codec.get_mut(),
            Codec::Deflate(codec) => codec.get_mut(),
        }
    }
}

/// What has arrived. flate2 resumes where it was after a `WouldBlock`.
#[derive(Default)]
struct Input {
    bytes: Bytes,
    ended: bool,
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.bytes.is_empty() && !self.ended {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(&self.bytes)
    }

    fn consume(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
