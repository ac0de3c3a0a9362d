//! Static files: which ones may be served, and how.

mod cache;
mod conditions;
mod download;
mod freshness;
mod nowait;
mod own;
mod precompressed;
mod selector_files;
mod send;
mod sensitive;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use cache::CachedFiles;
use cofferdam_router::CanonicalPath;
use download::{Deferred, Downloads};
use http::header::LOCATION;
use http::{Method, StatusCode};
pub use nowait::Identity as FileIdentity;
pub(crate) use own::OwnFiles;
pub use selector_files::SelectorFiles;
use sensitive::has_sensitive_name;

use crate::handler::{
    Error, Handler, Request, RequestExt, Responder, Result, framed, method_not_allowed, reply,
};
use crate::request::{Reply, WakeSelector};
use crate::spec::FileRules;

const INDEX_PAGES: [&str; 2] = ["index.html", "index.htm"];
const PRIVATE_FOLDERS: [&str; 2] = ["WEB-INF", "META-INF"];
const SOURCE_EXTENSIONS: [&str; 6] = ["jsp", "jspx", "jspf", "jsw", "tag", "tagx"];

/// A [`Handler`] that serves a folder, with index pages, and conditional and range requests.
///
/// It never serves the server's own files, `WEB-INF`, `META-INF`, dotfiles other than `/.well-known/`,
/// JSP source or anything outside the folder, under any name or link, and it lists no folder. It
/// serves keys, databases, source and backups only if they are [allowed](Self::allow_path). A slow
/// download holds no worker.
#[derive(Debug)]
pub struct Files {
    folder: PathBuf,
    rules: FileRules,
    max_age: Option<Duration>,
    precompressed: bool,
    downloads: Downloads,
    follows_links_out: bool,
}

impl Files {
    /// Serves `folder`, which must exist when the server starts.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self::with_rules(folder, FileRules::default())
    }

    pub(crate) fn with_rules(folder: impl Into<PathBuf>, rules: FileRules) -> Self {
        Self {
            folder: folder.into(),
            rules,
            max_age: None,
            precompressed: false,
            downloads: Downloads::new(),
            follows_links_out: false,
        }
    }

    /// Answers 404 for a file or directory of the folder, in any letter case and through any link.
    #[must_use]
    pub fn deny_path(mut self, path: &str) -> Self {
        self.rules.denied.add_path(path);
        self
    }

    /// Like [`deny_path`](Self::deny_path), for every file with an extension such as `bak`.
    #[must_use]
    pub fn deny_extension(mut self, extension: &str) -> Self {
        self.rules.denied.add_extension(extension);
        self
    }

    /// Serves a file, or all in a directory, although it looks like a key, a database, source or a
    /// backup. What is denied stays so.
    #[must_use]
    pub fn allow_path(mut self, path: &str) -> Self {
        self.rules.allowed.add_path(path);
        self
    }

    /// Like [`allow_path`](Self::allow_path), for every file with an extension such as `py`.
    #[must_use]
    pub fn allow_extension(mut self, extension: &str) -> Self {
        self.rules.allowed.add_extension(extension);
        self
    }

    /// Sends `Cache-Control`, so that clients keep a file this long. They check HTML each time, and
    /// keep a script, style sheet or font for a year if its name has a hash. Zero has them check all.
    #[must_use]
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }

    /// Sends `NAME.br`, `NAME.zst` or `NAME.gz` in place of `NAME` to a client that accepts it,
    /// unless that copy is older.
    #[must_use]
    pub fn precompressed(self) -> Self {
        Self { precompressed: true, ..self }
    }

    fn respond(&self, request: &Request, named: &Path) -> Result {
        let info = request.info();
        // Resolved each time, because a release is often switched by moving a link.
        let root = self.folder.canonicalize()?;
        let found = self.resolve(request, &root, named)?;
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return method_not_allowed(vec!["GET"]);
        }
        match (found.is_dir(), info.path().ends_with('/')) {
            (false, false) => self.send(request, &root, named, &found),
            (false, true) => Err(not_found()),
            (true, false) => redirect_to_folder(request),
            (true, true) => {
                let mut pages = INDEX_PAGES.iter().map(|page| named.join(page));
                let (page, found) = pages
                    .find_map(|page| {
                        self.resolve(request, &root, &page).ok().map(|found| (page, found))
                    })
                    .ok_or_else(not_found)?;
                self.send(request, &root, &page, &found)
            }
        }
    }

    /// Follows links, and judges both the name that was asked for and the one that it leads to.
    fn resolve(&self, request: &Request, root: &Path, named: &Path) -> Result<PathBuf> {
        let is_public = |path: &Path| is_public(below_well_known(request, path).unwrap_or(path));
        let found = root.join(named).canonicalize().map_err(|_| not_found())?;
        let is_served = |path: &Path| is_public(path) && !self.rules.denied.contains(path);
        let mut bases = root.ancestors().take(if self.follows_links_out { usize::MAX } else { 1 });
        let inside = bases.find_map(|base| found.strip_prefix(base).ok()).is_some_and(is_served);
        let is_withheld = || {
            let is_open =
                self.rules.allowed.contains(named) || below_well_known(request, named).is_some();
            (has_sensitive_name(named) && !is_open)
                || (has_sensitive_name(&found) && !self.is_allowed(request, root, &found))
        };
        if inside
            && (!is_withheld() || found.is_dir())
            && is_served(named)
            && !self.rules.denied.leads_to(root, &found)
        {
            Ok(found)
        } else {
            Err(not_found())
        }
    }

    /// Whether the file at this canonical path may be served although it looks sensitive.
    fn is_allowed(&self, request: &Request, root: &Path, found: &Path) -> bool {
        let allowed = &self.rules.allowed;
        let is_listed = |path| allowed.contains(path) || below_well_known(request, path).is_some();
        found.strip_prefix(root).is_ok_and(is_listed) || allowed.leads_to(root, found)
    }
}

