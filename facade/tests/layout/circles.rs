//! No file of the connector's client or server uses itself through other files.

use std::collections::{BTreeMap, VecDeque};

use crate::imports::{Crate, ItemPath};

const FOLDERS: &[&str] = &["client", "server"];

/// Returns the shortest chain of imports that leads from `start` back to it.
fn circle_through(files: &Crate, start: &ItemPath) -> Option<String> {
    let mut chains = BTreeMap::from([(start, start.join("::"))]);
    let mut pending = VecDeque::from([start]);
    while let Some(module) = pending.pop_front() {
        let used = files.items_used_by(module).filter_map(|item| files.origin(item));
        for next in used.filter(|next| *next != module) {
            let chain = format!("{} -> {}", chains[module], next.join("::"));
            if next == start {
                return Some(chain);
            }
            if !chains.contains_key(next) {
                chains.insert(next, chain);
                pending.push_back(next);
            }
        }
    }
    None
}

#[test]
fn the_connector_has_no_import_circles() {
    let connector = Crate::read("connector");
    let is_checked = |module: &&ItemPath| module.first().is_some_and(|it| FOLDERS.contains(&&**it));
    let modules = Vec::from_iter(connector.modules().filter(is_checked));
    assert!(modules.len() > 50, "only {} files were read", modules.len());
    let circles = Vec::from_iter(modules.iter().filter_map(|it| circle_through(&connector, it)));
    assert!(circles.is_empty(), "these files use each other: {circles:#?}");
}

#[test]
fn a_circle_is_found_behind_re_exports() {
    for (source, expected) in [
        ("use super::Renamed;", Some("top::b -> top::a -> top::b")),
        ("fn f(a: crate::top::a::A) {}", Some("top::b -> top::a -> top::b")),
        ("use super::DefinedInTop;", Some("top::b -> top -> top::b")),
        ("use super::Mutex;", None),
        ("mod tests { use super::*; }", None),
    ] {
        let mut files = Crate::default();
        files.add("top/mod.rs", "mod a; mod b; pub use {a::A as Renamed, b::B}; use other::Mutex;");
        files.add("top/a.rs", "use super::B;");
        files.add("top/b.rs", source);
        let found = circle_through(&files, &vec!["top".into(), "b".into()]);
        assert_eq!(found.as_deref(), expected, "{source}");
    }
}
