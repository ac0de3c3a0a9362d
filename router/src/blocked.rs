//! The `blocked-url-patterns` of JEUS.

use percent_encoding::percent_decode_str;

use crate::CanonicalPath;

/// Text that no request's path may hold. A new set blocks nothing.
///
/// ```
/// let blocked = cofferdam_router::BlockedPatterns::new().encoded("%2e").decoded("::");
/// assert!(blocked.blocks("/index%2Ejsp"));
/// assert!(blocked.blocks("/index.jsp%3A:$DATA"));
/// assert!(!blocked.blocks("/index.jsp"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct BlockedPatterns {
    deny_last_space: bool,
    deny_null: bool,
    encoded: Vec<String>,
    decoded: Vec<String>,
}

impl BlockedPatterns {
    /// A set that blocks nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to block a path that ends with a space, encoded or not.
    pub fn deny_last_space(mut self, deny: bool) -> Self {
        self.deny_last_space = deny;
        self
    }

    /// Whether to block a path that holds a null character, encoded or not.
    pub fn deny_null(mut self, deny: bool) -> Self {
        self.deny_null = deny;
        self
    }

    /// Blocks a path that holds `pattern` as it came on the wire, ignoring ASCII case.
    /// An empty pattern is ignored.
    pub fn encoded(mut self, pattern: impl Into<String>) -> Self {
        self.encoded.extend(Some(pattern.into()).filter(|pattern| !pattern.is_empty()));
        self
    }

    /// Blocks a path that holds `pattern` once decoded. An empty pattern is ignored.
    pub fn decoded(mut self, pattern: impl Into<String>) -> Self {
        self.decoded.extend(Some(pattern.into()).filter(|pattern| !pattern.is_empty()));
        self
    }

    /// Whether to refuse this path, given as it came on the wire and without its query.
    ///
    /// The decoded rules see the path both before and after it is made canonical, so that
    /// neither `;` nor `/./` can hide a pattern, and either can be one.
    pub fn blocks(&self, raw_path: &str) -> bool {
        if self.encoded.iter().any(|pattern| contains_ignoring_case(raw_path, pattern)) {
            return true;
        }
        if !self.deny_last_space && !self.deny_null && self.decoded.is_empty() {
            return false;
        }
        self.blocks_decoded(&percent_decode_str(raw_path).decode_utf8_lossy())
            || CanonicalPath::parse(raw_path)
                .is_ok_and(|path| path.as_str() != raw_path && self.blocks_decoded(path.as_str()))
    }

    fn blocks_decoded(&self, path: &str) -> bool {
        (self.deny_last_space && path.ends_with(' '))
            || (self.deny_null && path.contains('\0'))
            || self.decoded.iter().any(|pattern| path.contains(pattern))
    }
}

fn contains_ignoring_case(text: &str, pattern: &str) -> bool {
    text.as_bytes().windows(pattern.len()).any(|part| part.eq_ignore_ascii_case(pattern.as_bytes()))
}
