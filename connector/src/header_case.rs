//! The spelling of header names in an HTTP/1 head, which a `HeaderMap` does not keep.

use std::ops::Range;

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
            if !is_title_case(&head[name.clone()]) {
                names.extend_from_slice(&head[name.start..=name.end]);
            }
        }
        (!names.is_empty()).then_some(Self { names })
    }

    /// Respells the names in an encoded head. What follows the head is left alone.
    pub(crate) fn apply(&self, head: &mut [u8]) {
        let mut spellings: Vec<_> = self.names.split(|byte| *byte == b':').collect();
        spellings.sort_by(|a, b| lower_case(a).cmp(lower_case(b)));
        let mut position = 0;
        while let Some(name) = next_name(head, position) {
            position = name.end;
            let name = &mut head[name];
            if let Ok(found) = spellings.binary_search_by(|it| lower_case(it).cmp(lower_case(name)))
            {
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

fn lower_case(name: &[u8]) -> impl Iterator<Item = u8> {
    name.iter().map(u8::to_ascii_lowercase)
}

fn is_title_case(name: &[u8]) -> bool {
    title_case(name).eq(name.iter().copied())
}

/// Spells `name` with a capital at its start and after each hyphen.
pub(crate) fn title_case(name: &[u8]) -> impl Iterator<Item = u8> {
    let mut starts_word = true;
    name.iter().map(move |byte| {
        let capital = std::mem::replace(&mut starts_word, *byte == b'-');
        if capital { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() }
    })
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
