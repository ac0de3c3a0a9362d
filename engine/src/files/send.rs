//! Answers with a file whose name may be served, or with its compressed copy.

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cofferdam_connector::Body as WireBody;
use http::HeaderValue;
use http::header::{CACHE_CONTROL, VARY};

use super::conditions::Version;
use super::download::Deferred;
use super::precompressed::{self, Accepted};
use super::sensitive::has_sensitive_content;
use super::{Files, INDEX_PAGES, OwnFiles, cache, freshness, not_found};
use crate::handler::{Request, RequestExt, Result};

/// A file that may be served.
pub(super) struct Opened {
    pub(super) file: File,
    pub(super) metadata: Metadata,
    pub(super) unresolved: PathBuf,
    found: PathBuf,
}

impl Files {
    pub(super) fn send(
        &self,
        request: &Request,
        root: &Path,
        named: &Path,
        found: &Path,
    ) -> Result {
        let state = &request.info().0;
        let own_files = state.shared().own_files.load_full();
        let open = |named: &Path, found: &Path| self.open(request, &own_files, root, named, found);
        let original = open(named, found)?;
        let accepted = self.precompressed.then(|| Accepted::by(request.headers()));
        let compressed = accepted.into_iter().flat_map(Accepted::codings).find_map(|coding| {
            let named = coding.path_of_copy(named);
            let copy = open(&named, &self.resolve(request, root, &named).ok()?).ok()?;
            precompressed::is_current(&copy.metadata, &original.metadata)
                .then_some((copy, coding.names[0]))
        });
        let (copy, coding) = compressed.unzip();
        let version = self.version(copy.as_ref().unwrap_or(&original), named, coding)?;
        // A cached second choice would hide an `index.html` that appears later.
        let content = match named.ends_with(INDEX_PAGES[1]) {
            true => None,
            false => {
                cache::insert(state, (&original, copy.as_ref()), accepted, &version, &own_files)?
            }
        };
        let (mut response, range) = version.respond(request.method(), request.headers());
        let body = match (range, content) {
            (None, _) => WireBody::empty(),
            (Some(range), Some(content)) => {
                content.slice(range.start as usize..range.end as usize).into()
            }
            (Some(range), None) => {
                let Opened { file, metadata, found: path, .. } = copy.unwrap_or(original);
                let shares = &state.route.bulkhead.shares;
                let body = self.downloads.body(file, range.clone(), shares, state.holder())?;
                if body.is_none() {
                    let downloads = self.downloads.clone();
                    response.extensions_mut().insert(Deferred { downloads, path, metadata, range });
                }
                body.unwrap_or_default()
            }
        };
        Ok(response.map(|()| body.into()))
    }

    fn open(
        &self,
        request: &Request,
        own_files: &OwnFiles,
        root: &Path,
        named: &Path,
        found: &Path,
    ) -> Result<Opened> {
        // Opening a pipe would block.
        if !found.is_file() {
            return Err(not_found());
        }
        let file = File::open(found).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::NotFound => not_found(),
            _ => error.into(),
        })?;
        let metadata = file.metadata()?;
        if own_files.contains(root, found, &metadata)
            || (has_sensitive_content(&file)? && !self.is_allowed(request, root, found))
        {
            return Err(not_found());
        }
        Ok(Opened { file, metadata, unresolved: self.folder.join(named), found: found.into() })
    }

    fn version(
        &self,
        sent: &Opened,
        named: &Path,
        coding: Option<&'static str>,
    ) -> Result<Version> {
        let mut version = Version::of(&sent.metadata, named, coding)?;
        if let Some(max_age) = self.max_age {
            version.add_header(CACHE_CONTROL, freshness::cache_control(named, max_age));
        }
        if self.precompressed {
            version.add_header(VARY, HeaderValue::from_static("accept-encoding"));
        }
        Ok(version)
    }
}
