//! The "URI path canonicalization" of Jakarta Servlet 6.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// All but `/` and what RFC 3986 allows in a segment. `;` is escaped too: left bare, it would
/// start a path parameter upstream.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'!')
    .remove(b'$')
    .remove(b'&')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b'+')
    .remove(b',')
    .remove(b'=')
    .remove(b':')
    .remove(b'@');

/// Why a path has no canonical form. A server answers 400.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    /// `shop/cart`
    #[error("the path does not start with `/`")]
    NotAbsolute,
    /// `/cart#top`
    #[error("the path has a fragment (`#`)")]
    Fragment,
    /// `/100%`
    #[error("the path has a `%` that two hexadecimal digits do not follow")]
    BadEscape,
    /// `/%C0%AF`
    #[error("the path is not UTF-8 once decoded")]
    NotUtf8,
    /// `/a%2Fb`
    #[error("the path has an encoded `/`")]
    EncodedSlash,
    /// `/a\b` or `/a%5Cb`
    #[error("the path has a backslash")]
    Backslash,
    /// `/a%00`
    #[error("the path has a control character")]
    ControlCharacter,
    /// `/a/%2e%2e/b`
    #[error("the path has an encoded `.` or `..` segment")]
    EncodedDotSegment,
    /// `/a/..;/b`
    #[error("the path has a `.` or `..` segment with a parameter")]
    DotSegmentWithParameter,
    /// `/a/;x/b`
    #[error("the path has an empty segment with a parameter")]
    EmptySegmentWithParameter,
    /// `/a/../../b`
    #[error("the path climbs above the root")]
    AboveRoot,
}

/// A request's path, decoded once, with no path parameter, empty segment or dot segment.
///
/// It starts with `/`, keeps a trailing `/`, and holds no backslash or control character.
///
/// ```
/// let path = cofferdam_router::CanonicalPath::parse("/a//./b%20c;jsessionid=7F.node1")?;
/// assert_eq!(path.as_str(), "/a/b c");
/// assert_eq!(path.encoded(), "/a/b%20c");
/// assert_eq!(path.session_id(), Some("7F.node1"));
/// # Ok::<(), cofferdam_router::PathError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CanonicalPath<'a> {
    path: Cow<'a, str>,
    session_id: Option<Cow<'a, str>>,
}

impl<'a> CanonicalPath<'a> {
    /// Reads a path as it came on the wire; a query after it is ignored.
    ///
    /// An ASCII path that is already canonical is borrowed, with no allocation.
    ///
    /// # Errors
    /// If the path is malformed, or has a sequence that servers read in different ways.
    pub fn parse(raw: &'a str) -> Result<Self, PathError> {
        if is_plain(raw) {
            return Ok(Self { path: Cow::Borrowed(raw), session_id: None });
        }
        if raw.contains('#') {
            return Err(PathError::Fragment);
        }
        let raw = raw.split_once('?').map_or(raw, |(path, _query)| path);
        let segments = raw.strip_prefix('/').ok_or(PathError::NotAbsolute)?;
        let path = Cow::Owned(resolve(segments)?);
        Ok(Self { path, session_id: find_session_id(segments).map(Cow::Borrowed) })
    }

    /// The decoded path. Never decode it again.
    pub fn as_str(&self) -> &str {
        &self.path
    }

    /// The path escaped for the wire, so that an upstream server reads this same path.
    pub fn encoded(&self) -> Cow<'_, str> {
        utf8_percent_encode(&self.path, ESCAPED).into()
    }

    /// The value of the last `;jsessionid` parameter, safe to append to [`encoded`](Self::encoded).
    ///
    /// A value that is empty, or has anything but letters, digits and `-._~!$*+,=:@`, is dropped.
    pub fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }

    /// Ends the borrow of the raw path.
    pub fn into_owned(self) -> CanonicalPath<'static> {
        CanonicalPath {
            path: Cow::Owned(self.path.into_owned()),
            session_id: self.session_id.map(|id| Cow::Owned(id.into_owned())),
        }
    }
}

impl fmt::Display for CanonicalPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.path)
    }
}

