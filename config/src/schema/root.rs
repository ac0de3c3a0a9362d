//! Tells the kinds of file apart by their root element.

use std::path::Path;

use super::advice::{self, Mail};
use super::listener::Listeners;
use super::{application, connection, domain, engine, prefix};
use crate::diagnostic::{Location, shorten};
use crate::files::Kind;
use crate::read::{Purpose, Reader, is_name};
use crate::xml::{self, Element};
use crate::{Application, Server};

const MOVE_LISTENERS: &str = "write a domain.xml: each listener and its <thread-pool> go in the \
    <web-connections> of a server's <web-engine>, and its port goes in <listeners>";

/// The roots of files that people try, with what the file is and the fix.
const OTHER_FORMATS: [(&str, &str, &str); 4] = [
    ("web-container", "a WEBMain.xml of JEUS 6 or older", MOVE_LISTENERS),
    (
        "jeus-system",
        "a JEUSMain.xml of JEUS 6 or older",
        "write a domain.xml: each <engine-container> becomes a <server>, each <application> a \
         <deployed-application>, and the listeners of WEBMain.xml go in <web-connections>",
    ),
    (
        "Server",
        "a server.xml of Tomcat",
        "put `cofferdam proxy` in front of Tomcat, or start from `cofferdam init`",
    ),
    (
        "web-app",
        "a web.xml of a Java application",
        "name the jeus-web-dd.xml beside it, or a domain.xml",
    ),
];

fn parse(reader: &Reader<'_>, path: &Path) -> Option<Element> {
    let bytes = reader.read(path)?;
    if let Some((root, location)) = xml::root(path, &bytes)
        && let Some((_, format, fix)) = OTHER_FORMATS.iter().find(|it| it.0 == root)
    {
        reader.error(location.diagnostic(format!("this is {format}, which is not read"), fix));
        return None;
    }
    reader.parse(path, &bytes)
}

pub(crate) fn load_server(reader: &Reader<'_>, path: &Path, name: Option<&str>) -> Option<Server> {
    let root = parse(reader, path)?;
    if root.name != "domain" {
        let fix = "name a domain.xml; fragments and descriptors can only be checked";
        wrong_root(reader, &root, fix);
        return None;
    }
    domain::read(reader.node(&root), name).pop()
}

pub(crate) fn load_application(
    reader: &Reader<'_>,
    folder: &Path,
    id: &str,
    context_path: Option<&str>,
) -> Option<Application> {
    let refuse =
        |cause: String, fix: &str| reader.error(Location::whole(folder).diagnostic(cause, fix));
    if !is_name(id) {
        refuse(format!("`{}` cannot be an id", shorten(id)), "use a short name with no `/`");
    }
    match reader.files().kind(folder) {
        Ok(Kind::Folder) => {}
        Ok(Kind::File) => {
            refuse("the application is a file".into(), "name a folder; Java archives are not run");
            return None;
        }
        Err(error) => {
            refuse(format!("the folder cannot be opened: {error}"), "correct the path");
            return None;
        }
    }
    let context_path = context_path.and_then(|path| {
        let parsed = prefix::parse(path.trim()).map_err(|(problem, fix)| {
            refuse(format!("the context path `{}` {problem}", shorten(path)), fix);
        });
        parsed.ok()
    });
    let application = application::read(reader, &Location::whole(folder), folder, id, context_path);
    advice::review(reader, None, &reader.take_pools(), Mail::Unknown);
    Some(application)
}

pub(crate) fn check(reader: &Reader<'_>, path: &Path, server: Option<&str>) {
    let Some(root) = parse(reader, path) else { return };
    match root.name.as_str() {
        "domain" => drop(domain::read(reader.node(&root), server)),
        "jeus-web-dd" => check_descriptor(reader, &root),
        "thread-pool" if root.children.iter().any(|it| application::POOLS.contains(&&*it.name)) => {
            check_descriptor(reader, &root.wrapped_in("jeus-web-dd"));
        }
        "web-engine" => check_fragment(reader, &root),
        "web-connections" | "virtual-host" => {
            check_fragment(reader, &root.wrapped_in("web-engine"))
        }
        name if connection::KINDS.contains(&name) => {
            check_fragment(reader, &root.wrapped_in("web-connections").wrapped_in("web-engine"));
        }
        _ => {
            let fix = "make it <domain>, <jeus-web-dd>, <web-engine> or <web-connections>";
            wrong_root(reader, &root, fix);
        }
    }
}

fn check_fragment(reader: &Reader<'_>, root: &Element) {
    reader.purpose.set(Purpose::CheckFragment);
    let node = reader.node(root);
    let server = engine::read(node, None, String::new(), &mut Listeners::default());
    node.note(
        "this is a fragment, so its listeners were not looked up",
        "to serve it, put it in a <server> of a domain.xml, beside the <listeners> that it names",
    );
    advice::review(reader, None, &reader.take_pools(), Mail::Absent);
    // A fragment may lack what the validator asks of a connection, such as its secret.
    reader.run_validator(&Server { connections: Vec::new(), ..server }, &root.location);
}

fn check_descriptor(reader: &Reader<'_>, root: &Element) {
    // With no deployment to give an id, the folder around WEB-INF is the best guess.
    let path = reader.files().absolute(&root.location.file);
    let folder = path.parent().filter(|it| it.ends_with("WEB-INF")).and_then(Path::parent);
    let id = folder.and_then(Path::file_name).and_then(|name| name.to_str()).unwrap_or("app");
    let application = application::descriptor(reader.node(root), id, None);
    super::capacity::review(reader, std::slice::from_ref(&application), None);
    // The context path may come from the deployment, so a guessed one must not be checked.
    let applications = vec![Application { context_path: "/".into(), ..application }];
    reader.run_validator(&Server { applications, ..Server::default() }, &root.location);
    advice::review(reader, None, &reader.take_pools(), Mail::Unknown);
}

fn wrong_root(reader: &Reader<'_>, root: &Element, fix: &str) {
    let cause = format!("the root element is <{}>, not <domain>", shorten(&root.name));
    reader.error(root.location.diagnostic(cause, fix));
}
