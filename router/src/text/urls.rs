//! Hides all that may be a secret in a URL, for a report that many people read.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::SecretFinder;
use crate::hash;

pub(super) const MASK: &str = "***";

/// Prints a path and a query. Segments are masked as by [`mask_path`](crate::mask_path), and so is
/// the value of every parameter, whether it is in the query or follows a `;` in the path.
///
/// ```
/// let shown = cofferdam_router::mask_url("/cart;JSESSIONID=1A?coupon=x&y").to_string();
/// assert_eq!(shown, "/cart;JSESSIONID=***?coupon=***&***");
/// ```
pub fn mask_url(target: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
        let mut finder = SecretFinder::default();
        for (index, segment) in path.split('/').enumerate() {
            f.write_str(if index == 0 { "" } else { "/" })?;
            let (name, parameters) = segment.split_at(segment.find(';').unwrap_or(segment.len()));
            let decoded: Vec<u8> = percent_decode_str(name).collect();
            if finder.is_secret(&decoded) {
                write!(f, "#{}", hash::short(&decoded[..]))?;
            } else {
                f.write_str(name)?;
            }
            write_parameters(f, parameters, ';')?;
        }
        write_parameters(f, query, '&')
    })
}

/// `list` is empty, or begins with the mark that opens it.
fn write_parameters(f: &mut fmt::Formatter<'_>, list: &str, separator: char) -> fmt::Result {
    let Some((mark, list)) = list.split_at_checked(1) else { return Ok(()) };
    f.write_str(mark)?;
    for (index, parameter) in list.split(separator).enumerate() {
        if index > 0 {
            write!(f, "{separator}")?;
        }
        match parameter.split_once('=') {
            // With only `=` after it, the "name" may be a bare token in padded Base64.
            Some((name, value)) if value.bytes().any(|byte| byte != b'=') => {
                write!(f, "{name}={MASK}")?;
            }
            _ if parameter.is_empty() => {}
            _ => f.write_str(MASK)?,
        }
    }
    Ok(())
}
