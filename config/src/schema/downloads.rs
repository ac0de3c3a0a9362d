//! `<deny-download>` and `<allow-download>`.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::diagnostic::shorten;
use crate::read::{Node, Unknown, Value};
use crate::{Application, FileList, Handler, HandlerTarget};

/// The marks of globs, regular expressions, lists and URLs.
const PATTERN_MARKS: [char; 11] = ['*', '?', '[', '{', '(', '|', '^', '$', ',', ';', ':'];

pub(super) fn read(
    descriptor: Node<'_>,
    name: &'static str,
    application: &Application,
) -> FileList {
    let mut list = FileList::default();
    for node in descriptor.all(name) {
        node.check_children(&["file", "extension", "directory"], Unknown::Refuse);
        list.files.extend(paths(node, "file", &application.context_path));
        list.directories.extend(paths(node, "directory", &application.context_path));
        list.extensions.extend(node.list("extension").iter().filter_map(extension));
    }
    list
}

/// The rules are about the application's folder. What a proxy or a `<folder>` takes never comes from
/// there.
pub(super) fn refuse_if_proxied(rules: Node<'_>, application: &Application) {
    for rule in rules.children() {
        let path = if rule.name() == "extension" { "" } else { rule.raw_text() };
        let path = Path::new("/").join(path);
        let uris =
            application.handlers.iter().flat_map(|it| it.uris.iter().map(move |uri| (uri, it)));
        let longest =
            uris.filter(|(uri, _)| path.starts_with(uri)).max_by_key(|(uri, _)| uri.len());
        let (uri, element, fix) = match longest {
            Some((uri, Handler { target: HandlerTarget::Proxy(_), .. })) => (
                uri,
                "proxy",
                "remove it, and deny those paths in the upstream or in <blocked-url-patterns>",
            ),
            Some((uri, Handler { target: HandlerTarget::Folder { .. }, .. })) => {
                (uri, "folder", "remove it, and deny those paths in <blocked-url-patterns>")
            }
            _ => continue,
        };
        let uri = shorten(uri);
        rule.error(
            format!("this rule of <deny-download> hides nothing, as a <{element}> serves `{uri}`"),
            fix,
        );
    }
}

/// A path with `%` escapes may have been meant either way, so both are listed.
fn paths(node: Node<'_>, name: &'static str, context_path: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for value in node.all(name).filter_map(Node::value) {
        let path = value.text.strip_suffix("/*").filter(|_| name == "directory");
        let path = path.unwrap_or(&value.text);
        refuse_if_unmatched(&value, path, context_path);
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        paths.extend((decoded != path).then(|| decoded.into_owned()));
        paths.push(path.to_owned());
    }
    paths
}

/// Refuses a path that was written as something else, unless a file really has that name.
fn refuse_if_unmatched(value: &Value<'_>, path: &str, context_path: &str) -> Option<()> {
    let files = value.node.reader.files();
    let descriptor = files.absolute(&value.node.location().file);
    let folder = descriptor.ancestors().nth(2).unwrap_or(Path::new(""));
    let relative = Path::new(path.trim_start_matches('/'));
    let exists = |path: &Path| files.kind(&folder.join(path)).is_ok();
    let is_below = |prefix: &Path| {
        let prefix = prefix.strip_prefix("/").unwrap_or(prefix);
        prefix.file_name().is_some() && relative.starts_with(prefix) && !exists(prefix)
    };
    if path.contains(PATTERN_MARKS) && !exists(relative) {
        let fix = "give one path, or use <extension> or <directory>; if a name really has \
                   such a mark, percent-encode it";
        return value.refuse("matches nothing, as it is not read as a pattern or a list", fix);
    }
    if is_below(Path::new(context_path)) || is_below(folder) {
        let fix = "leave out the context path or the folder's own path";
        return value.refuse("matches nothing, as paths start at the application's folder", fix);
    }
    None
}

fn extension(value: &Value<'_>) -> Option<String> {
    let extension = value.text.trim_start_matches(['*', '.']);
    let is_foreign = |c: char| PATTERN_MARKS.contains(&c) || "/\\".contains(c) || c.is_whitespace();
    if extension.is_empty() || extension.contains(is_foreign) {
        return value
            .refuse("is not an extension", "write it like `.dat`, with commas between several");
    }
    Some(extension.to_owned())
}
