//! Percent-encodes the bytes of a request target that clients send and no `Uri` can hold.

use std::str;

/// Returns the escaped target, or `None` if it has no such bytes. Valid UTF-8 stays as it is.
pub(super) fn escape(target: &[u8]) -> Option<Vec<u8>> {
    let is_utf8 = str::from_utf8(target).is_ok();
    let (mut escaped, mut in_query) = (Vec::with_capacity(target.len()), false);
    for &byte in target {
        in_query |= byte == b'?';
        let is_refused = match byte {
            b'<' | b'>' => true,
            b'"' => in_query,
            b'`' => !in_query,
            _ => !byte.is_ascii() && !is_utf8,
        };
        if is_refused {
            escaped.extend_from_slice(format!("%{byte:02X}").as_bytes());
        } else {
            escaped.push(byte);
        }
    }
    (escaped.len() > target.len()).then_some(escaped)
}

#[cfg(test)]
mod tests {
    use http::Uri;

    use super::*;

    #[test]
    fn exactly_the_visible_bytes_that_a_uri_refuses_are_escaped() {
        for byte in (b'!'..=b'~').chain(0x80..=0xFF) {
            for before in ["/a", "/a?b"] {
                let target = [before.as_bytes(), &[byte]].concat();
                match escape(&target) {
                    None => assert!(Uri::try_from(target).is_ok(), "{before} {byte}"),
                    Some(escaped) => {
                        assert!(Uri::try_from(target).is_err(), "{before} {byte}");
                        assert_eq!(Uri::try_from(escaped).unwrap(), &*format!("{before}%{byte:X}"));
                    }
                }
            }
        }
        assert_eq!(escape("/한?글".as_bytes()), None);
    }
}
