//! The spelling of header names in an HTTP/1 head, which a `HeaderMap` does not keep.

use std::cmp::Ordering;
use std::ops::Range;

use http::HeaderName;

/// The names of one head that are not in Title-Case. It travels in the message's extensions.
#[derive(Clone, Debug)]
pub(crate) struct HeaderCase {
    text: Vec<u8>,
    /// Where each is in `text`, in the order of [`compare`].
    names: Vec<Range<usize>>,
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
        (!names.is_empty()).then_some(Self { text, names })
    }

    fn spelling(&self, name: &[u8]) -> Option<&[u8]> {
        let found = self.names.binary_search_by(|it| compare(&self.text[it.clone()], name)).ok()?;
        Some(&self.text[self.names[found].clone()])
    }
}

/// An order that ignores letter case. The length comes first, since that is quick and mostly decides.
fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let lower = u8::to_ascii_lowercase;
    a.len().cmp(&b.len()).then_with(|| a.iter().map(lower).cmp(b.iter().map(lower)))
}

/// Title-Case has a capital at the start and after each hyphen.
fn title_case(before: u8, byte: u8) -> u8 {
    if before == b'-' { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() }
}

fn is_title_case(name: &[u8]) -> bool {
    let rest = name.iter().zip(name.iter().skip(1));
    name.first().is_none_or(|first| !first.is_ascii_lowercase())
        && rest
            .fold(true, |is_right, (before, byte)| is_right & (title_case(*before, *byte) == *byte))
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
        out.push(name[0].to_ascii_uppercase());
        out.extend(name.iter().zip(&name[1..]).map(|(before, byte)| title_case(*before, *byte)));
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
    fn unusual_spellings_are_restored_and_other_names_get_title_case() {
        assert!(case_of(&["User-Agent", "X-1"]).is_none());
        let (case, mut head) = (case_of(&["SOAPAction", "Via", "etag", "X-a"]), Vec::new());
        for name in ["etag", "via", "soapaction", "x-a", "x-b"] {
            encode_spelled(&HeaderName::from_static(name), b"1", case.as_ref(), &mut head);
        }
        assert_eq!(head, b"etag: 1\r\nVia: 1\r\nSOAPAction: 1\r\nX-a: 1\r\nX-B: 1\r\n");
    }
}
