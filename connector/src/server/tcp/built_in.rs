//! The two framings that need no code: lines, and frames that follow their length.

use std::borrow::Cow;

use http::StatusCode;

use super::framing::{BadFrame, DEFAULT_MAX_FRAME_SIZE, DEFAULT_MAX_IN_FLIGHT, Framing};

/// Each frame is a line that ends in `\n` or `\r\n`, and so is each answer.
///
/// An answer that is not 2xx becomes a line such as `ERROR 503 Service Unavailable`. So does one
/// of several lines, which a client would take for the answers to its next frames.
#[derive(Clone, Debug)]
#[must_use]
pub struct Lines {
    path: String,
    max_frame_size: usize,
    max_in_flight: usize,
}

impl Lines {
    /// Posts each line, without its ending, to `path`.
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            max_frame_size: DEFAULT_MAX_FRAME_SIZE,
            max_in_flight: DEFAULT_MAX_IN_FLIGHT,
        }
    }

    /// Sets the longest line, not counting its ending. Default: 1 MiB.
    pub fn max_frame_size(mut self, bytes: usize) -> Self {
        self.max_frame_size = bytes;
        self
    }

    /// Sets how many frames of one connection may be handled at once. Default: 16.
    pub fn max_in_flight(mut self, frames: usize) -> Self {
        self.max_in_flight = frames;
        self
    }
}

impl Framing for Lines {
    fn frame_length(&self, input: &[u8], seen: usize) -> Result<Option<usize>, BadFrame> {
        let length = memchr::memchr(b'\n', &input[seen..]).map(|at| seen + at + 1);
        if without_ending(&input[..length.unwrap_or(input.len())]).len() > self.max_frame_size {
            return Err(BadFrame::too_large(self.max_frame_size));
        }
        Ok(length)
    }

    fn path(&self, _frame: &[u8]) -> Cow<'_, str> {
        Cow::Borrowed(&self.path)
    }

    fn payload<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        without_ending(frame)
    }

    fn encode(&self, _frame: &[u8], status: StatusCode, body: &[u8], output: &mut Vec<u8>) {
        let text = body_or_error(status, body);
        let line = text.strip_suffix(b"\n").unwrap_or(&text);
        let is_one_line = !line.contains(&b'\n');
        output.extend(if is_one_line { line } else { b"ERROR 500 The answer has several lines" });
        output.push(b'\n');
    }

    fn max_frame_length(&self) -> usize {
        self.max_frame_size.saturating_add("\r\n".len())
    }

    fn max_in_flight(&self) -> usize {
        self.max_in_flight
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Each frame follows its length, in four bytes, big-endian, and so does each answer.
///
/// An answer that is not 2xx becomes a frame such as `ERROR 503 Service Unavailable`.
#[derive(Clone, Debug)]
#[must_use]
pub struct LengthPrefixed {
    path: String,
    max_frame_size: usize,
    max_in_flight: usize,
}

const PREFIX: usize = size_of::<u32>();

impl LengthPrefixed {
    /// Posts each frame, without its length, to `path`.
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            max_frame_size: DEFAULT_MAX_FRAME_SIZE,
            max_in_flight: DEFAULT_MAX_IN_FLIGHT,
        }
    }

    /// Sets the largest length that a frame may give. Default: 1 MiB.
    pub fn max_frame_size(mut self, bytes: usize) -> Self {
        self.max_frame_size = bytes;
        self
    }

    /// Sets how many frames of one connection may be handled at once. Default: 16.
    pub fn max_in_flight(mut self, frames: usize) -> Self {
        self.max_in_flight = frames;
        self
    }
}

impl Framing for LengthPrefixed {
    fn frame_length(&self, input: &[u8], _seen: usize) -> Result<Option<usize>, BadFrame> {
        match input.first_chunk().map(|prefix| u32::from_be_bytes(*prefix) as usize) {
            Some(size) if size > self.max_frame_size => {
                Err(BadFrame::too_large(self.max_frame_size))
            }
            size => Ok(size.map(|size| size.saturating_add(PREFIX))),
        }
    }

    fn path(&self, _frame: &[u8]) -> Cow<'_, str> {
        Cow::Borrowed(&self.path)
    }

    fn payload<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        &frame[PREFIX..]
    }

    fn encode(&self, _frame: &[u8], status: StatusCode, body: &[u8], output: &mut Vec<u8>) {
        let payload = body_or_error(status, body);
        let Ok(size) = u32::try_from(payload.len()) else {
            return self.encode(b"", StatusCode::INTERNAL_SERVER_ERROR, b"", output);
        };
        output.extend(size.to_be_bytes());
        output.extend_from_slice(&payload);
    }

    fn max_frame_length(&self) -> usize {
        self.max_frame_size.saturating_add(PREFIX)
    }

    fn max_in_flight(&self) -> usize {
        self.max_in_flight
    }
}

fn body_or_error(status: StatusCode, body: &[u8]) -> Cow<'_, [u8]> {
    if status.is_success() { body.into() } else { format!("ERROR {status}").into_bytes().into() }
}
