//! `<web-engine>`.

use std::path::PathBuf;
use std::time::Duration;

use super::listener::Listeners;
use super::{access_log, address, connection, host, response};
use crate::files::Kind;
use crate::read::{Node, Unknown, Value};
use crate::{BlockedUrlPatterns, Secret, Server, WebhookFormat};

pub(super) const SETTINGS: &[&str] = &[
    "web-connections",
    "virtual-host",
    "blocked-url-patterns",
    "io-threads",
    "spin-micros",
    "buffer-budget",
    "spool-dir",
    "spool-limit",
    "well-known-root",
    "alert-webhook",
    "response-header",
    "default-error-page",
    "status-error-page",
    "access-log",
    "default-host-fallback",
];

pub(super) const BLOCKED: &[&str] =
    &["deny-last-space-character", "deny-null-character", "encoded-pattern", "decoded-pattern"];

/// Returns a server that has no applications and no mail yet.
pub(super) fn read<'a>(
    engine: Node<'a>,
    server: Option<Node<'a>>,
    name: String,
    listeners: &mut Listeners<'a>,
) -> Server {
    engine.check_children(SETTINGS, Unknown::Skip);
    let connections = engine.child("web-connections");
    let blocked = engine.child("blocked-url-patterns");
    let alert_webhook = engine.child("alert-webhook");
    let log_folder = || access_log::folder(engine, server, &name);
    Server {
        name: name.clone(),
        connections: connections.map(|it| connection::read_all(it, listeners)).unwrap_or_default(),
        hosts: host::read_all(engine, &log_folder),
        applications: Vec::new(),
        files: Vec::new(),
        io_threads: engine.get("io-threads").and_then(|it| it.integer(1..=1024)),
        spin: engine
            .get("spin-micros")
            .and_then(|it| it.integer(0..=1000))
            .map(Duration::from_micros),
        buffer_budget: engine.get("buffer-budget").and_then(|it| it.bytes(65536..=i64::MAX)),
        spool_dir: engine.get("spool-dir").and_then(folder),
        well_known_root: engine.get("well-known-root").and_then(folder),
        spool_limit: engine.get("spool-limit").and_then(|it| it.bytes(0..=i64::MAX)),
        blocked_url_patterns: blocked.map(blocked_url_patterns).unwrap_or_default(),
        alert_webhook: alert_webhook.and_then(webhook),
        alert_webhook_format: alert_webhook.and_then(webhook_format).unwrap_or_default(),
        smtp: None,
        response_headers: response::headers(engine),
        default_error_page: response::error_page(engine),
        status_error_pages: response::status_error_pages(engine),
        access_log: access_log::read(engine, log_folder),
    }
}

pub(super) fn folder(value: Value<'_>) -> Option<PathBuf> {
    let reader = value.node.reader;
    let folder = reader.files().absolute(&value.path());
    let error = match reader.files().kind(&folder) {
        Ok(Kind::Folder) => return Some(folder),
        Ok(Kind::File) => return value.refuse("is a file", "name a folder"),
        Err(error) => error,
    };
    value
        .node
        .report_missing_path(&format!("the <{}> `{}`", value.node.name(), value.shown), &error);
    None
}

fn blocked_url_patterns(node: Node<'_>) -> BlockedUrlPatterns {
    node.check_children(BLOCKED, Unknown::Refuse);
    if !node.has("deny-last-space-character") {
        node.warn(
            "a path that ends in a space is not blocked, though JEUS blocks it by default",
            "add <deny-last-space-character>true</deny-last-space-character> to block it",
        );
    }
    let patterns = |name| node.all(name).filter_map(Node::value).filter_map(blocked_text).collect();
    BlockedUrlPatterns {
        deny_last_space_character: node.flag("deny-last-space-character").unwrap_or(false),
        deny_null_character: node.flag("deny-null-character").unwrap_or(false),
        encoded: patterns("encoded-pattern"),
        decoded: patterns("decoded-pattern"),
    }
}

/// Punctuation alone, such as `*` or `/*`, is text that people do block.
fn blocked_text(value: Value<'_>) -> Option<String> {
    let is_pattern =
        ["*", "^/", "\\.", ", ", ",%", ",/"].iter().any(|mark| value.text.contains(mark));
    if is_pattern && value.text.contains(char::is_alphanumeric) {
        let fix = "give the plain text that a path must not hold, in an element for each";
        return value.refuse("matches nothing, as it is not read as a pattern or a list", fix);
    }
    Some(value.text)
}

fn webhook(node: Node<'_>) -> Option<Secret> {
    node.only_attributes(&["format", "routing-key"]);
    let url = node.secret()?.expose().trim().to_owned();
    if let Err((problem, fix)) = address::http_url(&url) {
        node.error(format!("<alert-webhook> {problem}"), fix);
    }
    Some(Secret(url))
}

fn webhook_format(node: Node<'_>) -> Option<WebhookFormat> {
    let names = ["json", "slack", "teams", "pagerduty"].map(|name| (name, name));
    let name = node.attribute("format").map_or(Some("json"), |it| it.keyword(&names))?;
    let key = node.attribute("routing-key").map(|it| it.text).filter(|key| !key.is_empty());
    let (cause, fix) = match (name, key) {
        ("json", None) => return Some(WebhookFormat::Json),
        ("slack", None) => return Some(WebhookFormat::Slack),
        ("teams", None) => return Some(WebhookFormat::Teams),
        ("pagerduty", Some(key)) => return Some(WebhookFormat::PagerDuty(Secret(key))),
        (_, None) => ("has no `routing-key`", "add the key of the PagerDuty integration"),
        (_, Some(_)) => ("has a `routing-key`", "remove it, or set format=\"pagerduty\""),
    };
    node.error(format!("<alert-webhook> of format `{name}` {cause}"), fix);
    None
}
