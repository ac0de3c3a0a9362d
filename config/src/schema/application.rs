//! An application's folder, and its `WEB-INF/jeus-web-dd.xml`.

use std::path::{Path, PathBuf};

use super::group::{self, Groups};
use super::prefix::{self, Prefixes};
use super::{downloads, handler, pool};
use crate::diagnostic::{Location, shorten};
use crate::read::{Node, Reader, Unique, Unknown, misspelt};
use crate::{Application, FileList, xml};

const DESCRIPTOR: &str = "jeus-web-dd.xml";
pub(super) const SETTINGS: &[&str] =
    &["context-path", "context-root", "thread-pool", "handler", "deny-download", "allow-download"];
pub(super) const POOLS: &[&str] = &["base", "service-group"];

/// Reads the application in `folder`, which is deployed at `location`.
pub(super) fn read(
    reader: &Reader<'_>,
    location: &Location,
    folder: &Path,
    id: &str,
    context_path: Option<String>,
) -> Application {
    reader.record_part("application", id, location);
    let path = folder.join("WEB-INF").join(DESCRIPTOR);
    let root = reader.read_if_present(&path).and_then(|bytes| reader.parse(&path, &bytes));
    let application = match root.as_ref().map(|root| reader.node(root)) {
        Some(root) if root.name() == "jeus-web-dd" => descriptor(root, id, context_path),
        Some(root) => {
            let cause = format!("the root element is <{}>", shorten(root.name()));
            root.error(cause, "make it <jeus-web-dd>");
            without_descriptor(id, context_path)
        }
        None => {
            refuse_stray_descriptor(reader, folder, &path);
            without_descriptor(id, context_path)
        }
    };
    if let Err((problem, _)) = prefix::parse(&application.context_path) {
        let cause = format!("the id `{}` cannot be the context path: it {problem}", shorten(id));
        reader.error(location.diagnostic(cause, "give the application a <context-path>"));
    }
    refuse_security_constraints(reader, folder, &application);
    Application { folder: reader.files().absolute(folder), ..application }
}

/// Reads `<jeus-web-dd>`. The result has no folder yet.
pub(super) fn descriptor(root: Node<'_>, id: &str, context_path: Option<String>) -> Application {
    root.check_children(SETTINGS, Unknown::Skip);
    root.reader.record_part("application", id, root.location());
    for node in root.all("context-root") {
        node.warn("<context-root> is ignored in jeus-web-dd.xml", "change it to <context-path>");
    }
    let context_path = context_path.or_else(|| prefix::read(&root.get("context-path")?));
    let mut application = without_descriptor(id, context_path);
    if let Some(list) = root.child("thread-pool") {
        read_pools(list, &mut application);
    }
    let mut prefixes = Prefixes::new(&application.context_path);
    application.handlers =
        root.all("handler").filter_map(|node| handler::read(node, &mut prefixes)).collect();
    application.deny_download = downloads::read(root, "deny-download", &application);
    application.allow_download = downloads::read(root, "allow-download", &application);
    root.all("deny-download").for_each(|node| downloads::refuse_if_proxied(node, &application));
    application
}

/// With its descriptor misnamed or misplaced, a folder would be served whole and with no pools.
fn refuse_stray_descriptor(reader: &Reader<'_>, folder: &Path, expected: &Path) {
    let is_like = |path: &PathBuf, name| {
        path.file_name().is_some_and(|it| !misspelt(&it.to_string_lossy(), [name]).is_empty())
    };
    let top = reader.files().list(folder);
    let inner =
        top.iter().filter(|it| is_like(it, "WEB-INF")).flat_map(|it| reader.files().list(it));
    let is_backup = |path: &PathBuf| path.to_string_lossy().ends_with('~');
    for path in inner.chain(top.clone()).filter(|it| is_like(it, DESCRIPTOR)) {
        if path != expected && !is_backup(&path) {
            let cause = "this descriptor is not read, so the folder would be served without it";
            let fix = format!("move it to `{}`", expected.display());
            reader.error(Location::whole(&path).diagnostic(cause, fix));
        }
    }
}

fn without_descriptor(id: &str, context_path: Option<String>) -> Application {
    Application {
        id: id.to_owned(),
        folder: PathBuf::new(),
        context_path: context_path.unwrap_or_else(|| format!("/{id}")),
        virtual_host: None,
        base: None,
        service_groups: Vec::new(),
        handlers: Vec::new(),
        deny_download: FileList::default(),
        allow_download: FileList::default(),
    }
}

fn read_pools(list: Node<'_>, application: &mut Application) {
    list.check_children(POOLS, Unknown::Refuse);
    let level = format!("context/{}", application.id);
    let mut names = Unique::default();
    if let Some(node) = list.child("base") {
        let name = pool_name(node, &mut names).unwrap_or_else(|| "?".to_owned());
        application.base = pool::read(node, &level, &name, &["name"], None);
    }
    let mut groups = Groups::new(&application.context_path);
    for node in list.all("service-group") {
        let name = pool_name(node, &mut names).unwrap_or_else(|| "?".to_owned());
        let owner = format!("service group `{name}`");
        let pool = pool::read(node, &level, &name, group::SETTINGS, None);
        if !node.has("uri") {
            pool::missing::<()>(node, &owner, "uri", "/orders,/cart");
        }
        application.service_groups.extend(groups.read(node, owner, pool));
    }
}

fn pool_name(node: Node<'_>, names: &mut Unique) -> Option<String> {
    let Some(child) = node.child("name") else {
        return pool::missing(node, &format!("<{}>", node.name()), "name", "orders");
    };
    child.value()?.name().inspect(|name| _ = names.claim_name(name, child, "pool name"))
}

/// Static files are served to anyone, so a folder whose `web.xml` restricts them is refused.
fn refuse_security_constraints(reader: &Reader<'_>, folder: &Path, application: &Application) {
    if application.handlers.iter().flat_map(|handler| &handler.uris).any(|uri| uri == "/") {
        return;
    }
    let path = folder.join("WEB-INF/web.xml");
    let Some(bytes) = reader.read_if_present(&path) else { return };
    if let Some(location) = xml::find(&path, &bytes, "security-constraint") {
        reader.error(location.diagnostic(
            "<security-constraint> cannot be honoured, so the files it guards would be public",
            "send `/` to a <handler> in jeus-web-dd.xml, or deploy a folder of public files only",
        ));
    }
}
