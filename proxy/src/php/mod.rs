//! The document root of a FastCGI upstream: which paths run a script, and which are files.
//!
//! | Step | File |
//! |---|---|
//! | Find the script or the file that a path names | `known`, `locate` |
//! | Refuse what the site denies, and what no site should show | `htaccess`, `private` |
//! | Describe the request to its script | `variables` |

mod htaccess;
mod known;
mod locate;
mod private;
pub(crate) mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use cofferdam_connector::server::Answer;
use cofferdam_engine::request::{Exchange, RequestState, SelectorFiles};
use http::StatusCode;
use known::KnownPaths;
use locate::Found;
pub(crate) use locate::Script;

use crate::forward;
use crate::forwarder::Forwarder;

pub(crate) struct DocumentRoot {
    folder: PathBuf,
    files: SelectorFiles,
    known: KnownPaths,
}

/// Passes a request to its script, or answers it with no place.
pub(crate) async fn serve(
    proxy: Arc<Forwarder>,
    root: Arc<DocumentRoot>,
    mut exchange: Exchange,
) -> Answer {
    let found = match root.known.get(split_path(&exchange.state).1) {
        Some(found) => found,
        None => match Box::pin(root.find(&exchange.state)).await {
            Ok(found) => found,
            Err(answer) => return *answer,
        },
    };
    match found {
        Found::Script(script) => {
            exchange.head.extensions.insert(script);
            forward::serve(&proxy, exchange).await
        }
        Found::File(name) => Box::pin(root.files.serve(exchange, name)).await,
        Found::Forbidden(cause) => Answer::error(StatusCode::FORBIDDEN, cause),
        Found::Nothing => not_found(),
    }
}

impl DocumentRoot {
    pub(crate) fn new(folder: &Path) -> Result<Self, String> {
        let unreadable = |cause| format!("cannot read the root {}: {cause}", folder.display());
        fs::read_dir(folder).map_err(unreadable)?;
        let files = SelectorFiles::with_outside_links(folder.into());
        Ok(Self { folder: folder.into(), files, known: KnownPaths::default() })
    }

    async fn find(self: &Arc<Self>, state: &Arc<RequestState>) -> Result<Found, Box<Answer>> {
        let (root, request) = (Arc::clone(self), Arc::clone(state));
        let found = self.files.wait_for(state, move || root.locate(split_path(&request).1)).await?;
        found.map_err(|cause| {
            if state.route.bulkhead.upstream_log.admit().is_some() {
                tracing::error!(root = ?self.folder, cause = ?cause.to_string(), "cannot look up {state}");
            }
            Box::new(Answer::error(StatusCode::INTERNAL_SERVER_ERROR, "the site's folder cannot be read"))
        })
    }

    /// Returns the script that a client's request for `path` would run.
    pub(crate) async fn script_for(self: &Arc<Self>, path: &str) -> Option<Arc<Script>> {
        let (root, path) =
            (Arc::clone(self), cofferdam_router::CanonicalPath::parse(path).ok()?.into_owned());
        match self.files.on_thread(move || root.locate(path.as_str())).await {
            Ok(Ok(Found::Script(script))) => Some(script),
            _ => None,
        }
    }

    /// Runs on a thread.
    fn locate(&self, path: &str) -> io::Result<Found> {
        let found = locate::locate(&self.folder, path)?;
        self.known.insert(&self.folder, path, &found);
        Ok(found)
    }
}

/// Returns the path at which the root is mounted, and the rest.
fn split_path(state: &RequestState) -> (&str, &str) {
    state.route.path().split_at(state.route.handler_end)
}

fn not_found() -> Answer {
    Answer::error(StatusCode::NOT_FOUND, "there is no such file")
}
