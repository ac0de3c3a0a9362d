//! The body of a request or a response, as handlers see it.

use std::fmt;
use std::io::{self, Read};

use bytes::Bytes;
use cofferdam_connector::{Body as WireBody, BodyError};
use http::StatusCode;

use super::{Error, Result};

/// The bytes of a request or a response.
///
/// A request's body is an [`io::Read`] that fails if the upload is cut short, too slow or too large,
/// or if the task is interrupted. Returned in a response, it streams back and holds no worker.
pub struct Body(pub(crate) Content);

pub(crate) enum Content {
    /// Can be sent from a selector.
    Wire(WireBody),
    /// The user's code, so it is read only on a worker.
    Reader(Box<dyn Read + Send>),
}

impl Body {
    /// Makes a body of no bytes.
    pub fn empty() -> Self {
        Self(Content::Wire(WireBody::empty()))
    }

    /// Streams from `reader`, on the worker. It is chunked unless the response has a `Content-Length`.
    pub fn from_reader(reader: impl Read + Send + 'static) -> Self {
        Self(Content::Reader(Box::new(reader)))
    }

    /// Returns the number of bytes that remain, if it is known.
    pub fn length(&self) -> Option<u64> {
        match &self.0 {
            Content::Wire(body) => body.length(),
            Content::Reader(_) => None,
        }
    }

    /// Reads the rest. More than `limit` bytes is a 413.
    pub fn bytes(&mut self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.length() > Some(limit)
            || self.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit
        {
            return Err(BodyError::TooLarge(limit).into());
        }
        Ok(bytes)
    }

    /// Like [`bytes`](Self::bytes). Anything but UTF-8 is a 400.
    pub fn text(&mut self, limit: u64) -> Result<String> {
        String::from_utf8(self.bytes(limit)?)
            .map_err(|error| Error::new(StatusCode::BAD_REQUEST, error))
    }

    /// Like [`bytes`](Self::bytes). Anything but JSON for a `T` is a 400.
    #[cfg(feature = "json")]
    pub fn json<T: serde::de::DeserializeOwned>(&mut self, limit: u64) -> Result<T> {
        serde_json::from_slice(&self.bytes(limit)?)
            .map_err(|error| Error::new(StatusCode::BAD_REQUEST, error))
    }

    /// Like [`bytes`](Self::bytes), for `application/x-www-form-urlencoded`. A repeated name fills a
    /// `Vec`. Anything but a form for a `T` is a 400.
    #[cfg(feature = "form")]
    pub fn form<T: serde::de::DeserializeOwned>(&mut self, limit: u64) -> Result<T> {
        super::form::parse(&self.bytes(limit)?)
    }

    /// Returns a body that a selector can poll. One that middleware made of a reader is read first.
    pub(crate) fn into_wire(mut self) -> Result<WireBody> {
        const LONGEST_READ: u64 = 16 << 20;
        match self.0 {
            Content::Wire(body) => Ok(body),
            Content::Reader(_) => Ok(Self::bytes(&mut self, LONGEST_READ)?.into()),
        }
    }

    pub(crate) fn wire(body: WireBody) -> Self {
        Self(Content::Wire(body))
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Content::Wire(body) => body.read(buffer),
            Content::Reader(reader) => reader.read(buffer),
        }
    }
}

impl Default for Body {
    fn default() -> Self {
        Self::empty()
    }
}

impl From<()> for Body {
    fn from((): ()) -> Self {
        Self::empty()
    }
}

macro_rules! body_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Body {
            fn from(source: $source) -> Self {
                Self::wire(source.into())
            }
        }
    )*};
}
body_from!(Bytes, Vec<u8>, String, &'static str, &'static [u8], WireBody);

/// Lets a handler pass its request's body to the client, which streams it. A body that was made
/// [from a reader](Body::from_reader) is read here, up to 16 MiB; if that fails, so does the call.
#[cfg(feature = "client")]
impl From<Body> for WireBody {
    fn from(body: Body) -> Self {
        body.into_wire().unwrap_or_else(|error| {
            let (sender, failed) = Self::pipe(None);
            sender.fail(BodyError::failed(io::Error::other(error.to_string())));
            failed
        })
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").field("length", &self.length()).finish_non_exhaustive()
    }
}