impl PartialEq for Files {
    fn eq(&self, other: &Self) -> bool {
        let Self { folder, rules, max_age, precompressed, follows_links_out, downloads: _ } = self;
        (folder, rules, max_age) == (&other.folder, &other.rules, &other.max_age)
            && (*precompressed, *follows_links_out)
                == (other.precompressed, other.follows_links_out)
    }
}

impl Handler for Files {
    fn handle(&self, request: Request, mut responder: Responder) {
        let named = Path::new(request.info().handler_path().trim_start_matches('/'));
        let mut outcome = self.respond(&request, named);
        let deferred =
            outcome.as_mut().ok().and_then(|it| it.extensions_mut().remove::<Deferred>());
        let (deferred, head) = match (deferred, outcome) {
            (Some(deferred), Ok(response)) => (deferred, response.into_parts().0),
            (_, outcome) => return responder.conclude(outcome),
        };
        let state = Arc::clone(responder.state());
        let reply = Reply::continued(move |gone, _| {
            Box::pin(async move {
                match deferred.body(&state, &gone).await {
                    Ok(body) => framed(head, body).into(),
                    Err(refusal) => state.refuse(refusal),
                }
            })
        });
        responder.publish(reply, WakeSelector::AfterHandler);
    }

    fn start(&self) -> Result<()> {
        let failure = |cause| {
            Error::internal(format!("cannot serve the folder {}: {cause}", self.folder.display()))
        };
        fs::read_dir(&self.folder).map(drop).map_err(failure)
    }
}

/// RFC 8615 makes this folder public, and only at the top of a site.
fn below_well_known<'a>(request: &Request, relative: &'a Path) -> Option<&'a Path> {
    let is_at_the_top = request.info().path().starts_with("/.well-known/");
    relative.strip_prefix(".well-known").ok().filter(|_| is_at_the_top)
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
