//! `<fence-by>`.

use http::HeaderName;

use crate::diagnostic::is_invisible;
use crate::read::{Node, Unknown, Value};

const SOURCES: [&str; 2] = ["header", "query"];
const FIX: &str = "write one name, as in `header:X-Tenant` or `query:cmd`";

/// A header, a query parameter, or a bare name that may be either.
#[derive(Default)]
pub(super) struct FenceBy {
    pub(super) header: Option<String>,
    pub(super) query: Option<String>,
}

pub(super) fn read(pool: Node<'_>, has_fences: bool) -> FenceBy {
    let node = pool.child("fence-by");
    if let Some(node) = node.filter(|_| !has_fences) {
        let fix = "add <auto-fence>true</auto-fence> to the pool, or remove it";
        node.warn("<fence-by> does nothing while <auto-fence> is off", fix);
    }
    node.and_then(fence_by).unwrap_or_default()
}

/// The name is the element's text, a child or an attribute.
fn fence_by(node: Node<'_>) -> Option<FenceBy> {
    node.only_attributes(&SOURCES);
    let attributes = SOURCES.into_iter().filter_map(|it| Some((it, node.attribute(it)?)));
    let mut named: Vec<_> = attributes.collect();
    if node.children().next().is_some() {
        node.check_children(&SOURCES, Unknown::Refuse);
        named.extend(SOURCES.into_iter().filter_map(|it| Some((it, node.get(it)?))));
    } else if named.is_empty() {
        return from_text(&node.value()?);
    }
    match named.as_slice() {
        [] => None,
        [(source, value)] if node.raw_text().is_empty() => from_source(source, &value.text, value),
        _ => {
            node.error("<fence-by> names more than one header or parameter", FIX);
            None
        }
    }
}

/// Reads `header:NAME`, `query:NAME`, `?NAME` or a bare name. `=` or a space may stand for `:`.
fn from_text(value: &Value<'_>) -> Option<FenceBy> {
    if let Some(name) = value.text.strip_prefix('?') {
        return from_source("query", name, value);
    }
    if let Some((source, name)) = value.text.split_once([':', '=', ' ']) {
        let name = name.trim_start_matches([':', '=', ' ']);
        return from_source(&source.to_ascii_lowercase(), name, value);
    }
    let as_query = from_source("query", &value.text, value)?;
    let is_header = HeaderName::try_from(&value.text).is_ok();
    Some(FenceBy { header: is_header.then(|| value.text.clone()), ..as_query })
}

fn from_source(source: &str, name: &str, value: &Value<'_>) -> Option<FenceBy> {
    match source {
        "header" if HeaderName::try_from(name).is_ok() => {
            Some(FenceBy { header: Some(name.to_owned()), query: None })
        }
        "query" | "param" | "parameter" if is_parameter(name) => {
            Some(FenceBy { header: None, query: Some(name.to_owned()) })
        }
        _ => value.refuse("is not the name of one header or query parameter", FIX),
    }
}

fn is_parameter(name: &str) -> bool {
    let is_separator = |c: char| "&=#?,".contains(c) || c.is_whitespace() || is_invisible(c);
    !name.is_empty() && !name.contains(is_separator)
}
