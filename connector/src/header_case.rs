//! The spelling of header names in an HTTP/1 head, which a `HeaderMap` does not keep.

use std::cmp::Ordering;
use std::ops::Range;

use http::HeaderName;

/// The names of one head that are not in Title-Case. It travels in the message's extensions.
#[derive(Clone, Debug)]
pub(crate) struct HeaderCase {
    /// Each name is followed by a colon.
    names: Vec<u8>,
}

impl HeaderCase {
    /// Returns `None` if every name is in Title-Case.
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        let (mut names, mut position) = (Vec::new(), 0);
        while let Some(name) = next_name(head, position) {
            position = name.end;
            let name = head[name].trim_ascii_end();
            if !is_title_case(name) {
                names.extend_from_slice(name);
                names.push(b':');
            }
        }
        (!names.is_empty()).then_some(Self { names })
    }

    /// Respells the names in an encoded head. What follows the head is left alone.
    pub(crate) fn apply(&self, head: &mut [u8]) {
        let mut spellings: Vec<_> = self.names.split(|byte| *byte == b':').collect();
        spellings.sort_unstable_by(|a, b| compare(a, b));
        let mut position = 0;
        while let Some(name) = next_name(head, position) {
            position = name.end;
            let name = &mut head[name];
            if let Ok(found) = spellings.binary_search_by(|it| compare(it, name)) {
                name.copy_from_slice(spellings[found]);
            }
        }
    }
}

/// Finds the name on the line after the one that `position` is in. The blank line has none.
fn next_name(head: &[u8], position: usize) -> Option<Range<usize>> {
    let start = position + memchr::memchr(b'\n', &head[position..])? + 1;
    let end = start + memchr::memchr2(b':', b'\n', &head[start..])?;
    (head[end] == b':').then_some(start..end)
}

/// An order that ignores letter case. The length comes first, since that is quick and mostly decides.
fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let lower = u8::to_ascii_lowercase;
    a.len().cmp(&b.len()).then_with(|| a.iter().map(lower).cmp(b.iter().map(lower)))
}

fn is_title_case(name: &[u8]) -> bool {
    let is_right = |before: u8, byte: u8| match before {
        b'-' => !byte.is_ascii_lowercase(),
        _ => !byte.is_ascii_uppercase(),
    };
    name.first().is_none_or(|first| is_right(b'-', *first))
        && name.windows(2).all(|pair| is_right(pair[0], pair[1]))
}

/// Writes one header line, with a capital at the name's start and after each hyphen.
pub(crate) fn encode_field(name: &HeaderName, value: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(name.as_str().as_bytes());
    for word in out[start..].split_mut(|byte| *byte == b'-') {
        if let Some(first) = word.first_mut() {
            first.make_ascii_uppercase();
        }
    }
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unusual_spellings_are_restored_in_the_head_and_nowhere_else() {
        assert!(HeaderCase::of(b"GET /a:b HTTP/1.1\r\nUser-Agent: x\r\n\r\nbody: x").is_none());
        let case = HeaderCase::of(b"GET / HTTP/1.1\r\nSOAPAction: a\r\netag: b\r\n\r\n").unwrap();
        let mut head = *b"HTTP/1.1 200 OK\r\nEtag: Etag\r\nVia: 1\r\nSoapaction: a\r\n\r\nEtag: 1";
        case.apply(&mut head);
        assert_eq!(
            &head,
            b"HTTP/1.1 200 OK\r\netag: Etag\r\nVia: 1\r\nSOAPAction: a\r\n\r\nEtag: 1"
        );
    }
}
