//! `<deny-download>`.

use percent_encoding::percent_decode_str;

use crate::read::{Node, Unknown, Value};
use crate::{DenyDownload, Handler, HandlerTarget};

pub(super) fn read(descriptor: Node<'_>, handlers: &[Handler]) -> DenyDownload {
    let mut denied = DenyDownload::default();
    for node in descriptor.all("deny-download").filter(|it| !it.is_blank()) {
        node.check_children(&["file", "extension", "directory"], Unknown::Warn);
        denied.files.extend(paths(node, "file"));
        denied.directories.extend(paths(node, "directory"));
        denied.extensions.extend(node.list("extension").iter().filter_map(extension));
        if handlers.iter().any(|handler| matches!(handler.target, HandlerTarget::Proxy(_))) {
            node.warn(
                "<deny-download> covers the application's folder, and not what a <proxy> serves",
                "deny those paths in the upstream too, or in <blocked-url-patterns>",
            );
        }
    }
    denied
}

/// A path with `%` escapes may have been meant either way, so both are denied.
fn paths(node: Node<'_>, name: &'static str) -> Vec<String> {
    let mut paths = Vec::new();
    for value in node.all(name).filter_map(Node::value) {
        let path = value.text.strip_suffix("/*").filter(|_| name == "directory");
        let path = path.unwrap_or(&value.text);
        if path.contains('*') {
            let cause = format!("<{name}> has `{}`, in which `*` is no wildcard", value.shown);
            value.node.warn(cause, "use <extension> or <directory>");
        }
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        paths.extend((decoded != path).then(|| decoded.into_owned()));
        paths.push(path.to_owned());
    }
    paths
}

fn extension(value: &Value<'_>) -> Option<String> {
    let extension = value.text.trim_start_matches(['*', '.']);
    if extension.is_empty() || extension.contains(['/', '*']) {
        return value.refuse("is not an extension", "write it like `.dat`");
    }
    Some(extension.to_owned())
}
