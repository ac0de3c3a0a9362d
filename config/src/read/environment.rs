//! Fills in `${NAME}`.

use super::Node;
use crate::diagnostic::shorten;
use crate::files::MAX_FILE_SIZE;

const LITERAL_FIX: &str = "write `$${` for the characters `${` themselves";

/// Replaces each `${NAME}` in `raw`, which is part of `node`. What comes in is not expanded again.
pub(super) fn expand(node: Node<'_>, raw: &str) -> Option<String> {
    let element = node.name();
    let (mut text, mut rest, mut complete) = (String::new(), raw, true);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            text.extend([before, "${"]);
            rest = after;
            continue;
        }
        let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_variable(name))
        else {
            let cause = format!("<{element}> has a `${{` that does not start a `${{NAME}}`");
            node.error(
                cause,
                format!("use letters, digits, `_` and `.` in NAME, or {LITERAL_FIX}"),
            );
            return None;
        };
        match (node.reader.loader.environment)(name) {
            Some(value) => text.extend([before, &value]),
            None => {
                let name = shorten(name);
                let cause = format!("<{element}> uses `${{{name}}}`, which is not set");
                node.error(cause, format!("set the environment variable {name}"));
                complete = false;
            }
        }
        if text.len() > MAX_FILE_SIZE {
            node.error(format!("<{element}> expands to more than a file may hold"), "shorten it");
            return None;
        }
        rest = after;
    }
    complete.then(|| text + rest)
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
}
