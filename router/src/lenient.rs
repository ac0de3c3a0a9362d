//! The ways to read a path that has `%2F`, `%5C` or escapes that are not UTF-8.
//!
//! Each reading is a respelling that [`CanonicalPath::parse`](crate::CanonicalPath::parse) accepts.
//! An escape that is read as data becomes U+FFFD.

use percent_encoding::percent_decode_str;

/// Each escape with what an upstream may take it for. Some old servers decode the overlong forms.
const SLASHES: &[(&str, &str)] = &[("%2F", "/"), ("%C0%AF", "/"), ("%C0%AE", ".")];
const BACKSLASHES: &[(&str, &str)] = &[("%5C", "/"), ("%C1%9C", "/")];

const DATA: &str = "\u{FFFD}";

/// The path with every such escape read as data.
pub(crate) fn as_data(raw: &str) -> String {
    replace_invalid_utf8(&replace(raw, &[("%2F", DATA), ("%5C", DATA)]))
}

/// The path with slashes, backslashes or both read as separators. Upstreams differ in which.
pub(crate) fn as_separators(raw: &str) -> Vec<String> {
    let slashes = replace(raw, SLASHES);
    let mut readings = vec![replace(&slashes, BACKSLASHES), slashes, replace(raw, BACKSLASHES)];
    readings.retain(|reading| reading != raw);
    readings.dedup();
    readings.iter().map(|reading| as_data(reading)).collect()
}

fn replace(raw: &str, escapes: &[(&str, &str)]) -> String {
    let (mut result, mut rest) = (String::with_capacity(raw.len()), raw);
    while let Some(start) = rest.find('%') {
        result.push_str(&rest[..start]);
        rest = &rest[start..];
        let is_next = |escape: &str| {
            rest.get(..escape.len()).is_some_and(|next| next.eq_ignore_ascii_case(escape))
        };
        let (escape, text) = escapes.iter().find(|it| is_next(it.0)).unwrap_or(&("%", "%"));
        result.push_str(text);
        rest = &rest[escape.len()..];
    }
    result + rest
}

fn replace_invalid_utf8(raw: &str) -> String {
    let is_escape =
        |escape: &&[u8]| escape[0] == b'%' && escape[1..].iter().all(u8::is_ascii_hexdigit);
    let (mut result, mut rest) = (String::with_capacity(raw.len()), raw);
    while let Some(start) = rest.find('%') {
        let count = rest.as_bytes()[start..].chunks_exact(3).take_while(is_escape).count();
        if count == 0 {
            // The parser refuses a malformed escape.
            break;
        }
        result.push_str(&rest[..start]);
        rest = &rest[start..];
        let bytes: Vec<u8> = percent_decode_str(&rest[..3 * count]).collect();
        for chunk in bytes.utf8_chunks() {
            let (valid, invalid) = (3 * chunk.valid().len(), 3 * chunk.invalid().len());
            result.extend([&rest[..valid], if invalid > 0 { DATA } else { "" }]);
            rest = &rest[valid + invalid..];
        }
    }
    result + rest
}
