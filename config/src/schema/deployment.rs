//! `<deployed-applications>`: which folder goes on which server and host.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::host::DEFAULT_HOST;
use super::target::{Servers, Targets, virtual_host};
use super::{application, prefix};
use crate::diagnostic::shorten;
use crate::files::Kind;
use crate::read::{Node, Unique, Unknown, Value};
use crate::{Application, Server};

pub(super) const SETTINGS: &[&str] = &[
    "id",
    "path",
    "type",
    "context-path",
    "options",
    "target-server",
    "target-cluster",
    "target-all-servers",
    "virtual-host",
    "targets",
];
const JAVA_TYPES: [&str; 4] = ["ear", "ejb", "rar", "car"];
const JAVA_ARCHIVES: [&str; 4] = ["war", "ear", "jar", "rar"];

struct Deployment<'a> {
    node: Node<'a>,
    id: String,
    targets: Targets<'a>,
}

/// The deployments. The rest of each is read only for a server that is wanted.
#[derive(Default)]
pub(super) struct Deployments<'a> {
    all: Vec<Deployment<'a>>,
    /// Indexes into `all`, of those that name a server and of those that run on every server.
    by_server: BTreeMap<String, Vec<usize>>,
    everywhere: Vec<usize>,
}

impl<'a> Deployments<'a> {
    pub(super) fn read(domain: Node<'a>, servers: &[&str]) -> Self {
        let (servers, mut deployments) = (Servers::read(domain, servers), Self::default());
        let Some(list) = domain.child("deployed-applications") else { return deployments };
        list.check_children(&["deployed-application"], Unknown::Skip);
        let mut ids = Unique::default();
        for node in list.all("deployed-application") {
            node.check_children(SETTINGS, Unknown::Skip);
            let id = node.require("id", "shop").and_then(|value| {
                value.name().filter(|id| ids.claim_name(id, value.node, "application id"))
            });
            if let Some(id) = id {
                deployments.add(Deployment { node, targets: servers.targets_of(node, &id), id });
            }
        }
        deployments
    }

    fn add(&mut self, deployment: Deployment<'a>) {
        let index = self.all.len();
        for server in deployment.targets.named.keys() {
            self.by_server.entry(server.clone()).or_default().push(index);
        }
        self.everywhere.extend(deployment.targets.others.map(|_| index));
        self.all.push(deployment);
    }

    /// The deployments of a server, each with the element that targets it.
    fn on(&self, server: &str) -> Vec<(&Deployment<'a>, Option<Node<'a>>)> {
        let named = self.by_server.get(server).into_iter().flatten().map(|&index| &self.all[index]);
        let others = self.everywhere.iter().map(|&index| &self.all[index]);
        let others = others.filter(|it| !it.targets.named.contains_key(server));
        let named = named.map(|it| (it, it.targets.named.get(server).copied()));
        named.chain(others.map(|it| (it, it.targets.others.flatten()))).collect()
    }

    pub(super) fn applications_of(&self, server: &Server) -> Vec<Application> {
        let hosts =
            server.hosts.iter().map(|host| host.name.as_str()).chain([DEFAULT_HOST]).collect();
        let mut contexts = Unique::default();
        let mut applications = Vec::new();
        for (deployment, target) in self.on(&server.name) {
            let Some(application) = deployment.application(target, &hosts) else { continue };
            let host = application.virtual_host.as_deref().unwrap_or(DEFAULT_HOST);
            let key = format!("{host}{}", prefix::key(&application.context_path));
            let path = shorten(&application.context_path);
            let what = format!("the context path `{path}` of application `{}`", application.id);
            let fix = "give one of the two another <context-path> or virtual host";
            if contexts.claim(&key, deployment.node, &what, fix) {
                applications.push(application);
            }
        }
        applications
    }
}

impl Deployment<'_> {
    fn application(&self, target: Option<Node<'_>>, hosts: &BTreeSet<&str>) -> Option<Application> {
        let node = self.node;
        let path = node.require("path", "apps/shop");
        if let Some(path) = path.as_ref().filter(|path| is_java(node, path)) {
            path.node.warn(
                format!("application `{}` is a Java archive (WAR or EAR), so it is skipped", self.id),
                "run it in a Java server, and deploy a folder whose <handler> has a <proxy> to that",
            );
            return None;
        }
        let context_path = self.context_path();
        let host = target.map_or(Some(DEFAULT_HOST.to_owned()), |it| virtual_host(it, hosts));
        let folder = self.folder(&path?)?;
        let application =
            application::read(node.reader, node.location(), &folder, &self.id, context_path);
        let virtual_host = Some(host?).filter(|host| host != DEFAULT_HOST);
        Some(Application { virtual_host, ..application })
    }

    /// JEUS 7 has it in `<options>`.
    fn context_path(&self) -> Option<String> {
        let options = self.node.child("options");
        let in_options = options.and_then(|options| {
            options.check_children(&["context-path"], Unknown::Skip);
            options.get_if_filled("context-path")
        });
        prefix::read(&self.node.get("context-path").or(in_options)?)
    }

    fn folder(&self, path: &Value<'_>) -> Option<PathBuf> {
        let (reader, folder) = (path.node.reader, path.path());
        let error = match reader.files().kind(&folder) {
            Ok(Kind::Folder) => return Some(folder),
            Ok(Kind::File) => return path.refuse("is a file", "name the application's folder"),
            Err(error) => error,
        };
        let what = format!("the folder `{}` of application `{}`", path.shown, self.id);
        path.node.report_missing_path(&what, &error);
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
