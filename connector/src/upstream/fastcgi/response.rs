//! Turns a responder's records into a head and a body (RFC 3875, section 6).

use bytes::{Buf, Bytes, BytesMut};
use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, StatusCode, response};

use super::invalid;
use super::records::{self, Record};
use crate::upstream::http1::parse_fields;
use crate::upstream::{Error, ErrorKind, MAX_HEAD_SIZE};

pub(super) struct Decoder {
    /// What the script has written, and has not been taken.
    output: BytesMut,
    /// How much of `output` is known not to hold the end of the head.
    scanned: usize,
    is_head_request: bool,
    /// The bytes of the body that are still to be taken, if the head says how many it has.
    left: Option<u64>,
    has_last_record: bool,
}

impl Decoder {
    pub(super) fn new(is_head_request: bool) -> Self {
        let output = BytesMut::new();
        Self { output, scanned: 0, is_head_request, left: None, has_last_record: false }
    }

    /// Takes each whole record off `input`. `on_error_output` gets what the script has logged.
    pub(super) fn feed(
        &mut self,
        input: &mut BytesMut,
        mut on_error_output: impl FnMut(&[u8]),
    ) -> Result<(), Error> {
        while !self.has_last_record
            && let Some(record) = records::split(input)?
        {
            match record {
                Record::Output(bytes) => self.output.unsplit(bytes),
                Record::ErrorOutput(text) if text.is_empty() => {}
                Record::ErrorOutput(text) => on_error_output(&text),
                Record::End => self.has_last_record = true,
            }
        }
        Ok(())
    }

    /// Takes the head, if all of it is there.
    pub(super) fn head(&mut self) -> Result<Option<response::Parts>, Error> {
        let window = &self.output[..self.output.len().min(MAX_HEAD_SIZE)];
        let Some(length) = head_length(window, self.scanned) else {
            self.scanned = window.len();
            return match window.len() {
                MAX_HEAD_SIZE => Err(invalid(format!("its head is over {MAX_HEAD_SIZE} bytes"))),
                _ if self.has_last_record => Err(invalid("the script ended with no head")),
                _ => Ok(None),
            };
        };
        let (mut head, length) = parse_fields(&self.output.split_to(length))?;
        head.status = take_status(&mut head.headers)?;
        let has_no_body = self.is_head_request || matches!(head.status.as_u16(), 204 | 304);
        self.left = if has_no_body { Some(0) } else { length };
        Ok(Some(head))
    }

    /// After the head, takes what there is of the body.
    pub(super) fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let mut chunk = std::mem::take(&mut self.output).freeze();
        if let Some(left) = &mut self.left {
            chunk.truncate(usize::try_from(*left).unwrap_or(usize::MAX));
            *left -= chunk.len() as u64;
            if *left > 0 && self.has_last_record && chunk.is_empty() {
                return Err(Error::new(ErrorKind::Truncated));
            }
        }
        Ok(Some(chunk).filter(Buf::has_remaining))
    }

    pub(super) fn remaining(&self) -> Option<u64> {
        self.left
    }

    /// A script that has sent the length that it announced may work on, but its client need not wait.
    pub(super) fn has_ended(&self) -> bool {
        self.left.map_or(self.has_last_record && self.output.is_empty(), |left| left == 0)
    }
}

/// Finds the end of the first empty line, which is not before `from`. A line may end in LF alone.
fn head_length(output: &[u8], from: usize) -> Option<usize> {
    let mut ends = memchr::memchr_iter(b'\n', &output[from..]).map(|at| from + at);
    let is_empty_line =
        |end: &usize| matches!(output[..*end], [] | [b'\r'] | [.., b'\n'] | [.., b'\n', b'\r']);
    ends.find(is_empty_line).map(|end| end + 1)
}

fn take_status(headers: &mut HeaderMap) -> Result<StatusCode, Error> {
    match headers.remove("status") {
        Some(value) => status(&value).ok_or_else(|| invalid("its Status is not from 200 to 999")),
        None if headers.is_empty() => Err(invalid("the script sent no header")),
        None if headers.contains_key(LOCATION) => Ok(StatusCode::FOUND),
        None => Ok(StatusCode::OK),
    }
}

/// A script has one head, so it cannot send an interim response or switch protocols.
fn status(value: &HeaderValue) -> Option<StatusCode> {
    let code = value.as_bytes().split(|byte| *byte == b' ').next()?;
    StatusCode::from_bytes(code).ok().filter(|status| !status.is_informational())
}
