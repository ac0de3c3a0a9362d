//! Keeps small files in memory, so that a selector can serve them with no worker.
//!
//! A worker has already judged that the path may be served. Each request then checks that the path
//! still leads to the same, unchanged file, so a change shows at once.

use std::collections::HashMap;
use std::ffi::CString;
use std::fs::Metadata;
use std::io;
use std::iter::once;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, LazyLock, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use cofferdam_connector::Budget;
use cofferdam_connector::reactor::{LocalFuture, now};
use cofferdam_connector::server::Answer;
use crossbeam_utils::sync::ShardedLock;
use http::Method;

use super::OwnFiles;
use super::conditions::Version;
use super::download::read_next;
use super::nowait::{self, Identity};
use super::precompressed::Accepted;
use super::send::Opened;
use crate::request::{Exchange, Mounted, RequestState, SelectorHandler, serve_on_worker};

const LARGEST_FILE: u64 = 128 * 1024;
/// What an entry costs beside its content and its paths.
const ENTRY_OVERHEAD: usize = 1024;
/// A write through a memory map, or from another host, may not show in a file's times at once.
const LIFETIME: Duration = Duration::from_secs(10);
/// File times can be this coarse, so a newer file could change again and keep its identity.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// For all folders together. A file stays counted for as long as a slow client holds its bytes.
static MEMORY: LazyLock<Budget> = LazyLock::new(|| Budget::new(16 << 20));
static CACHE: LazyLock<ShardedLock<Cache>> = LazyLock::new(ShardedLock::default);

/// One for each set of codings that clients have accepted, if the folder has compressed copies.
type Variants = Vec<Arc<Entry>>;

#[derive(Default)]
struct Cache {
    /// By the address of the mount, and then by the request's path.
    mounts: HashMap<usize, HashMap<Box<str>, Variants>>,
    next_sweep: Option<Instant>,
}

struct Entry {
    /// The file, and its compressed copy if that is the content. Their links are unresolved, so
    /// that moving a link is noticed.
    sources: Vec<(CString, Identity)>,
    accepted: Option<Accepted>,
    version: Version,
    content: Bytes,
    expiry: Instant,
    /// What it was judged by. Each change of the server replaces that.
    own_files: Weak<OwnFiles>,
    /// Keeps the mount's address from being used again.
    _mount: Weak<Mounted>,
}

/// Serves a folder's cached files, and hands every other request to its handler.
pub(crate) struct CachedFiles;

impl SelectorHandler for CachedFiles {
    fn serve(self: Arc<Self>, exchange: Exchange) -> LocalFuture<Answer> {
        match answer(&exchange) {
            Some(answer) => Box::pin(std::future::ready(answer)),
            None => Box::pin(serve_on_worker(exchange)),
        }
    }
}

pub(super) fn answer(Exchange { head, upload, state, .. }: &Exchange) -> Option<Answer> {
    if !matches!(head.method, Method::GET | Method::HEAD) || !upload.is_empty() {
        return None;
    }
    let entry = {
        let cache = CACHE.try_read().ok()?;
        let variants = cache.mounts.get(&key(state))?.get(state.route.path())?;
        let accepted = variants.first()?.accepted.map(|_| Accepted::by(&head.headers));
        Arc::clone(variants.iter().find(|it| it.accepted == accepted)?)
    };
    let is_current =
        now() < entry.expiry && entry.own_files.strong_count() > 0 && are_unchanged(&entry.sources);
    if !is_current || !state.serve_without_place() {
        return None;
    }
    let (response, range) = entry.version.respond(&head.method, &head.headers);
    let content = range.map(|it| entry.content.slice(it.start as usize..it.end as usize));
    Some(response.map(|()| content.unwrap_or_default().into()).into())
}

fn are_unchanged(sources: &[(CString, Identity)]) -> bool {
    sources.iter().all(|(path, identity)| nowait::identity(path) == Some(*identity))
}

/// Called on a worker, with files that may be served. Returns the content if it is now cached.
pub(super) fn insert(
    state: &RequestState,
    (original, copy): (&Opened, Option<&Opened>),
    accepted: Option<Accepted>,
    version: &Version,
    own_files: &Arc<OwnFiles>,
) -> io::Result<Option<Bytes>> {
    let Opened { file, metadata, .. } = copy.unwrap_or(original);
    if !state.route.mounted.is_on_selector() || metadata.len() > LARGEST_FILE {
        return Ok(None);
    }
    let mut sources = Vec::new();
    for Opened { unresolved, metadata, .. } in once(original).chain(copy) {
        if !is_settled(metadata)? {
            return Ok(None);
        }
        sources.push((CString::new(unresolved.as_os_str().as_bytes())?, Identity::of(metadata)));
    }
    sweep();
    let mut charge = MEMORY.charge();
    let paths: usize = sources.iter().map(|(path, _)| path.count_bytes()).sum();
    let size = metadata.len() as usize + paths + state.route.path().len();
    // The second test fails where the system cannot check a file without waiting.
    if !charge.grow(size + ENTRY_OVERHEAD) || !are_unchanged(&sources) {
        return Ok(None);
    }
    let content = charge.attach(read_next(file, &(0..metadata.len()), usize::MAX)?);
    let entry = Entry {
        sources,
        accepted,
        version: version.clone(),
        content: content.clone(),
        expiry: Instant::now() + LIFETIME,
        own_files: Arc::downgrade(own_files),
        _mount: Arc::downgrade(&state.route.mounted),
    };
    let mut cache = CACHE.write().unwrap_or_else(PoisonError::into_inner);
    let paths = cache.mounts.entry(key(state)).or_default();
    let variants = paths.entry(state.route.path().into()).or_default();
    variants.retain(|it| it.accepted != accepted);
    variants.push(entry.into());
    Ok(Some(content))
}

fn is_settled(metadata: &Metadata) -> io::Result<bool> {
    let changed = UNIX_EPOCH + Duration::from_secs(metadata.ctime().max(0).cast_unsigned() + 1);
    Ok(changed.max(metadata.modified()?) + SETTLING_TIME <= SystemTime::now())
}

/// Drops expired entries, at most once a second.
fn sweep() {
    let now = Instant::now();
    if CACHE.read().is_ok_and(|cache| cache.next_sweep.is_some_and(|next| now < next)) {
        return;
    }
    let mut cache = CACHE.write().unwrap_or_else(PoisonError::into_inner);
    cache.next_sweep = Some(now + Duration::from_secs(1));
    cache.mounts.retain(|_, entries| {
        entries.retain(|_, variants| {
            variants.retain(|entry| now < entry.expiry);
            !variants.is_empty()
        });
        !entries.is_empty()
    });
}

fn key(state: &RequestState) -> usize {
    Arc::as_ptr(&state.route.mounted).addr()
}
