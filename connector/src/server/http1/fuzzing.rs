//! The private head scanner and parser, as the fuzz targets reach it.

use bytes::{Bytes, BytesMut};
use http::StatusCode;

use super::head::{Head, HeadScanner};
use super::request;

/// Returns a function that takes the first head off one connection's input. HTTP/2 is a 505.
pub fn splitter(limit: usize) -> impl FnMut(&mut BytesMut) -> Result<Option<Bytes>, StatusCode> {
    let mut scanner = HeadScanner::default();
    move |input| {
        let Some(found) = scanner.scan(input, limit).map_err(|refusal| refusal.status)? else {
            return Ok(None);
        };
        scanner = HeadScanner::default();
        match found {
            Head::Whole(length) => Ok(Some(input.split_to(length).freeze())),
            Head::Http2 => Err(StatusCode::HTTP_VERSION_NOT_SUPPORTED),
            Head::Nothing => Ok(None),
        }
    }
}

/// Returns the length of the body that a whole head announces, if it is accepted and has one.
pub fn body_length(head: &Bytes) -> Option<u64> {
    request::parse(head, 100, true).ok()?.1.remaining()
}
