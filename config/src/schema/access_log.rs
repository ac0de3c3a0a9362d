//! `<access-log>`, of the engine or of a virtual host.

use std::path::PathBuf;

use crate::AccessLog;
use crate::read::{Node, Unknown, Value, misspelt};

const SETTINGS: &[&str] = &["enable", "format", "exclude-ext", "use-parent-handlers", "handler"];
/// A line in the combined format starts with all the fields of these.
const COMBINED_FORMATS: [&str; 3] = ["default", "common", "combined"];

/// The folder of a log that names no file.
pub(super) fn folder(engine: Node<'_>, server: Option<Node<'_>>, name: &str) -> PathBuf {
    let home = server.and_then(|it| it.get_if_filled("log-home"));
    let default = || engine.location().file.with_file_name("logs").join(name);
    home.map_or_else(default, |home| home.path())
}

/// `folder` is asked only if the log names no file, since `<log-home>` may use JEUS's variables.
pub(super) fn read(parent: Node<'_>, folder: impl Fn() -> PathBuf) -> Option<AccessLog> {
    let node = parent.child("access-log")?;
    if node.flag("enable") == Some(false) {
        return None;
    }
    node.check_children(SETTINGS, Unknown::Warn);
    let file = file_name(node).map_or_else(|| folder().join("access.log"), |name| name.path());
    node.note(
        format!("requests are logged to `{}`, which is not rotated", file.display()),
        "rotate it with logrotate, or set <enable> to false",
    );
    let excluded = node.all("exclude-ext").filter(|it| !it.is_blank()).filter_map(Node::value);
    let excluded = excluded.flat_map(|list| list.items());
    let excluded = excluded.map(|it| it.text.trim_start_matches(['*', '.']).to_owned());
    Some(AccessLog {
        file: node.reader.files().absolute(&file),
        json: node.get_if_filled("format").is_some_and(|format| is_json(&format)),
        exclude_extensions: excluded.filter(|it| !it.is_empty()).collect(),
        use_parent_handlers: node.flag("use-parent-handlers").unwrap_or(true),
    })
}

fn file_name(log: Node<'_>) -> Option<Value<'_>> {
    let handlers = log.child("handler")?;
    handlers.check_children(&["file-handler"], Unknown::Warn);
    let handler = handlers.all("file-handler").next()?;
    for other in handlers.all("file-handler").skip(1) {
        other.warn("only the first <file-handler> is written to", "remove this one");
    }
    handler.check_children(&["file-name"], Unknown::Warn);
    handler.get_if_filled("file-name")
}

fn is_json(format: &Value<'_>) -> bool {
    let is = |name: &str| name.eq_ignore_ascii_case(&format.text);
    if !is("json") && !COMBINED_FORMATS.into_iter().any(is) {
        if let Some(meant) =
            misspelt(&format.text, COMBINED_FORMATS.into_iter().chain(["json"])).first()
        {
            format.refuse::<()>("is not a format", format!("change it to `{meant}`"));
            return false;
        }
        let cause =
            format!("<format> has `{}`, but lines are in the combined format", format.shown);
        format.node.warn(cause, "write `combined` or `json`");
    }
    is("json")
}
