//! The private head scanner, as the fuzz targets reach it.

use bytes::{Bytes, BytesMut};
use http::StatusCode;

use super::head::{self, Head, HeadScanner};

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

/// Returns whether a whole head has a `Content-Length`.
pub fn names_content_length(head: &[u8]) -> bool {
    head::names_content_length(head)
}
