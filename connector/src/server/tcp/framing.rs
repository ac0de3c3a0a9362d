//! What an application tells the listener about its message format.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use http::StatusCode;

pub(super) const DEFAULT_MAX_FRAME_SIZE: usize = 1 << 20;
pub(super) const DEFAULT_MAX_IN_FLIGHT: usize = 16;

/// A message format. Its methods run on a selector thread, so they must not block.
///
/// ```
/// use std::borrow::Cow;
///
/// use cofferdam_connector::server::tcp::{BadFrame, Framing};
/// use http::StatusCode;
///
/// /// A byte that names the operation, a byte of length, and the data.
/// struct Tiny;
///
/// impl Framing for Tiny {
///     fn frame_length(&self, input: &[u8], _seen: usize) -> Result<Option<usize>, BadFrame> {
///         Ok(input.get(1).map(|length| 2 + usize::from(*length)))
///     }
///
///     fn path(&self, frame: &[u8]) -> Cow<'_, str> {
///         format!("/operations/{}", frame[0]).into()
///     }
///
///     fn encode(&self, frame: &[u8], status: StatusCode, _body: &[u8], output: &mut Vec<u8>) {
///         output.extend([frame[0], 1, status.is_success().into()]);
///     }
/// }
/// ```
pub trait Framing: Send + Sync + 'static {
    /// Returns the length of the frame that `input` begins with, header and delimiter included, as
    /// soon as that can be told. The rest of the frame need not have arrived.
    ///
    /// `input` is never empty. The last call returned `None` for its first `seen` bytes, so a
    /// search for a delimiter can resume there.
    ///
    /// # Errors
    /// An error is logged, and closes the connection once the earlier frames are answered.
    fn frame_length(&self, input: &[u8], seen: usize) -> Result<Option<usize>, BadFrame>;

    /// Returns the target that a whole frame is posted to, written as in a URL: `/shop/orders`,
    /// or `http://shop.test/orders` to name a host.
    fn path(&self, frame: &[u8]) -> Cow<'_, str>;

    /// Returns the part of a whole frame that becomes the request's body. Default: all of it.
    fn payload<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        frame
    }

    /// Appends the answer to `frame` to `output`, or nothing if the format has none for it.
    ///
    /// The server's own answers come this way too, such as 404 and a full pool's 503.
    fn encode(&self, frame: &[u8], status: StatusCode, body: &[u8], output: &mut Vec<u8>);

    /// Returns the length past which the listener refuses a frame. Default: 1 MiB.
    fn max_frame_length(&self) -> usize {
        DEFAULT_MAX_FRAME_SIZE
    }

    /// Returns how many frames of one connection may be handled at once. Default: 16.
    ///
    /// Return 1 if a frame must not run before the previous one has been answered.
    fn max_in_flight(&self) -> usize {
        DEFAULT_MAX_IN_FLIGHT
    }
}

impl<F: Framing + ?Sized> Framing for Arc<F> {
    fn frame_length(&self, input: &[u8], seen: usize) -> Result<Option<usize>, BadFrame> {
        F::frame_length(self, input, seen)
    }

    fn path(&self, frame: &[u8]) -> Cow<'_, str> {
        F::path(self, frame)
    }

    fn payload<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        F::payload(self, frame)
    }

    fn encode(&self, frame: &[u8], status: StatusCode, body: &[u8], output: &mut Vec<u8>) {
        F::encode(self, frame, status, body, output);
    }

    fn max_frame_length(&self) -> usize {
        F::max_frame_length(self)
    }

    fn max_in_flight(&self) -> usize {
        F::max_in_flight(self)
    }
}

/// Why the input cannot be cut into frames.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadFrame(String);

impl BadFrame {
    /// Gives the cause, for the log. Control characters in it are escaped.
    pub fn new(cause: impl fmt::Display) -> Self {
        let escaped = |it: char| match it.is_control() {
            true => it.escape_default().to_string(),
            false => it.to_string(),
        };
        Self(cause.to_string().chars().map(escaped).collect())
    }

    pub(super) fn too_large(limit: usize) -> Self {
        Self(format!("a frame is larger than the max-frame-size of {limit} bytes"))
    }
}
