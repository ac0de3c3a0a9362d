//! Where each setting belongs, for the message about one that stands elsewhere.

use super::{
    application, connection, connector, deployment, domain, engine, group, handler, host, listener,
    mail, pool, proxy, tls, watchdog,
};

const PLACES: &[(&str, &[&[&str]])] = &[
    ("<domain>", &[domain::SETTINGS]),
    ("a <server>", &[domain::SERVER]),
    ("a <listener>", &[listener::SETTINGS]),
    ("the <ssl> of a <listener>", &[tls::SERVER, tls::KEYSTORE, &["client-auth"]]),
    ("<web-engine>", &[engine::SETTINGS]),
    ("<blocked-url-patterns>", &[engine::BLOCKED]),
    ("<web-connections>", &[connection::KINDS]),
    ("a web connection", &[connection::COMMON]),
    ("a web connection that listens", &[connection::LISTENER]),
    ("an <http-listener>", &[connection::HTTP]),
    ("an <ajp13-listener>", &[connection::AJP]),
    ("a <tcp-listener>", &[connection::TCP]),
    ("a connector", &[connector::SETTINGS]),
    ("a <virtual-host>", &[host::SETTINGS]),
    ("a pool", &[pool::SETTINGS]),
    ("<thread-state-notify>", &[watchdog::SETTINGS]),
    ("the <handler> of <system-logging>", &[&["smtp-handler"]]),
    ("an <smtp-handler>", &[mail::SETTINGS]),
    ("<deployed-applications>", &[&["deployed-application"]]),
    ("a <deployed-application>", &[deployment::SETTINGS]),
    ("<jeus-web-dd>", &[application::SETTINGS]),
    ("the <thread-pool> of jeus-web-dd.xml", &[application::POOLS]),
    ("a <service-group>", &[group::SETTINGS]),
    ("<deny-download>", &[&["file", "extension", "directory"]]),
    ("a <handler>", &[handler::SETTINGS, proxy::SETTINGS]),
];

/// JEUS uses these names in many places, so one that we do not expect is not a sign of a mistake.
const COMMON_WORDS: &[&str] =
    &["base", "folder", "id", "max-age", "name", "number", "options", "path", "property", "type"];

/// No setting for Java holds one of these, at any depth.
pub(crate) const NEVER_FOR_JAVA: &[&str] = &[
    "allowed-server",
    "blocked-url-patterns",
    "certificate-file",
    "deny-download",
    "max-per-client",
    "max-post-size",
    "proxy-protocol-from",
    "redirect-to-https",
    "server-access-control",
    "service-group",
    "thread-state-notify",
    "trusted-proxies",
];

/// The names that are a mistake wherever they are not read.
pub(crate) fn distinct_names() -> impl Iterator<Item = &'static str> {
    let names = PLACES.iter().flat_map(|(_, lists)| lists.iter().copied().flatten().copied());
    names.filter(|name| !COMMON_WORDS.contains(name))
}

/// The elements that take `name`, as the end of a sentence.
pub(crate) fn of(name: &str) -> String {
    let places = PLACES.iter().filter(|(_, lists)| lists.iter().any(|list| list.contains(&name)));
    places.map(|(place, _)| *place).collect::<Vec<_>>().join(" or ")
}
