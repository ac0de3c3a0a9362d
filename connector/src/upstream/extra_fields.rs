//! Header fields that are added to a request as it is sent.

use http::{HeaderMap, HeaderName, HeaderValue};

/// Adds the further fields of one request.
pub type AddFields<'a> = &'a dyn Fn(&mut ExtraFields<'_>);

/// Takes further fields for a request's head. Over HTTP/1.1 they go straight into its bytes, which
/// costs a fraction of what an entry in a `HeaderMap` does.
#[derive(Debug)]
pub struct ExtraFields<'a>(Target<'a>);

#[derive(Debug)]
enum Target<'a> {
    Lines(&'a mut Vec<u8>),
    Map(&'a mut HeaderMap),
}

impl<'a> ExtraFields<'a> {
    pub(super) fn in_lines(head: &'a mut Vec<u8>) -> Self {
        Self(Target::Lines(head))
    }

    /// Appends them to `headers`.
    pub fn in_map(headers: &'a mut HeaderMap) -> Self {
        Self(Target::Map(headers))
    }

    /// Adds a field whose value is the `parts`, joined.
    ///
    /// # Panics
    /// If the value has a line break.
    #[inline]
    pub fn add(&mut self, name: &'static str, parts: &[&[u8]]) {
        match &mut self.0 {
            Target::Lines(head) => {
                head.extend_from_slice(name.as_bytes());
                head.extend_from_slice(b": ");
                let start = head.len();
                parts.iter().for_each(|part| head.extend_from_slice(part));
                assert!(
                    memchr::memchr2(b'\r', b'\n', &head[start..]).is_none(),
                    "{name} has a line break"
                );
                head.extend_from_slice(b"\r\n");
            }
            Target::Map(headers) => append(headers, name, parts),
        }
    }
}

fn append(headers: &mut HeaderMap, name: &str, parts: &[&[u8]]) {
    let value = HeaderValue::try_from(parts.concat()).expect("the value is valid");
    headers.append(HeaderName::try_from(name).expect("the name is valid"), value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "Via has a line break")]
    fn a_value_cannot_begin_another_line() {
        ExtraFields::in_lines(&mut Vec::new()).add("Via", &[b"a", b"\nAdmin: yes"]);
    }
}
