//! The servers and the virtual host that a deployment is for, in all three ways to write them.
//!
//! | Form | Servers | Virtual host |
//! |---|---|---|
//! | JEUS 7 | `targets/server`, `targets/cluster`, `targets/all-target` | `virtual-host/name` |
//! | JEUS 8 | `target-server`, `target-cluster`, `target-all-servers` | `virtual-host` as text |
//! | Ours | `target-server`, `target-cluster`, or none for every server | `virtual-host/name` |

use std::collections::{BTreeMap, BTreeSet};

use super::host::DEFAULT_HOST;
use crate::diagnostic::shorten;
use crate::read::{Node, Unique, Unknown, Value, choose_from};

/// The names that a target can refer to.
pub(super) struct Servers<'a> {
    names: BTreeSet<String>,
    clusters: BTreeMap<&'a str, Vec<&'a str>>,
}

/// Where one application runs. Each node is the element that may hold its `<virtual-host>`.
#[derive(Default)]
pub(super) struct Targets<'a> {
    pub(super) named: BTreeMap<String, Node<'a>>,
    /// Set if it runs on all the other servers too.
    pub(super) others: Option<Option<Node<'a>>>,
}

impl<'a> Servers<'a> {
    pub(super) fn read(domain: Node<'a>, names: &[&str]) -> Self {
        let mut clusters = BTreeMap::new();
        domain.all("clusters").for_each(|list| list.check_children(&["cluster"], Unknown::Skip));
        for cluster in domain.all("clusters").flat_map(|list| list.all("cluster")) {
            cluster.check_children(&["name", "servers"], Unknown::Skip);
            cluster
                .all("servers")
                .for_each(|it| it.check_children(&["server-name"], Unknown::Skip));
            let members = cluster.all("servers").flat_map(|list| list.all("server-name"));
            if let Some(name) = cluster.all("name").next() {
                clusters.insert(name.raw_text(), members.map(Node::raw_text).collect());
            }
        }
        Self { names: names.iter().map(|&name| name.to_owned()).collect(), clusters }
    }

    pub(super) fn targets_of(&self, deployment: Node<'a>, id: &str) -> Targets<'a> {
        let mut explicit: Vec<_> =
            deployment.all("target-server").chain(deployment.all("target-cluster")).collect();
        let mut targets = Targets::default();
        for list in deployment.all("targets") {
            list.check_children(&["server", "cluster", "all-target"], Unknown::Refuse);
            explicit.extend(list.all("server").chain(list.all("cluster")));
            if let Some(all) = list.child("all-target") {
                all.check_children(&["virtual-host"], Unknown::Refuse);
                targets.others = Some(Some(all));
            }
        }
        let all_servers = deployment.flag("target-all-servers");
        if all_servers == Some(true) {
            targets.others = Some(Some(deployment));
        } else if let Some(host) = deployment.all("virtual-host").find(|it| !it.is_blank()) {
            let fix = "move it into a <target-server>, or set <target-all-servers> to true";
            host.error("<virtual-host> does not apply here without <target-all-servers>", fix);
        }
        if explicit.is_empty() && targets.others.is_none() {
            if all_servers == Some(false) || deployment.has("targets") {
                deployment.warn(
                    format!("application `{id}` names no target, so it runs on every server, while JEUS runs it on none"),
                    "add a <target-server>, or remove the application",
                );
            }
            targets.others = Some(None);
        }
        let mut taken = Unique::default();
        for target in explicit {
            for server in self.named_by(target) {
                let what = format!("the target `{}`", shorten(&server));
                let fix = "to use a second host, deploy the folder again under another id";
                if taken.claim(&server, target, &what, fix) {
                    targets.named.insert(server, target);
                }
            }
        }
        targets
    }

    fn named_by(&self, target: Node<'_>) -> Vec<String> {
        target.check_children(&["name", "virtual-host"], Unknown::Refuse);
        let Some(name) = target.require("name", "server1") else { return Vec::new() };
        let servers = if target.name().ends_with("cluster") {
            let members = self.clusters.get(name.text.as_str());
            members.map(|it| it.iter().map(|&name| name.to_owned()).collect()).or_else(|| {
                let fix = choose_from(&name.text, self.clusters.keys().copied());
                name.refuse("is not a cluster of this domain", fix)
            })
        } else if self.names.contains(&name.text) {
            Some(vec![name.text.clone()])
        } else {
            let fix = choose_from(&name.text, self.names.iter().map(String::as_str));
            name.refuse("is not a server of this domain", fix)
        };
        servers.unwrap_or_default()
    }
}

/// The host that `target` names, which is `DEFAULT_HOST` if it names none. `None` is a mistake:
/// the application must then not appear on the default host.
pub(super) fn virtual_host(target: Node<'_>, hosts: &BTreeSet<&str>) -> Option<String> {
    let Some(node) = target.child("virtual-host").filter(|it| !it.is_blank()) else {
        return Some(DEFAULT_HOST.to_owned());
    };
    let name = host_name(node)?;
    if !hosts.contains(name.text.as_str()) {
        let fix = choose_from(&name.text, hosts.iter().copied());
        return name.refuse("is not a virtual host of that server", fix);
    }
    Some(name.text)
}

fn host_name(node: Node<'_>) -> Option<Value<'_>> {
    if node.children().next().is_none() {
        return node.value();
    }
    node.check_children(&["name"], Unknown::Refuse);
    node.require("name", "shop")
}
