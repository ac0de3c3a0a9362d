//! Just enough of an HTTP/2 client (RFC 9113) to hold streams open. It does no I/O of its own.
//!
//! It never opens its receive windows, so the server can send it 65,535 bytes of data in all.

use anyhow::{Result, bail};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
const SETTINGS_INITIAL_WINDOW_SIZE: [u8; 2] = [0, 4];
const FIRST_WINDOW: i64 = 65_535;
const LARGEST_FRAME: usize = 16_384;

/// One connection, on which each stream makes the same request.
pub(super) struct Http2 {
    streams: Vec<Stream>,
    length: usize,
    window: i64,
    initial_stream_window: i64,
}

#[derive(Clone, Default)]
struct Stream {
    sent: usize,
    /// The sum of its window updates.
    granted: i64,
    reset: bool,
    ended: bool,
    body: Vec<u8>,
}

impl Http2 {
    /// Writes the preface and each request's head to `output`.
    pub(super) fn open(target: &str, length: usize, streams: usize, output: &mut Vec<u8>) -> Self {
        output.extend(PREFACE);
        frame(output, SETTINGS, 0, 0, &[]);
        let (method, end) = if length == 0 { ("GET", END_STREAM) } else { ("POST", 0) };
        let fields = [
            (":method", method),
            (":scheme", "http"),
            (":authority", "soak"),
            (":path", target),
            ("content-length", &length.to_string()),
        ];
        let block = fields.map(|(name, value)| literal_field(name, value)).concat();
        for index in 0..streams {
            frame(output, HEADERS, END_HEADERS | end, stream_id(index), &block);
        }
        let streams = vec![Stream::default(); streams];
        Self { streams, length, window: FIRST_WINDOW, initial_stream_window: FIRST_WINDOW }
    }

    /// Writes each stream's body up to the offset `until`, as far as the windows allow.
    pub(super) fn upload(&mut self, until: usize, output: &mut Vec<u8>) {
        for (index, stream) in self.streams.iter_mut().enumerate() {
            while !stream.reset {
                let window = self.initial_stream_window + stream.granted - stream.sent as i64;
                let allowed = window.min(self.window).max(0) as usize;
                let size = (until - stream.sent).min(allowed).min(LARGEST_FRAME);
                if size == 0 {
                    break;
                }
                stream.sent += size;
                self.window -= size as i64;
                let end = if stream.sent == self.length { END_STREAM } else { 0 };
                frame(output, DATA, end, stream_id(index), &super::clients::filler(size));
            }
        }
    }

    /// Takes the whole frames from `input`.
    pub(super) fn receive(&mut self, input: &mut Vec<u8>, output: &mut Vec<u8>) {
        while let Some(head) = input.get(..9) {
            let end = 9 + number(&head[..3]);
            let Some(payload) = input.get(9..end) else { return };
            let (kind, flags, id) = (head[3], head[4], number(&head[5..]));
            match (kind, id) {
                (SETTINGS, _) if flags & ACK == 0 => {
                    self.apply_settings(payload);
                    frame(output, SETTINGS, ACK, 0, &[]);
                }
                (WINDOW_UPDATE, 0) => self.window += number(payload) as i64,
                (_, 0) => {}
                _ => self.streams[id / 2].receive(kind, flags, payload),
            }
            input.drain(..end);
        }
    }

    /// The body of the first stream's answer, once it is whole.
    pub(super) fn answer(&self) -> Result<Option<&[u8]>> {
        match &self.streams[0] {
            Stream { ended: true, body, .. } => Ok(Some(body)),
            Stream { reset: true, .. } => bail!("the stream was reset"),
            _ => Ok(None),
        }
    }

    fn apply_settings(&mut self, settings: &[u8]) {
        for setting in settings.chunks(6) {
            if let Some(value) = setting.strip_prefix(&SETTINGS_INITIAL_WINDOW_SIZE) {
                self.initial_stream_window = number(value) as i64;
            }
        }
    }
}

impl Stream {
    fn receive(&mut self, kind: u8, flags: u8, payload: &[u8]) {
        match kind {
            DATA => self.body.extend(payload),
            RST_STREAM => self.reset = true,
            WINDOW_UPDATE => self.granted += number(payload) as i64,
            _ => {}
        }
        self.ended |= matches!(kind, DATA | HEADERS) && flags & END_STREAM != 0;
    }
}

fn stream_id(index: usize) -> u32 {
    2 * index as u32 + 1
}

fn number(big_endian: &[u8]) -> usize {
    let mut bytes = [0; 4];
    bytes[4 - big_endian.len()..].copy_from_slice(big_endian);
    u32::from_be_bytes(bytes) as usize
}

fn frame(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    output.extend(&(payload.len() as u32).to_be_bytes()[1..]);
    output.extend([kind, flags]);
    output.extend(stream.to_be_bytes());
    output.extend(payload);
}

/// A field with no indexing and no Huffman code (RFC 7541, 6.2.2).
fn literal_field(name: &str, value: &str) -> Vec<u8> {
    assert!(value.len() < 127, "a longer value needs more than one byte for its length");
    [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
}
