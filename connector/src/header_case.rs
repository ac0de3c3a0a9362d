//! The spelling of header names in an HTTP/1 head, which a `HeaderMap` does not keep.

use std::array;
use std::cmp::Ordering;
use std::ops::Range;

use http::HeaderName;

/// The names of one head that are not in Title-Case. It travels in the message's extensions.
#[derive(Clone, Debug)]
pub(crate) struct HeaderCase {
    text: Vec<u8>,
    /// Where each is in `text`, in the order of [`compare`].
    names: Vec<Range<usize>>,
    /// A bit for each of their lengths, which spares most other names the search.
    lengths: u64,
}

impl HeaderCase {
    /// Returns `None` if every name is in Title-Case.
    pub(crate) fn of(fields: &[httparse::Header<'_>]) -> Option<Self> {
        let (mut text, mut names) = (Vec::new(), Vec::new());
        for name in fields.iter().map(|it| it.name.as_bytes()).filter(|it| !is_title_case(it)) {
            text.reserve(128);
            names.push(text.len()..text.len() + name.len());
            text.extend_from_slice(name);
        }
        names.sort_unstable_by(|a, b| compare(&text[a.clone()], &text[b.clone()]));
        let lengths = names.iter().fold(0, |bits, name| bits | length_bit(name.len()));
        (!names.is_empty()).then_some(Self { text, names, lengths })
    }

    fn spelling(&self, name: &[u8]) -> Option<&[u8]> {
        if self.lengths & length_bit(name.len()) == 0 {
            return None;
        }
        let found = self.names.binary_search_by(|it| compare(&self.text[it.clone()], name)).ok()?;
        Some(&self.text[self.names[found].clone()])
    }
}

/// An order that ignores letter case. The length comes first, since that is quick and mostly decides.
fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let lower = u8::to_ascii_lowercase;
    a.len().cmp(&b.len()).then_with(|| a.iter().map(lower).cmp(b.iter().map(lower)))
}

fn length_bit(length: usize) -> u64 {
    1 << (length % 64)
}

/// Passes `name` to `take` piece by piece, and beside each piece its Title-Case: with a capital at
/// the start and after each hyphen. Pieces of a fixed size need only a few vector instructions.
#[inline]
fn in_title_case(name: &[u8], mut take: impl FnMut(&[u8], &[u8])) {
    const PIECE: usize = 32;
    let mut padded = [b'-'; 1 + PIECE];
    for piece in name.chunks(PIECE) {
        padded[1..][..piece.len()].copy_from_slice(piece);
        let changed: [u8; PIECE] = array::from_fn(|at| match (padded[at], padded[at + 1]) {
            (b'-', byte) => byte.to_ascii_uppercase(),
            (_, byte) => byte.to_ascii_lowercase(),
        });
        take(piece, &changed[..piece.len()]);
        padded[0] = padded[PIECE];
    }
}

fn is_title_case(name: &[u8]) -> bool {
    let mut is_same = true;
    in_title_case(name, |piece, changed| is_same &= piece == changed);
    is_same
}

/// Writes one header line, with the name in Title-Case.
pub(crate) fn encode_field(name: &HeaderName, value: &[u8], out: &mut Vec<u8>) {
    encode_spelled(name, value, None, out);
}

/// Like [`encode_field`], with the spelling that `case` has for the name, if any.
pub(crate) fn encode_spelled(
    name: &HeaderName,
    value: &[u8],
    case: Option<&HeaderCase>,
    out: &mut Vec<u8>,
) {
    let name = name.as_str().as_bytes();
    out.reserve(name.len() + value.len() + 4);
    if let Some(spelling) = case.and_then(|case| case.spelling(name)) {
        out.extend_from_slice(spelling);
    } else {
        in_title_case(name, |_, changed| out.extend_from_slice(changed));
    }
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn case_of(names: &[&str]) -> Option<HeaderCase> {
        let fields = names.iter().map(|name| httparse::Header { name, value: b"" });
        HeaderCase::of(&fields.collect::<Vec<_>>())
    }

    #[test]
    fn a_long_name_gets_its_capitals_wherever_its_hyphens_are() {
        for length in 28..36 {
            let expected = format!("A{}-Bb", "a".repeat(length));
            let mut line = Vec::new();
            encode_field(&expected.parse().unwrap(), b"1", &mut line);
            assert_eq!(line, format!("{expected}: 1\r\n").as_bytes());
            assert!(case_of(&[&expected]).is_none());
        }
    }

    #[test]
    fn unusual_spellings_are_restored_and_other_names_get_title_case() {
        assert!(case_of(&["User-Agent", "X-1"]).is_none());
        let (case, mut head) = (case_of(&["SOAPAction", "Via", "etag", "X-a"]), Vec::new());
        for name in ["etag", "via", "soapaction", "x-a", "x-b"] {
            encode_spelled(&HeaderName::from_static(name), b"1", case.as_ref(), &mut head);
        }
        assert_eq!(head, b"etag: 1\r\nVia: 1\r\nSOAPAction: 1\r\nX-a: 1\r\nX-B: 1\r\n");
    }
}
