//! Static files: which ones may be served, and how.

mod cache;
mod conditions;
mod download;
mod nowait;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) use cache::CachedFiles;
use cofferdam_connector::Body as WireBody;
use cofferdam_router::CanonicalPath;
use conditions::Version;
use download::Downloads;
use http::header::LOCATION;
use http::{Method, StatusCode};

use crate::bulkhead::Refusal;
use crate::handler::{
    Body, Error, Handler, Request, RequestExt, Responder, Result, method_not_allowed, reply,
};
use crate::spec::DeniedFiles;

const INDEX_PAGES: [&str; 2] = ["index.html", "index.htm"];
const PRIVATE_FOLDERS: [&str; 2] = ["WEB-INF", "META-INF"];
const SOURCE_EXTENSIONS: [&str; 6] = ["jsp", "jspx", "jspf", "jsw", "tag", "tagx"];

/// A [`Handler`] that serves a folder, with index pages, and conditional and range requests.
///
/// It never serves `WEB-INF`, `META-INF`, dotfiles, JSP source or anything outside the folder, under
/// any name or link, and it lists no folder. The URLs below `/.well-known/` are the one exception. A
/// slow download holds no worker.
#[derive(Debug)]
pub struct Files {
    folder: PathBuf,
    denied: DeniedFiles,
    downloads: Downloads,
}

impl Files {
    /// Serves `folder`, which must exist when the server starts.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self::denying(folder, DeniedFiles::default())
    }

    pub(crate) fn denying(folder: impl Into<PathBuf>, denied: DeniedFiles) -> Self {
        Self { folder: folder.into(), denied, downloads: Downloads::new() }
    }

    /// Answers 404 for a file or directory of the folder, in any letter case and through any link.
    #[must_use]
    pub fn deny_path(mut self, path: &str) -> Self {
        self.denied.add_path(path);
        self
    }

    /// Like [`deny_path`](Self::deny_path), for every file with an extension such as `bak`.
    #[must_use]
    pub fn deny_extension(mut self, extension: &str) -> Self {
        self.denied.add_extension(extension);
        self
    }

    fn respond(&self, request: &Request) -> Result {
        let info = request.info();
        let named = Path::new(info.handler_path().trim_start_matches('/'));
        let found = self.resolve(request, named)?;
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return method_not_allowed(vec!["GET"]);
        }
        match (found.is_dir(), info.path().ends_with('/')) {
            (false, false) => self.send(request, named, &found),
            (false, true) => Err(not_found()),
            (true, false) => redirect_to_folder(request),
            (true, true) => {
                let mut pages = INDEX_PAGES.iter().map(|page| named.join(page));
                let (page, found) = pages
                    .find_map(|page| self.resolve(request, &page).ok().map(|found| (page, found)))
                    .ok_or_else(not_found)?;
                self.send(request, &page, &found)
            }
        }
    }

    /// Follows links, and judges both the name that was asked for and the one that it leads to.
    fn resolve(&self, request: &Request, named: &Path) -> Result<PathBuf> {
        // RFC 8615 makes this folder public, and only at the top of a site.
        let is_well_known = request.info().path().starts_with("/.well-known/");
        let is_public = |path: &Path| {
            is_public(
                path.strip_prefix(".well-known").ok().filter(|_| is_well_known).unwrap_or(path),
            )
        };
        // Resolved each time, because a release is often switched by moving a link.
        let root = self.folder.canonicalize()?;
        let found = root.join(named).canonicalize().map_err(|_| not_found())?;
        let is_served = |path: &Path| is_public(path) && !self.denied.contains(path);
        let inside = found.strip_prefix(&root).is_ok_and(is_served);
        if inside && is_served(named) && !self.denied.leads_to(&root, &found) {
            Ok(found)
        } else {
            Err(not_found())
        }
    }

    fn send(&self, request: &Request, named: &Path, found: &Path) -> Result {
        // Opening a pipe would block.
        if !found.is_file() {
            return Err(not_found());
        }
        let file = File::open(found).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::NotFound => not_found(),
            _ => error.into(),
        })?;
        let (metadata, state) = (file.metadata()?, &request.info().0);
        let version = Version::of(&metadata, named)?;
        // A cached second choice would hide an `index.html` that appears later.
        let content = match named.ends_with(INDEX_PAGES[1]) {
            true => None,
            false => cache::insert(state, self.folder.join(named), &file, &metadata, &version)?,
        };
        let (response, range) = version.respond(request.method(), request.headers());
        let body = match (range, content) {
            (None, _) => Some(WireBody::empty()),
            (Some(range), Some(content)) => {
                Some(content.slice(range.start as usize..range.end as usize).into())
            }
            (Some(range), None) => {
                self.downloads.body(file, range, &state.route.bulkhead.shares, state.holder())?
            }
        };
        Ok(match body {
            Some(body) => response.map(|()| body.into()),
            None => state.refuse(Refusal::NoDescriptor).response.map(Body::from),
        })
    }
}

impl Handler for Files {
    fn handle(&self, request: Request, responder: Responder) {
        responder.conclude(self.respond(&request));
    }

    fn start(&self) -> Result<()> {
        let failure = |cause| {
            Error::internal(format!("cannot serve the folder {}: {cause}", self.folder.display()))
        };
        fs::read_dir(&self.folder).map(drop).map_err(failure)
    }
}

fn is_public(relative: &Path) -> bool {
    let is_among = |name: &std::ffi::OsStr, list: &[&str]| {
        list.iter().any(|entry| name.eq_ignore_ascii_case(entry))
    };
    let hidden = relative
        .iter()
        .any(|name| name.as_encoded_bytes().starts_with(b".") || is_among(name, &PRIVATE_FOLDERS));
    !hidden
        && !relative.extension().is_some_and(|extension| is_among(extension, &SOURCE_EXTENSIONS))
}

/// Relative links in an index page need the slash.
fn redirect_to_folder(request: &Request) -> Result {
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = CanonicalPath::parse(request.uri().path())?;
    let location = format!("{}/{query}", path.encoded());
    let mut response = reply::status(StatusCode::MOVED_PERMANENTLY);
    response.headers_mut().insert(LOCATION, location.try_into()?);
    Ok(response)
}

fn not_found() -> Error {
    Error::new(StatusCode::NOT_FOUND, "there is no such file")
}
