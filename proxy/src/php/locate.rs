//! Finds what a path names under a document root. It reads the disk, so no selector runs it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::htaccess::Rules;
use super::private;

const FRONT_CONTROLLER: &str = "index.php";
const INDEX_PAGES: [&str; 3] = [FRONT_CONTROLLER, "index.html", "index.htm"];
const LARGEST_HTACCESS: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) enum Found {
    Script(Arc<Script>),
    /// The path below the root of a file, or of a folder that has an index page.
    File(Arc<str>),
    /// With the cause.
    Forbidden(&'static str),
    Nothing,
}

pub(crate) struct Script {
    /// With its links resolved. PHP caches code by its path, and so sees a new release at once.
    pub(super) root: PathBuf,
    /// Its path below the root, from a slash.
    pub(super) name: String,
    pub(super) reached: Reached,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    /// The rest of the path is its `PATH_INFO`.
    ByName,
    AsIndex,
    AsFrontController,
}

/// A folder, with all that the way down to it has shown.
#[derive(Clone)]
struct Folder<'a> {
    root: &'a Path,
    /// It begins and ends with a slash.
    name: String,
    rules: Rules,
}

/// `path` is canonical, and so has no empty segment but the last, and no dot segment.
pub(super) fn locate(root: &Path, path: &str) -> io::Result<Found> {
    match walk(&root.canonicalize()?, path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Ok(Found::Forbidden("the server may not read this folder"))
        }
        found => found,
    }
}

fn walk(root: &Path, path: &str) -> io::Result<Found> {
    let mut top = Folder { root, name: "/".into(), rules: Rules::default() };
    top.read_rules()?;
    let mut folder = top.clone();
    let mut segments = path.split('/').filter(|it| !it.is_empty());
    let last = loop {
        let Some(name) = segments.next() else {
            match INDEX_PAGES.iter().find(|page| folder.path_of(page).is_file()) {
                Some(_) if !path.ends_with('/') => return Ok(Found::File(folder.name.into())),
                Some(page) => return folder.file(page, Reached::AsIndex),
                None => break "",
            }
        };
        match fs::metadata(folder.path_of(name)) {
            Ok(it) if it.is_dir() => folder.enter(name)?,
            Ok(it)
                if it.is_file()
                    && (is_script(name) || path.len() == folder.name.len() + name.len()) =>
            {
                return folder.file(name, Reached::ByName);
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            _ => break name,
        }
    };
    // A path that asks for a script that is not there runs no other.
    if folder.rules.of(last).denies() {
        Ok(DENIED)
    } else if is_script(last) || segments.any(is_script) || !top.path_of(FRONT_CONTROLLER).is_file()
    {
        Ok(Found::Nothing)
    } else {
        top.file(FRONT_CONTROLLER, Reached::AsFrontController)
    }
}

const DENIED: Found = Found::Forbidden("a .htaccess file denies it");

pub(super) fn is_script(name: &str) -> bool {
    name.ends_with(".php")
}

impl Folder<'_> {
    fn path_of(&self, name: &str) -> PathBuf {
        self.root.join(&self.name[1..]).join(name)
    }

    fn enter(&mut self, name: &str) -> io::Result<()> {
        self.name.extend([name, "/"]);
        self.read_rules()
    }

    fn read_rules(&mut self) -> io::Result<()> {
        let path = self.path_of(".htaccess");
        // Opening a pipe would block.
        if path.is_file() {
            let mut text = Vec::new();
            if File::open(path)?.take(LARGEST_HTACCESS).read_to_end(&mut text)? as u64
                == LARGEST_HTACCESS
            {
                return Err(io::Error::other(format!("{}.htaccess has 1 MiB or more", self.name)));
            }
            self.rules.read(&self.name, &String::from_utf8_lossy(&text));
        }
        Ok(())
    }

    /// Judges a file that exists, both by its own name and by the one that a link leads to.
    fn file(&self, file_name: &str, reached: Reached) -> io::Result<Found> {
        let (settings, name) = (self.rules.of(file_name), format!("{}{file_name}", self.name));
        if settings.denies() || self.rules.refuse(&name) {
            return Ok(DENIED);
        }
        let target = self.path_of(file_name).canonicalize()?;
        let target_name = target.file_name().unwrap_or_default().to_string_lossy();
        if private::is_hidden(&name) || private::is_dependency(self.root, &name) {
            return Ok(Found::Nothing);
        }
        if !is_script(file_name) {
            let is_private = private::has_private_name(file_name)
                || private::has_private_name(&target_name)
                || private::begins_as_source(&target)?;
            let name = if reached == Reached::AsIndex { &self.name } else { &name };
            return Ok(if is_private { Found::Nothing } else { Found::File(name[..].into()) });
        }
        let runs = settings.runs_scripts.unwrap_or_else(|| private::may_have_scripts(&self.name));
        Ok(match runs && is_script(&target_name) {
            true => Found::Script(Arc::new(Script { root: self.root.into(), name, reached })),
            false => Found::Forbidden("no script runs here"),
        })
    }
}
