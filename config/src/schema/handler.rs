//! `<handler>`.

use super::prefix::Prefixes;
use super::proxy;
use crate::read::{Node, Unknown, choose_from};
use crate::{Handler, HandlerTarget};

pub(super) const SETTINGS: &[&str] = &["uri", "name", "proxy", "max-post-size", "watch"];

pub(super) fn read(node: Node<'_>, prefixes: &mut Prefixes<'_>) -> Option<Handler> {
    node.check_children(&[SETTINGS, proxy::SETTINGS].concat(), Unknown::Refuse);
    node.expect("uri", "/api");
    let uris = prefixes.read(node, "another <handler>".to_owned());
    let max_post_size = node.get("max-post-size").and_then(|it| it.body_limit());
    let watch = node.flag("watch").unwrap_or(true);
    let target = match (node.has("name"), node.has("proxy")) {
        (true, false) => HandlerTarget::Named(registered_name(node)?),
        (false, true) => HandlerTarget::Proxy(proxy::read(node)),
        (true, true) => {
            node.error("<handler> has both <name> and <proxy>", "keep one of them");
            return None;
        }
        (false, false) if node.has_misspelt("name") || node.has_misspelt("proxy") => return None,
        (false, false) => {
            let fix = "add the <name> of a registered handler, or the URL of a server in <proxy>";
            node.error("<handler> has neither <name> nor <proxy>", fix);
            return None;
        }
    };
    Some(Handler { uris, target, max_post_size, watch })
}

fn registered_name(node: Node<'_>) -> Option<String> {
    for setting in node.children().filter(|child| proxy::SETTINGS.contains(&child.name())) {
        setting.warn(format!("<{}> does nothing without <proxy>", setting.name()), "remove it");
    }
    let value = node.get("name")?;
    match &node.reader.loader.handler_names {
        Some(names) if !names.contains(&value.text) => {
            let fix = choose_from(&value.text, names.iter().map(String::as_str));
            value.refuse("is not a handler that this program registered", fix)
        }
        _ => Some(value.text),
    }
}