/// The path to send upstream for a request that was routed, given as it came, with no query.
///
/// That is the path itself, unless it has a dot segment or begins with `//`. An upstream might
/// read those in another way than the router did, so it gets the canonical path and the session id.
///
/// ```
/// # use cofferdam_router::path_to_forward;
/// assert_eq!(path_to_forward("/report;old"), "/report;old");
/// assert_eq!(path_to_forward("/a/../%62;jsessionid=7F"), "/b;jsessionid=7F");
/// ```
pub fn path_to_forward(raw: &str) -> Cow<'_, str> {
    if !raw.starts_with("//") && !has_dot_segment(raw) {
        return Cow::Borrowed(raw);
    }
    match CanonicalPath::parse(raw) {
        Ok(path) => Cow::Owned(match path.session_id() {
            Some(id) => format!("{};jsessionid={id}", path.encoded()),
            None => path.encoded().into_owned(),
        }),
        // Only a lenient path is routed with no canonical form, and it has no dot segment.
        Err(_) => Cow::Owned(format!("/{}", raw.trim_start_matches('/'))),
    }
}

/// An encoded dot segment, or one with a parameter, is not looked for: the parser refuses it.
pub(crate) fn has_dot_segment(raw: &str) -> bool {
    raw.as_bytes().split(|&byte| byte == b'/').any(|segment| matches!(segment, b"." | b".."))
}

/// Whether `raw` is ASCII that [`resolve`] would give back unchanged.
fn is_plain(raw: &str) -> bool {
    let Some(rest) = raw.as_bytes().strip_prefix(b"/") else { return false };
    let mut start = 0;
    for (at, &byte) in rest.iter().enumerate() {
        match byte {
            b'/' if matches!(&rest[start..at], b"" | b"." | b"..") => return false,
            b'/' => start = at + 1,
            b'%' | b';' | b'\\' | b'?' | b'#' | ..b' ' | 0x7f.. => return false,
            _ => {}
        }
    }
    !matches!(&rest[start..], b"." | b"..")
}

/// The canonical form of the path that is `/` and then `segments`.
fn resolve(segments: &str) -> Result<String, PathError> {
    let mut path = String::with_capacity(segments.len() + 1);
    let mut segments = segments.split('/').peekable();
    while let Some(segment) = segments.next() {
        let is_last = segments.peek().is_none();
        let (raw_name, parameters) = segment.split_at(segment.find(';').unwrap_or(segment.len()));
        // Parameters are dropped, so their character encoding does not matter.
        refuse_suspicious(&percent_decode_str(parameters).decode_utf8_lossy())?;
        let has_parameters = !parameters.is_empty();
        let name = decode(raw_name)?;
        match &*name {
            "." | ".." if name != raw_name => return Err(PathError::EncodedDotSegment),
            "." | ".." if has_parameters => return Err(PathError::DotSegmentWithParameter),
            "" if is_last => path.push('/'),
            "" if has_parameters => return Err(PathError::EmptySegmentWithParameter),
            "" | "." => {}
            ".." => path.truncate(path.rfind('/').ok_or(PathError::AboveRoot)?),
            name => path.extend(["/", name]),
        }
    }
    if path.is_empty() {
        path.push('/');
    }
    Ok(path)
}

fn decode(segment: &str) -> Result<Cow<'_, str>, PathError> {
    // The library passes a malformed escape through as text.
    let is_hex_pair = |pair: &[u8]| pair.iter().all(u8::is_ascii_hexdigit);
    if !segment.split('%').skip(1).all(|rest| rest.as_bytes().get(..2).is_some_and(is_hex_pair)) {
        return Err(PathError::BadEscape);
    }
    let decoded = percent_decode_str(segment).decode_utf8().map_err(|_| PathError::NotUtf8)?;
    refuse_suspicious(&decoded)?;
    Ok(decoded)
}

fn refuse_suspicious(decoded_segment: &str) -> Result<(), PathError> {
    decoded_segment.chars().try_for_each(|character| match character {
        '/' => Err(PathError::EncodedSlash),
        '\\' => Err(PathError::Backslash),
        _ if character.is_control() => Err(PathError::ControlCharacter),
        _ => Ok(()),
    })
}

fn find_session_id(segments: &str) -> Option<&str> {
    let (_, rest) = segments.rsplit_once(";jsessionid=")?;
    let id = rest.split([';', '/']).next()?;
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$*+,=:@".contains(&byte);
    (!id.is_empty() && id.bytes().all(is_safe)).then_some(id)
}
