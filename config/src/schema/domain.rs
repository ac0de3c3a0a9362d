//! `<domain>` and its `<server>`s.

use super::advice::{self, Mail};
use super::deployment::Deployments;
use super::listener::Listeners;
use super::{connection, engine, host, mail};
use crate::Server;
use crate::diagnostic::shorten;
use crate::read::{Node, Purpose, Unique, Unknown, choose_from, summarize};

pub(super) const SETTINGS: &[&str] = &["servers", "deployed-applications", "clusters"];
pub(super) const SERVER: &[&str] =
    &["name", "listeners", "log-home", "system-logging", "web-engine"];

type Named<'a> = (String, Node<'a>);

/// Reads the server that is `wanted`. With none named, a check reads them all.
pub(super) fn read(domain: Node<'_>, wanted: Option<&str>) -> Vec<Server> {
    domain.check_children(SETTINGS, Unknown::Skip);
    let servers = servers(domain);
    let names: Vec<&str> = servers.iter().map(|(name, _)| name.as_str()).collect();
    let chosen = choose(domain, &servers, wanted);
    let deployments = Deployments::read(domain, &names);
    // Among several servers, one that serves nothing is normal: it is the admin server.
    let any_serves = chosen.iter().any(|(_, node)| has_web_connection(*node));
    let mut read = Vec::new();
    for (name, node) in chosen {
        if !has_web_connection(*node) {
            let cause = format!("server `{name}` has no web connection");
            if any_serves {
                node.note(cause, "it cannot be served, which is normal for an admin server");
            } else {
                node.error(cause, "add an <http-listener> in <web-engine><web-connections>");
            }
        }
        read.extend(server(*node, name, &deployments));
    }
    read
}

fn servers(domain: Node<'_>) -> Vec<Named<'_>> {
    let list = domain.child("servers");
    if !list.is_some_and(|list| list.has("server")) {
        domain.error("the domain has no server", "add <servers><server>...</server></servers>");
    }
    let Some(list) = list else { return Vec::new() };
    list.check_children(&["server"], Unknown::Skip);
    let mut names = Unique::default();
    let is_alone = list.all("server").count() == 1;
    let named = list.all("server").filter_map(|server| {
        let name = server.require("name", "server1").and_then(|value| {
            value.name().filter(|name| names.claim_name(name, value.node, "server name"))
        });
        // With no name to choose it by, a lone server is still worth reading for other mistakes.
        Some((name.or_else(|| is_alone.then(|| "?".to_owned()))?, server))
    });
    named.collect()
}

fn choose<'s, 'a>(domain: Node<'_>, all: &'s [Named<'a>], wanted: Option<&str>) -> &'s [Named<'a>] {
    let names = all.iter().map(|(name, _)| name.as_str());
    match wanted {
        Some(wanted) => match names.clone().position(|name| name == wanted) {
            Some(index) => return &all[index..=index],
            None => {
                let cause = format!("the domain has no server `{}`", shorten(wanted));
                domain.error(cause, choose_from(wanted, names));
            }
        },
        None if all.len() > 1 && domain.reader.purpose.get() == Purpose::Serve => {
            let names = summarize(names.map(|name| format!("`{name}`")));
            domain.error(
                format!("the domain has several servers: {names}"),
                "pick one with --server",
            );
        }
        None => return all,
    }
    &[]
}

fn has_web_connection(server: Node<'_>) -> bool {
    let lists = server.all("web-engine").flat_map(|engine| engine.all("web-connections"));
    lists.flat_map(Node::children).any(|node| connection::KINDS.contains(&node.name()))
}

fn server(node: Node<'_>, name: &str, deployments: &Deployments<'_>) -> Option<Server> {
    node.check_children(SERVER, Unknown::Skip);
    let mut listeners = Listeners::read(node);
    let web_engine = node.child("web-engine")?;
    let mut server = engine::read(web_engine, Some(node), name.to_owned(), &mut listeners);
    listeners.report_unused();
    let smtp_handler = mail::effective_handler(node);
    server.smtp = smtp_handler.and_then(mail::read);
    if has_web_connection(node) {
        server.applications = deployments.applications_of(&server);
        host::note_missing_fallback(web_engine, &server);
    }
    super::capacity::review(node.reader, &server.applications, Some(&server));
    let mail = if smtp_handler.is_some() { Mail::Present } else { Mail::Absent };
    advice::review(node.reader, Some(name), &node.reader.take_pools(), mail);
    node.reader.run_validator(&server, node.location());
    Some(server)
}
