//! Finds where a chunked body ends, so that hyper is given no byte of the next request.
//!
//! It checks nothing. hyper reads the same bytes, and fails at the first that is out of place.

/// A position in a chunked body (RFC 9112, section 7.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChunkScanner {
    /// In the digits of a chunk's size.
    Size(u64),
    /// In the rest of that line.
    AfterSize(u64),
    /// This many bytes of data and line ending are left.
    Data(u64),
    TrailerStart,
    Trailer,
    End,
}

impl ChunkScanner {
    pub(super) const START: Self = Self::Size(0);

    /// Moves over `input`, and returns how many of its bytes belong to the body.
    pub(super) fn advance(&mut self, input: &[u8]) -> usize {
        let mut at = 0;
        while at < input.len() && *self != Self::End {
            if let Self::Data(left) = *self {
                let skipped = left.min((input.len() - at) as u64);
                *self = if skipped == left { Self::START } else { Self::Data(left - skipped) };
                at += skipped as usize;
            } else {
                *self = self.after(input[at]);
                at += 1;
            }
        }
        at
    }

    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::Size(0) | Self::AfterSize(0) | Self::Trailer, b'\n') => Self::TrailerStart,
            (Self::Size(size) | Self::AfterSize(size), b'\n') => Self::Data(size.saturating_add(2)),
            (Self::Size(size), _) => match char::from(byte).to_digit(16) {
                Some(digit) => Self::Size(size.saturating_mul(16) | u64::from(digit)),
                None => Self::AfterSize(size),
            },
            (Self::TrailerStart, b'\n') => Self::End,
            (Self::TrailerStart, b'\r') => self,
            (Self::TrailerStart, _) => Self::Trailer,
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_found_however_the_body_is_split() {
        for body in [
            "0\r\n\r\n",
            "5\r\n0\r\n\r\n\r\n000\r\n\r\n",
            "0A \t;a=1;f\r\n\n\n\n\n\n\n\n\n\n\n\r\n0;x\r\nA: 1\r\nB: 2\r\n\r\n",
        ] {
            let input = format!("{body}\r\nGET");
            for size in 1..=input.len() {
                let mut scanner = ChunkScanner::START;
                let pieces = input.as_bytes().chunks(size);
                let taken: usize = pieces.map(|piece| scanner.advance(piece)).sum();
                assert_eq!((taken, scanner), (body.len(), ChunkScanner::End), "{body:?} by {size}");
            }
        }
    }
}
