//! The records in which all is sent, both ways (FastCGI specification, sections 3.3 and 8).

use bytes::{Buf, BytesMut};

use super::invalid;
use crate::upstream::Error;

const VERSION: u8 = 1;
/// That of the connection's only request.
const REQUEST_ID: u8 = 1;
const HEADER_SIZE: usize = 8;
pub(super) const MAX_CONTENT: usize = u16::MAX as usize;

const BEGIN_REQUEST: u8 = 1;
const END_REQUEST: u8 = 3;
pub(super) const PARAMS: u8 = 4;
const STDIN: u8 = 5;
const STDOUT: u8 = 6;
const STDERR: u8 = 7;

/// What a responder sends.
pub(super) enum Record {
    Output(BytesMut),
    ErrorOutput(BytesMut),
    End,
}

/// `content` has at most [`MAX_CONTENT`] bytes. An empty record ends its stream.
pub(super) fn put(kind: u8, content: &[u8], out: &mut Vec<u8>) {
    let [high, low] = u16::try_from(content.len()).expect("it fits a record").to_be_bytes();
    out.extend_from_slice(&[VERSION, kind, 0, REQUEST_ID, high, low, 0, 0]);
    out.extend_from_slice(content);
}

/// Asks for the role of responder, and for the connection to be closed afterwards.
pub(super) fn put_begin(out: &mut Vec<u8>) {
    put(BEGIN_REQUEST, &[0, 1, 0, 0, 0, 0, 0, 0], out);
}

pub(crate) fn put_input(bytes: &[u8], out: &mut Vec<u8>) {
    for content in bytes.chunks(MAX_CONTENT) {
        put(STDIN, content, out);
    }
}

pub(crate) fn put_last_input(bytes: &[u8], out: &mut Vec<u8>) {
    put_input(bytes, out);
    put(STDIN, &[], out);
}

/// Takes a record off the front of `input`, if all of it is there.
pub(super) fn split(input: &mut BytesMut) -> Result<Option<Record>, Error> {
    let Some(&[version, kind, id_high, id_low, high, low, padding, _]) = input.first_chunk() else {
        return Ok(None);
    };
    if (version, id_high, id_low) != (VERSION, 0, REQUEST_ID) {
        return Err(invalid("it is not FastCGI, or not for this request"));
    }
    let length = usize::from(u16::from_be_bytes([high, low]));
    if input.len() < HEADER_SIZE + length + usize::from(padding) {
        return Ok(None);
    }
    input.advance(HEADER_SIZE);
    let content = input.split_to(length);
    input.advance(padding.into());
    match (kind, &content[..]) {
        (STDOUT, _) => Ok(Some(Record::Output(content))),
        (STDERR, _) => Ok(Some(Record::ErrorOutput(content))),
        (END_REQUEST, [_, _, _, _, 0, _, _, _]) => Ok(Some(Record::End)),
        (END_REQUEST, [_, _, _, _, 2, _, _, _]) => Err(invalid("it says that it is overloaded")),
        (END_REQUEST, _) => Err(invalid("it refused the request")),
        _ => Err(invalid(format!("it has a record of type {kind}"))),
    }
}
