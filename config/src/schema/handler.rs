//! `<handler>`.

use std::time::Duration;

use super::prefix::Prefixes;
use super::proxy;
use crate::files::Kind;
use crate::read::{Node, Unknown, choose_from};
use crate::{Handler, HandlerTarget};

pub(super) const SETTINGS: &[&str] =
    &["uri", "name", "proxy", "folder", "max-age", "max-post-size", "watch"];
const TARGETS: [&str; 3] = ["name", "proxy", "folder"];
const DEFAULT_MAX_AGE: Duration = Duration::from_secs(60);

pub(super) fn read(node: Node<'_>, prefixes: &mut Prefixes<'_>) -> Option<Handler> {
    node.check_children(&[SETTINGS, proxy::SETTINGS].concat(), Unknown::Refuse);
    node.expect("uri", "/api");
    let uris = prefixes.read(node, "another <handler>".to_owned());
    let max_post_size = node.get("max-post-size").and_then(|it| it.body_limit());
    let watch = node.flag("watch").unwrap_or(true);
    let targets: Vec<_> = TARGETS.into_iter().filter(|it| node.has(it)).collect();
    let target = match targets[..] {
        ["name"] => HandlerTarget::Named(registered_name(node)?),
        ["proxy"] => HandlerTarget::Proxy(proxy::read(node)),
        [_] => folder(node)?,
        [first, second, ..] => {
            node.error(format!("<handler> has both <{first}> and <{second}>"), "keep one of them");
            return None;
        }
        [] if TARGETS.iter().any(|it| node.has_misspelt(it)) => return None,
        [] => {
            let fix = "add the <name> of a registered handler, the URL of a server in <proxy>, \
                       or a <folder> of files";
            node.error("<handler> has neither <name> nor <proxy>", fix);
            return None;
        }
    };
    for (owner, settings) in [("proxy", proxy::SETTINGS), ("folder", &["max-age"])] {
        for unused in node.children().filter(|it| !node.has(owner) && settings.contains(&it.name()))
        {
            unused.warn(format!("<{}> does nothing without <{owner}>", unused.name()), "remove it");
        }
    }
    Some(Handler { uris, target, max_post_size, watch })
}

fn folder(node: Node<'_>) -> Option<HandlerTarget> {
    let max_age = node.get("max-age").and_then(|it| it.millis(0)).unwrap_or(DEFAULT_MAX_AGE);
    let (value, files) = (node.get("folder")?, node.reader.files());
    match files.kind(&value.path()) {
        Ok(Kind::Folder) => {}
        Ok(_) => return value.refuse("is not a folder", "name the folder that holds the files"),
        Err(error) => {
            value.node.report_missing_path(&format!("the folder `{}`", value.shown), &error)
        }
    }
    Some(HandlerTarget::Folder { path: files.absolute(&value.path()), max_age })
}

fn registered_name(node: Node<'_>) -> Option<String> {
    let value = node.get("name")?;
    match &node.reader.loader.handler_names {
        Some(names) if !names.contains(&value.text) => {
            let fix = choose_from(&value.text, names.iter().map(String::as_str));
            value.refuse("is not a handler that this program registered", fix)
        }
        _ => Some(value.text),
    }
}
