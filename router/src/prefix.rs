//! Path prefixes that match whole segments, and the search for the longest one.

use crate::{CanonicalPath, PrefixError};

/// The one spelling of a configured prefix: `/a` for `/a`, `/a/` and `/a/*`; `/` for the root.
pub(crate) fn canonical_prefix(uri: &str) -> Result<String, PrefixError> {
    let uri = uri.strip_suffix('*').filter(|rest| rest.ends_with('/')).unwrap_or(uri);
    if uri.contains('*') {
        return Err(PrefixError::Wildcard);
    }
    if uri.contains('?') {
        return Err(PrefixError::Query);
    }
    let path = CanonicalPath::parse(uri)?;
    let trimmed = path.as_str().strip_suffix('/').filter(|rest| !rest.is_empty());
    Ok(trimmed.unwrap_or(path.as_str()).to_owned())
}

/// A prefix and what it leads to.
#[derive(Clone, Debug)]
pub(crate) struct Entry<T> {
    pub(crate) prefix: String,
    pub(crate) value: T,
}

impl<T> Entry<T> {
    /// How many bytes of a matching path the prefix takes. What is left starts with `/` or is empty.
    pub(crate) fn matched_len(&self) -> usize {
        if self.prefix == "/" { 0 } else { self.prefix.len() }
    }
}

/// Canonical prefixes, each with a value.
///
/// The trie holds only exact routes, and a search tries each segment boundary from the right.
/// Catch-all routes would take one search, but matchit allocates a backtracking stack whenever
/// one of them has a longer route beneath it.
#[derive(Clone, Debug)]
pub(crate) struct PrefixMap<T> {
    trie: matchit::Router<Entry<T>>,
    /// Bounds a search by the configuration, however deep the request's path is.
    longest: usize,
}

impl<T> Default for PrefixMap<T> {
    fn default() -> Self {
        Self { trie: matchit::Router::new(), longest: 0 }
    }
}

impl<T> PrefixMap<T> {
    pub(crate) fn get(&self, prefix: &str) -> Option<&Entry<T>> {
        self.trie.at(prefix).ok().map(|found| found.value)
    }

    /// Adds a prefix that [`get`](Self::get) does not find.
    pub(crate) fn insert(&mut self, prefix: String, value: T) {
        self.longest = self.longest.max(prefix.len());
        let route = prefix.replace('{', "{{").replace('}', "}}");
        self.trie
            .insert(route, Entry { prefix, value })
            .expect("a new exact route cannot conflict");
    }

    /// The longest prefix of `path`, which is empty or starts with `/`.
    pub(crate) fn longest_match(&self, path: &str) -> Option<&Entry<T>> {
        (2..=path.len().min(self.longest))
            .rev()
            .filter(|&end| path.as_bytes().get(end).is_none_or(|&next| next == b'/'))
            .find_map(|end| self.get(&path[..end]))
            .or_else(|| self.get("/"))
    }
}
