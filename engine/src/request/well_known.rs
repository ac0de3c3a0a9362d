//! Serves `/.well-known/` from a folder, for every host.
//!
//! It has threads of its own, so a certificate can be renewed while every pool is stuck. A path
//! that has no file goes on to the application, which may have well-known URLs too.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::{LocalFuture, timeout};
use cofferdam_connector::server::Answer;
use cofferdam_pool::{Growth, Pool, Queue};
use cofferdam_router::{CanonicalPath, canonical_host};
use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{Method, Response, StatusCode};

use super::Shared;
use super::route::authority;
use crate::error::{Cause, ServerError};
use crate::files::OwnFiles;

const FOLDER: &str = ".well-known";
const PREFIX: &str = "/.well-known/";
/// A file is read whole, so that a slow client holds no thread.
const LARGEST_FILE: u64 = 128 * 1024;
const THREADS: usize = 2;
const WAITING_REQUESTS: usize = 256;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct WellKnown {
    folder: PathBuf,
    readers: Pool,
}

impl WellKnown {
    /// `root` must exist. Its `.well-known` may come and go, as it does with certbot.
    pub(crate) fn new(root: &Path) -> Result<Self, ServerError> {
        let failed =
            |cause: Cause| ServerError::part("well-known-root", &root.to_string_lossy(), cause);
        fs::read_dir(root).map_err(|cause| failed(cause.into()))?;
        let readers = Pool::builder("well-known").workers(0..=THREADS).growth(Growth::ThreadsFirst);
        let readers = readers.queue(Queue::Bounded(WAITING_REQUESTS)).build();
        Ok(Self { folder: root.join(FOLDER), readers: readers.map_err(|it| failed(it.into()))? })
    }
}

/// Begins to look for the request's file, unless it cannot have one. The future gives `None` if
/// there is no such file.
pub(super) fn look_up(shared: &Shared, head: &Parts) -> Option<LocalFuture<Option<Answer>>> {
    let raw_path = head.uri.path();
    // Other spellings, such as `/%2Ewell-known/`, are left to the application.
    if !raw_path.starts_with(PREFIX) || !matches!(head.method, Method::GET | Method::HEAD) {
        return None;
    }
    let well_known = shared.well_known.load_full()?;
    // Routing answers these with 400.
    if shared.table.load().blocked.blocks(raw_path)
        || canonical_host(authority(head).ok()?).is_err()
    {
        return None;
    }
    let name = CanonicalPath::parse(raw_path).ok()?.as_str().strip_prefix(PREFIX)?.to_owned();
    let folder = well_known.folder.clone();
    let own_files = shared.own_files.load_full();
    let reading = well_known.readers.submit(move || read(&folder, &name, &own_files)).ok();
    Some(Box::pin(async move {
        match timeout(READ_TIMEOUT, async { reading?.await.ok() }).await.flatten() {
            Some(Ok(response)) => response.map(Answer::from),
            Some(Err(cause)) => Some(Answer::error(StatusCode::INTERNAL_SERVER_ERROR, cause)),
            None => Some(Answer::error(StatusCode::SERVICE_UNAVAILABLE, "the disk is too slow")),
        }
    }))
}

/// Returns `None` unless `name` leads to a plain file inside `folder`, through no dotfile.
fn read(folder: &Path, name: &str, own_files: &OwnFiles) -> io::Result<Option<Response<Body>>> {
    if name.split('/').any(|segment| segment.is_empty() || segment.starts_with('.')) {
        return Ok(None);
    }
    let path = match folder.join(name).canonicalize() {
        Ok(path) if path.starts_with(folder.canonicalize()?) && path.is_file() => path,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
        _ => return Ok(None),
    };
    let (file, mut content) = (File::open(&path)?, Vec::new());
    if own_files.contains(&folder.canonicalize()?, &path, &file.metadata()?) {
        return Ok(None);
    }
    file.take(LARGEST_FILE + 1).read_to_end(&mut content)?;
    if content.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("the file has more than {LARGEST_FILE} bytes")));
    }
    let response = Response::builder().header(CONTENT_TYPE, media_type(name, &content));
    let response = response.header(X_CONTENT_TYPE_OPTIONS, "nosniff").body(content.into());
    response.map(Some).map_err(io::Error::other)
}

/// Many well-known names have no extension, and their readers want either JSON or text.
fn media_type(name: &str, content: &[u8]) -> &'static str {
    let is_json = content.trim_ascii_start().starts_with(b"{");
    let by_content = if is_json { "application/json" } else { "text/plain" };
    mime_guess::from_path(name).first_raw().unwrap_or(by_content)
}
