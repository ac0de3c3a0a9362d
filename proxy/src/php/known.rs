//! Remembers what paths have led to, so that a selector needs no thread to find it again.

use std::collections::HashMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_engine::request::FileIdentity;
use parking_lot::RwLock;

use super::locate::{Found, Reached};

/// A change to a file shows at once, and one to a `.htaccess` after this time.
const LIFETIME: Duration = Duration::from_secs(1);
const MOST_ENTRIES: usize = 1024;

#[derive(Default)]
pub(super) struct KnownPaths(RwLock<HashMap<Box<str>, Arc<Entry>>>);

struct Entry {
    found: Found,
    /// It holds while this is unchanged. Its links are unresolved, so that moving one is noticed.
    source: CString,
    identity: FileIdentity,
    expiry: Instant,
}

impl KnownPaths {
    pub(super) fn get(&self, path: &str) -> Option<Found> {
        let entries = self.0.try_read()?;
        let up_to_script = path.find(".php/").map_or(path, |at| &path[..at + ".php".len()]);
        let below_missing_name = || {
            let entry = entries.get(first_segment(path)).filter(|_| !path.contains(".php"))?;
            matches!(&entry.found, Found::Script(it) if it.reached == Reached::AsFrontController)
                .then_some(entry)
        };
        let entry = Arc::clone(entries.get(up_to_script).or_else(below_missing_name)?);
        drop(entries);
        let is_current =
            now() < entry.expiry && FileIdentity::at(&entry.source) == Some(entry.identity);
        is_current.then(|| entry.found.clone())
    }

    /// Runs on a thread.
    pub(super) fn insert(&self, root: &Path, path: &str, found: &Found) -> Option<()> {
        let (key, name) = match found {
            // A folder that is named like a script would pass for one.
            Found::File(_) if path.ends_with(".php") => return None,
            Found::File(name) => (path, &**name),
            Found::Script(script) => match script.reached {
                Reached::ByName => (&*script.name, &*script.name),
                Reached::AsIndex => (path, &*script.name),
                // The root itself changes when that name appears in it.
                Reached::AsFrontController => (first_segment(path), ""),
            },
            Found::Forbidden(_) | Found::Nothing => return None,
        };
        let source = CString::new([root.as_os_str().as_bytes(), name.as_bytes()].concat()).ok()?;
        let identity = FileIdentity::at(&source)?;
        if name.is_empty() && root.join(key.trim_start_matches('/')).symlink_metadata().is_ok() {
            return None;
        }
        let entry =
            Entry { found: found.clone(), source, identity, expiry: Instant::now() + LIFETIME };
        let mut entries = self.0.write();
        if entries.len() >= MOST_ENTRIES {
            entries.clear();
        }
        entries.insert(key.into(), Arc::new(entry));
        Some(())
    }
}

fn first_segment(path: &str) -> &str {
    path.match_indices('/').nth(1).map_or(path, |(at, _)| &path[..at])
}
