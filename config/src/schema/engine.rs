//! `<web-engine>`.

use super::listener::Listeners;
use super::{address, connection, host};
use crate::read::{Node, Others};
use crate::{BlockedUrlPatterns, Secret, Server};

const SETTINGS: [&str; 6] = [
    "web-connections",
    "virtual-host",
    "blocked-url-patterns",
    "io-threads",
    "buffer-budget",
    "alert-webhook",
];

/// Returns a server that has no applications and no mail yet.
pub(super) fn read<'a>(engine: Node<'a>, name: String, listeners: &mut Listeners<'a>) -> Server {
    engine.allow(&SETTINGS, Others::Skip);
    let connections = engine.child("web-connections");
    let blocked = engine.child("blocked-url-patterns");
    Server {
        name,
        connections: connections.map(|it| connection::read_all(it, listeners)).unwrap_or_default(),
        hosts: host::read_all(engine),
        applications: Vec::new(),
        io_threads: engine.get("io-threads").and_then(|it| it.integer(1..=1024)),
        buffer_budget: engine.get("buffer-budget").and_then(|it| it.bytes(65536..=i64::MAX)),
        blocked_url_patterns: blocked.map(blocked_url_patterns).unwrap_or_default(),
        alert_webhook: engine.child("alert-webhook").and_then(webhook),
        smtp: None,
    }
}

fn blocked_url_patterns(node: Node<'_>) -> BlockedUrlPatterns {
    node.allow(
        &["deny-last-space-character", "deny-null-character", "encoded-pattern", "decoded-pattern"],
        Others::Refuse,
    );
    let patterns = |name| node.all(name).filter_map(Node::value).map(|it| it.text).collect();
    BlockedUrlPatterns {
        deny_last_space_character: node.flag("deny-last-space-character").unwrap_or(false),
        deny_null_character: node.flag("deny-null-character").unwrap_or(false),
        encoded: patterns("encoded-pattern"),
        decoded: patterns("decoded-pattern"),
    }
}

fn webhook(node: Node<'_>) -> Option<Secret> {
    let url = node.secret()?.expose().trim().to_owned();
    if let Err((problem, fix)) = address::http_url(&url) {
        node.error(format!("<alert-webhook> {problem}"), fix);
    }
    Some(Secret(url))
}
