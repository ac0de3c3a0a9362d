//! Context paths and the prefixes in `<uri>`.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use super::address::Problem;
use crate::diagnostic::is_invisible;
use crate::read::{Node, Value};

/// Makes `/a`, `/a/` and `/a/*` one prefix, and refuses what no request's path could match.
pub(super) fn parse(text: &str) -> Result<String, Problem> {
    if !text.starts_with('/') {
        return Err(("does not start with `/`", "write a path such as `/orders`"));
    }
    let path = text.strip_suffix("/*").or(text.strip_suffix('/')).unwrap_or(text);
    if path.contains('*') {
        return Err(("has a wildcard", "remove it: a prefix covers all whole segments below it"));
    }
    if path.contains(['?', '#', ';']) {
        return Err(("has a `?`, `#` or `;`", "give only a path, with commas between several"));
    }
    if path.contains(|c: char| c.is_whitespace() || is_invisible(c)) {
        return Err(("has blank space in it", "put commas between paths, and `%20` for a space"));
    }
    path.split('/').skip(1).try_for_each(check_segment)?;
    Ok(if path.is_empty() { "/" } else { path }.to_owned())
}

fn check_segment(segment: &str) -> Result<(), Problem> {
    const BAD_ESCAPE: Problem = ("has a bad `%` escape", "encode it as UTF-8, and `%` as `%25`");
    let starts_with_hex =
        |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !segment.split('%').skip(1).all(starts_with_hex) {
        return Err(BAD_ESCAPE);
    }
    let decoded = percent_decode_str(segment).decode_utf8().map_err(|_| BAD_ESCAPE)?;
    if matches!(&*decoded, "" | "." | "..") {
        return Err(("has an empty, `.` or `..` segment", "write the path plainly"));
    }
    if decoded.contains(|c: char| c == '/' || c == '\\' || c.is_control()) {
        return Err(("has a backslash, an encoded slash or a control character", "use plain `/`"));
    }
    Ok(())
}

pub(super) fn read(value: &Value<'_>) -> Option<String> {
    parse(&value.text).map_or_else(|(problem, fix)| value.refuse(problem, fix), Some)
}

/// What two spellings of one prefix have in common.
pub(super) fn key(prefix: &str) -> String {
    percent_decode_str(prefix).decode_utf8_lossy().into_owned()
}

/// Whether a segment, as written, is `{name}`.
pub(super) fn is_parameter(segment: &str) -> bool {
    let name = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or("");
    !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '-'))
}

pub(super) fn warn_if_absolute(value: &Value<'_>, prefix: &str, context_path: &str) {
    if prefix.strip_prefix(context_path).is_some_and(|rest| rest.starts_with('/')) {
        let cause = format!("<uri> has `{}`, which starts with the context path", value.shown);
        value.node.warn(cause, "leave that part out, unless URLs really hold it twice");
    }
}

/// Checks that each prefix of a context belongs to only one handler.
pub(super) struct Prefixes<'a> {
    context_path: &'a str,
    /// The owner of each prefix, by number, and the line that gave it.
    taken: HashMap<String, (usize, usize)>,
    owners: Vec<String>,
}

impl<'a> Prefixes<'a> {
    pub(super) fn new(context_path: &'a str) -> Self {
        Self { context_path, taken: HashMap::new(), owners: Vec::new() }
    }

    /// Reads the `<uri>`s of `node`, which messages call `owner`.
    pub(super) fn read(&mut self, node: Node<'_>, owner: String) -> Vec<String> {
        let me = self.owners.len();
        self.owners.push(owner);
        let mut prefixes = Vec::new();
        for value in node.list("uri") {
            let Some(prefix) = read(&value) else { continue };
            match self.taken.get(&key(&prefix)) {
                Some(&(other, _)) if other == me => {}
                Some(&(other, line)) => {
                    let problem =
                        format!("already belongs to {} (line {line})", self.owners[other]);
                    value.refuse::<()>(&problem, "keep it in one of the two");
                }
                None => {
                    warn_if_absolute(&value, &prefix, self.context_path);
                    warn_if_parameter(&value, &prefix);
                    self.taken.insert(key(&prefix), (me, value.node.location().line));
                    prefixes.push(prefix);
                }
            }
        }
        prefixes
    }
}

fn warn_if_parameter(value: &Value<'_>, prefix: &str) {
    if prefix.split('/').any(is_parameter) {
        let cause = format!("<uri> has `{}`, but a handler's has no parameters", value.shown);
        value.node.warn(cause, "end it before the braces, or write `%7B` if they are meant");
    }
}
