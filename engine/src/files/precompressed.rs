//! Copies of a file that were compressed ahead of time, such as `app.js.br`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use http::HeaderMap;

use crate::request::accept::accepts_coding;

pub(super) struct Coding {
    /// The first is the one that `Content-Encoding` gives.
    pub(super) names: &'static [&'static str],
    suffix: &'static str,
}

/// The one that usually makes the smallest files is first.
const CODINGS: &[Coding; 3] = &[
    Coding { names: &["br"], suffix: ".br" },
    Coding { names: &["zstd"], suffix: ".zst" },
    Coding { names: &["gzip", "x-gzip"], suffix: ".gz" },
];

impl Coding {
    pub(super) fn path_of_copy(&self, original: &Path) -> PathBuf {
        let mut path = original.as_os_str().to_owned();
        path.push(self.suffix);
        path.into()
    }
}

/// The codings that a request accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Accepted([bool; CODINGS.len()]);

impl Accepted {
    pub(super) fn by(request: &HeaderMap) -> Self {
        Self(CODINGS.each_ref().map(|coding| accepts_coding(request, coding.names)))
    }

    pub(super) fn codings(self) -> impl Iterator<Item = &'static Coding> {
        CODINGS.iter().zip(self.0).filter_map(|(coding, is_accepted)| is_accepted.then_some(coding))
    }
}

/// An older copy was left by an earlier release. Tools that keep the time may keep only seconds.
pub(super) fn is_current(copy: &Metadata, original: &Metadata) -> bool {
    copy.mtime() >= original.mtime()
}
