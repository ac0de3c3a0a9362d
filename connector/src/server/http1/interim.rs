//! Writes interim responses, which hyper cannot send, between hyper's own writes.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_lite::AsyncWrite;
use http::{Version, response};

use super::state::{Exchange, Session, Stage};
use crate::header_case::encode_field;
use crate::net::BufferedStream;
use crate::server::interim::InterimSender;

impl InterimSender for Session {
    fn send_interim(&self, head: response::Parts) {
        let mut exchange = self.exchange.borrow_mut();
        // RFC 9110, section 15.2: an HTTP/1.0 client must get none.
        if exchange.stage != Stage::Answering || exchange.request.version != Version::HTTP_11 {
            return;
        }
        let output = exchange.interim.get_or_insert_default();
        let reason = head.status.canonical_reason().unwrap_or_default();
        write!(output, "HTTP/1.1 {} {reason}\r\n", head.status.as_str()).expect("a vector grows");
        for (name, value) in &head.headers {
            encode_field(name, value.as_bytes(), output);
        }
        output.extend_from_slice(b"\r\n");
    }
}

impl Exchange {
    /// Ready once hyper may write.
    pub(super) fn poll_interim(
        &mut self,
        wire: &mut BufferedStream,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(output) = self.interim.as_mut().filter(|_| !self.is_writing) {
            while !output.is_empty() {
                let count = ready!(Pin::new(&mut *wire).poll_write(cx, output))?;
                output.drain(..count);
            }
            ready!(Pin::new(wire).poll_flush(cx))?;
            self.interim = None;
        }
        Poll::Ready(Ok(()))
    }
}
