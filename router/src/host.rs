//! One spelling for each host, after RFC 3986 section 6.2.2 and RFC 5952.

use std::borrow::Cow;
use std::io::Write;
use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

/// RFC 3986 section 3.2.2 asks for no more, and DNS allows no more.
const LONGEST_NAME: usize = 255;

/// Why a host has no canonical form. A server answers 400.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// `user@shop.test`
    #[error("the host may hold only ASCII letters, digits, `-`, `.`, `_` and `~`")]
    InvalidCharacter,
    /// `shop..test` or `:80`
    #[error("the host has an empty label")]
    EmptyLabel,
    /// `shop.test:http`
    #[error("the host's port is not a number from 0 to 65535")]
    InvalidPort,
    /// `[::g]`
    #[error("the host is not an IPv6 address in brackets")]
    InvalidIpv6,
    /// A name of more than 255 bytes.
    #[error("the host is longer than {LONGEST_NAME} bytes")]
    TooLong,
}

/// The host of a `Host` header or URL authority: decoded, in lower case, with no port and no
/// trailing dot. An IPv6 address takes its shortest form and keeps its brackets.
///
/// An empty input, which HTTP allows, stays empty. Dropping a port or a dot allocates nothing.
///
/// ```
/// # use cofferdam_router::canonical_host;
/// assert_eq!(canonical_host("SHOP.Test.:8080")?, "shop.test");
/// assert_eq!(canonical_host("[0:0::1]:8080")?, "[::1]");
/// # Ok::<(), cofferdam_router::HostError>(())
/// ```
///
/// # Errors
/// If the input is not a host name or address with an optional port.
pub fn canonical_host(authority: &str) -> Result<Cow<'_, str>, HostError> {
    if authority.is_empty() {
        return Ok(Cow::Borrowed(authority));
    }
    if authority.starts_with('[') {
        let end = authority.find(']').ok_or(HostError::InvalidIpv6)?;
        let (literal, port) = authority.split_at(end + 1);
        check_port(port)?;
        return canonical_ipv6(literal);
    }
    let (name, port) = authority.split_at(authority.find(':').unwrap_or(authority.len()));
    check_port(port)?;
    if name.bytes().any(|byte| byte == b'%' || byte.is_ascii_uppercase()) {
        let decoded = percent_decode_str(name).decode_utf8_lossy();
        return Ok(Cow::Owned(checked_name(&decoded)?.to_ascii_lowercase()));
    }
    checked_name(name).map(Cow::Borrowed)
}

/// The port of an authority that has a canonical host.
pub(crate) fn port_of(authority: &str) -> Option<u16> {
    authority.rsplit_once(':')?.1.parse().ok()
}

/// Checks what follows the host: nothing, or a colon and an optional number.
fn check_port(suffix: &str) -> Result<(), HostError> {
    let is_port = |digits: &str| !digits.starts_with('+') && digits.parse::<u16>().is_ok();
    let is_valid = matches!(suffix, "" | ":") || suffix.strip_prefix(':').is_some_and(is_port);
    if is_valid { Ok(()) } else { Err(HostError::InvalidPort) }
}

fn checked_name(name: &str) -> Result<&str, HostError> {
    let name = name.strip_suffix('.').unwrap_or(name);
    if name.len() > LONGEST_NAME {
        return Err(HostError::TooLong);
    }
    let mut label_is_empty = true;
    for byte in name.bytes() {
        match byte {
            b'.' if label_is_empty => return Err(HostError::EmptyLabel),
            b'.' => label_is_empty = true,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'~' => label_is_empty = false,
            _ => return Err(HostError::InvalidCharacter),
        }
    }
    if label_is_empty { Err(HostError::EmptyLabel) } else { Ok(name) }
}

fn canonical_ipv6(bracketed: &str) -> Result<Cow<'_, str>, HostError> {
    let inside = &bracketed[1..bracketed.len() - 1];
    let address: Ipv6Addr = inside.parse().map_err(|_| HostError::InvalidIpv6)?;
    // Printed on the stack first, so that the usual spelling costs no allocation.
    let mut buffer = [0; "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]".len()];
    if write!(&mut buffer[..], "[{address}]").is_ok() && buffer.starts_with(bracketed.as_bytes()) {
        return Ok(Cow::Borrowed(bracketed));
    }
    Ok(Cow::Owned(format!("[{address}]")))
}
