//! `<deployed-applications>`: which folder goes on which server and host.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::host::DEFAULT_HOST;
use super::{application, prefix};
use crate::diagnostic::shorten;
use crate::files::Kind;
use crate::read::{Node, Others, Purpose, Unique, Value, choose_from};
use crate::{Application, Server};

const SETTINGS: [&str; 6] =
    ["id", "path", "type", "context-path", "target-server", "target-cluster"];
const JAVA_TYPES: [&str; 4] = ["ear", "ejb", "rar", "car"];
const JAVA_ARCHIVES: [&str; 4] = ["war", "ear", "jar", "rar"];

/// One application on one server.
#[derive(Clone)]
struct Deployment<'a> {
    node: Node<'a>,
    id: String,
    /// The `<target-server>` or `<target-cluster>`.
    target: Option<Node<'a>>,
}

/// The deployments, sorted by server. The rest of each is read only for a server that is wanted.
#[derive(Default)]
pub(super) struct Deployments<'a> {
    by_server: BTreeMap<String, Vec<Deployment<'a>>>,
    /// Those that name no target.
    everywhere: Vec<Deployment<'a>>,
}

impl<'a> Deployments<'a> {
    pub(super) fn read(domain: Node<'a>, servers: &[&str]) -> Self {
        let by_server = servers.iter().map(|&name| (name.to_owned(), Vec::new())).collect();
        let mut all = Self { by_server, everywhere: Vec::new() };
        let Some(list) = domain.child("deployed-applications") else { return all };
        list.allow(&["deployed-application"], Others::Skip);
        let clusters = clusters(domain);
        let mut ids = Unique::default();
        for node in list.all("deployed-application") {
            node.allow(&SETTINGS, Others::Skip);
            let id = node.require("id", "shop").and_then(|value| {
                value.name().filter(|id| ids.claim_name(id, value.node, "application id"))
            });
            if let Some(id) = id {
                all.add(Deployment { node, id, target: None }, &clusters);
            }
        }
        all
    }

    fn add(&mut self, deployment: Deployment<'a>, clusters: &BTreeMap<&str, Vec<&str>>) {
        let node = deployment.node;
        let mut targeted = Unique::default();
        for target in node.all("target-server").chain(node.all("target-cluster")) {
            target.allow(&["name", "virtual-host"], Others::Skip);
            let Some(name) = target.require("name", "server1") else { continue };
            for server in self.servers_named(target, &name, clusters) {
                let what = format!("the target `{}`", shorten(&server));
                let fix = "to use a second host, deploy the folder again under another id";
                if targeted.claim(&server, target, &what, fix) {
                    let deployment = Deployment { target: Some(target), ..deployment.clone() };
                    self.by_server.entry(server).and_modify(|list| list.push(deployment));
                }
            }
        }
        if !node.has("target-server") && !node.has("target-cluster") {
            self.everywhere.push(deployment);
        }
    }

    fn servers_named(
        &self,
        target: Node<'_>,
        name: &Value<'_>,
        clusters: &BTreeMap<&str, Vec<&str>>,
    ) -> Vec<String> {
        let servers = if target.name() == "target-cluster" {
            let members = clusters.get(name.text.as_str());
            members.map(|it| it.iter().map(|&name| name.to_owned()).collect()).or_else(|| {
                let fix = choose_from(&name.text, clusters.keys().copied());
                name.refuse("is not a cluster of this domain", fix)
            })
        } else if self.by_server.contains_key(&name.text) {
            Some(vec![name.text.clone()])
        } else {
            let fix = choose_from(&name.text, self.by_server.keys().map(String::as_str));
            name.refuse("is not a server of this domain", fix)
        };
        servers.unwrap_or_default()
    }

