//! Wrappers that let pointers, secrets and files be compared like any other setting.

use std::fmt;
use std::sync::Arc;

/// A user's object. Two are equal only if they are the same object.
pub struct ByAddress<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> fmt::Debug for ByAddress<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// Text that must stay out of logs. `Debug` hides it, and there is no `Display`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// A file of certificates or a key. Two are equal if path and content are.
#[derive(Clone, PartialEq, Eq)]
pub struct PemFile {
    pub path: std::path::PathBuf,
    digest: Option<u64>,
}

impl PemFile {
    pub fn new(path: impl Into<std::path::PathBuf>) -> Self {
        Self { path: path.into(), digest: None }
    }

    /// Records the content, unless that was done before. Whoever uses an unreadable file reports it.
    pub fn digest(&mut self) {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

        // A pipe can be read only once, and that is left to its user.
        if self.digest.is_none() && self.path.is_file() {
            let hasher = BuildHasherDefault::<DefaultHasher>::default();
            self.digest = std::fs::read(&self.path).ok().map(|content| hasher.hash_one(content));
        }
    }
}

impl fmt::Debug for PemFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// The files that a spec was read from. They are no part of what it says, so any two are equal.
#[derive(Clone, Debug, Default)]
pub struct Sources(pub Vec<std::path::PathBuf>);

impl PartialEq for Sources {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
