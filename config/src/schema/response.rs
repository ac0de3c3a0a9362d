//! What is done to responses: `<response-header>`, error pages and `<compression>`.

use std::io;

use http::{HeaderName, HeaderValue};

use crate::read::{Node, Unique, Unknown, Value};

/// One value of these for every response would break the framing. The facade has the same list.
const FRAMING_HEADERS: [&str; 8] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-range",
    "keep-alive",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(super) fn headers(engine: Node<'_>) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    for node in engine.all("response-header") {
        node.check_children(&["custom-header"], Unknown::Refuse);
        for list in node.all("custom-header") {
            list.check_children(&["header-field"], Unknown::Refuse);
            headers.extend(list.all("header-field").filter_map(header));
        }
    }
    headers
}

fn header(field: Node<'_>) -> Option<(String, String)> {
    field.check_children(&["field-name", "field-value"], Unknown::Refuse);
    let name = field.require("field-name", "X-Frame-Options")?;
    let value = field.require("field-value", "DENY")?;
    let Ok(parsed) = HeaderName::try_from(&name.text) else {
        return name.refuse("is not a header's name", "write it like `X-Frame-Options`");
    };
    if FRAMING_HEADERS.contains(&parsed.as_str()) {
        return name.refuse("the server sets for each response", "remove this <header-field>");
    }
    // An editor may wrap a long value, such as a content security policy.
    let line = value.text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    if HeaderValue::try_from(&line).is_err() {
        return value.refuse("is not a header's value", "remove its control characters");
    }
    Some((name.text, line))
}

pub(super) fn error_page(engine: Node<'_>) -> Option<Vec<u8>> {
    page(&engine.get_if_filled("default-error-page")?)
}

pub(super) fn status_error_pages(engine: Node<'_>) -> Vec<(u16, Vec<u8>)> {
    let (mut pages, mut taken) = (Vec::new(), Unique::default());
    for node in engine.all("status-error-page") {
        node.only_attributes(&["status"]);
        let Some(status) = node.attribute("status") else {
            node.error("<status-error-page> names no status", "add one, as in status=\"503\"");
            continue;
        };
        let status = status.integer::<u16>(400..=599).filter(|status| {
            taken.claim(&status.to_string(), node, "the page for this status", "keep one of them")
        });
        pages.extend(status.zip(node.value().and_then(|it| page(&it))));
    }
    pages
}

fn page(value: &Value<'_>) -> Option<Vec<u8>> {
    match value.node.reader.files().read(&value.path()) {
        Ok(page) => Some(page),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            value.node.report_missing_path(&format!("the error page `{}`", value.shown), &error);
            None
        }
        Err(error) => value.refuse(&format!("cannot be read: {error}"), "check the file"),
    }
}

/// The media types that a web connection compresses.
pub(super) fn compression(connection: Node<'_>) -> Vec<String> {
    let Some(node) = connection.child("compression") else { return Vec::new() };
    if connection.name() == "tcp-listener" {
        node.warn("<compression> does nothing in a <tcp-listener>", "remove it");
        return Vec::new();
    }
    node.check_children(&["mime-type"], Unknown::Warn);
    node.expect("mime-type", "text/html");
    node.list("mime-type").iter().filter_map(media_type).collect()
}

fn media_type(value: &Value<'_>) -> Option<String> {
    let essence = value.text.split(';').next().unwrap_or_default().trim();
    // The two halves are tokens, as a header's name is.
    let is_token = |text: &str| HeaderName::try_from(text).is_ok();
    match essence.split_once('/') {
        Some((kind, subtype)) if is_token(kind) && is_token(subtype) => {
            Some(essence.to_ascii_lowercase())
        }
        _ => value.refuse("is not a media type", "write it like `text/html` or `text/*`"),
    }
}