    pub(super) fn applications_of(&self, server: &Server) -> Vec<Application> {
        let hosts =
            server.hosts.iter().map(|host| host.name.as_str()).chain([DEFAULT_HOST]).collect();
        let mut contexts = Unique::default();
        let mut applications = Vec::new();
        let targeted = self.by_server.get(&server.name).into_iter().flatten();
        for deployment in targeted.chain(&self.everywhere) {
            let Some(application) = deployment.application(&hosts) else { continue };
            let host = application.virtual_host.as_deref().unwrap_or(DEFAULT_HOST);
            let key = format!("{host}{}", prefix::key(&application.context_path));
            let path = shorten(&application.context_path);
            let what = format!("the context path `{path}` of application `{}`", application.id);
            let fix = "give one of the two another <context-path> or virtual host";
            contexts.claim(&key, deployment.node, &what, fix);
            applications.push(application);
        }
        applications
    }
}

impl Deployment<'_> {
    fn application(&self, hosts: &BTreeSet<&str>) -> Option<Application> {
        let node = self.node;
        let path = node.require("path", "apps/shop");
        if let Some(path) = path.as_ref().filter(|path| is_java(node, path)) {
            path.node.warn(
                format!("application `{}` is a Java archive (WAR or EAR), so it is skipped", self.id),
                "run it in a Java server, and deploy a folder whose <handler> has a <proxy> to that",
            );
            return None;
        }
        let context_path = node.get("context-path").and_then(|it| prefix::read(&it));
        let host = self.target.and_then(|target| virtual_host(target, hosts));
        let folder = self.folder(&path?)?;
        let application =
            application::read(node.reader, node.place(), &folder, &self.id, context_path);
        Some(Application { virtual_host: host, ..application })
    }

    fn folder(&self, path: &Value<'_>) -> Option<PathBuf> {
        let (reader, folder) = (path.node.reader, path.path());
        let error = match reader.files().kind(&folder) {
            Ok(Kind::Folder) => return Some(folder),
            Ok(Kind::File) => return path.refuse("is a file", "name the application's folder"),
            Err(error) => error,
        };
        let cause = format!(
            "the folder `{}` of application `{}` is missing on this machine: {error}",
            path.shown, self.id
        );
        let fix = "create it or correct <path>; a relative one starts at the folder of this file";
        match reader.purpose.get() {
            Purpose::Serve => path.node.error(cause, fix),
            Purpose::Check | Purpose::CheckFragment => path.node.warn(cause, fix),
        }
        None
    }
}

/// An unpacked WAR is a folder like any other. Nothing else of Java's can be served.
fn is_java(deployment: Node<'_>, path: &Value<'_>) -> bool {
    let is_among =
        |words: [&str; 4], text: &str| words.iter().any(|it| it.eq_ignore_ascii_case(text));
    let kind = deployment.child("type").map_or("", Node::raw_text);
    let is_archive = path.text.rsplit_once('.').is_some_and(|it| is_among(JAVA_ARCHIVES, it.1));
    is_among(JAVA_TYPES, kind)
        || match deployment.reader.files().kind(&path.path()) {
            Ok(Kind::Folder) => false,
            Ok(Kind::File) => is_archive || kind.eq_ignore_ascii_case("war"),
            Err(_) => is_archive,
        }
}

fn virtual_host(target: Node<'_>, hosts: &BTreeSet<&str>) -> Option<String> {
    let node = target.child("virtual-host")?;
    node.allow(&["name"], Others::Skip);
    let name = node.require("name", "shop")?;
    if !hosts.contains(name.text.as_str()) {
        let fix = choose_from(&name.text, hosts.iter().copied());
        name.refuse::<()>("is not a virtual host of that server", fix);
    }
    Some(name.text).filter(|name| name != DEFAULT_HOST)
}

/// The servers of each cluster. Clusters matter only as targets of deployments.
fn clusters(domain: Node<'_>) -> BTreeMap<&str, Vec<&str>> {
    let clusters = domain.all("clusters").flat_map(|list| list.all("cluster"));
    let named = clusters.filter_map(|cluster| {
        let members = cluster.all("servers").flat_map(|list| list.all("server-name"));
        Some((cluster.all("name").next()?.raw_text(), members.map(Node::raw_text).collect()))
    });
    named.collect()
}
