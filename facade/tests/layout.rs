//! Modules import each other in one direction only, as docs/architecture.md shows.

#[path = "layout/circles.rs"]
mod circles;
#[path = "layout/imports.rs"]
mod imports;

use std::collections::BTreeSet;

use imports::{Crate, ItemPath};

/// From the top down. A module may use those of its own layer and of the layers below.
const LAYERS: [&[&str]; 9] = [
    &[
        "admin",
        "builder",
        "explain",
        "monitoring",
        "server",
        "signals",
        "tcp",
        "testing",
        "upgrade",
        "xml",
    ],
    &["runtime"],
    &["telemetry", "webhook"],
    &["builtin"],
    &["handler"],
    &["request"],
    &["bulkhead"],
    &["spec"],
    &["error"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

/// Returns the items of the crate's root that `module` uses from a layer above its own.
fn violations<'a>(facade: &'a Crate, module: &ItemPath) -> BTreeSet<&'a str> {
    let own = &module[0];
    let own_layer = layer(own).unwrap_or_else(|| panic!("give the module `{own}` a layer"));
    let is_above = |item: &&ItemPath| {
        let origin = facade.origin(item).and_then(|origin| origin.first());
        **item == ["*"] || origin.and_then(|it| layer(it)).is_some_and(|layer| layer < own_layer)
    };
    facade.items_used_by(module).filter(is_above).map(|item| &*item[0]).collect()
}

#[test]
fn no_module_uses_a_layer_above_its_own() {
    let facade = Crate::read("facade");
    let modules = Vec::from_iter(facade.modules().filter(|module| !module.is_empty()));
    assert!(modules.len() > 50, "only {} files were read", modules.len());
    let mut found = Vec::new();
    for module in modules {
        for name in violations(&facade, module) {
            found.push(format!("{} uses {name}", module.join("::")));
        }
    }
    assert!(found.is_empty(), "these imports go against the order: {found:#?}");
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let mut facade = Crate::default();
    facade.add("lib.rs", "mod runtime; pub use runtime::{CutOff, Result as Outcome};");
    for file in ["admin.rs", "builtin.rs", "handler.rs", "runtime.rs", "spec.rs"] {
        facade.add(file, "");
    }
    for (source, expected) in [
        ("use crate::runtime::Engine;", "runtime"),
        ("use crate::{Error, spec::Workers, {admin::Admin}};", "admin"),
        ("use crate::Outcome;", "Outcome"),
        ("use crate::*;", "*"),
        ("use super::super::handler::Body;", "handler"),
        ("use super::{Sibling, super::CutOff};", "CutOff"),
        ("fn f() { vec![crate::builtin::Files::new()]; }", "builtin"),
        ("mod tests { use super::super::super::runtime; }", "runtime"),
        ("mod tests { use super::super::handler; use super::*; }", ""),
        ("/// [`crate::Outcome`]\npub(crate) fn f() { \"crate::runtime\"; }", ""),
    ] {
        facade.add("request/state.rs", source);
        let found = violations(&facade, &vec!["request".into(), "state".into()]);
        assert_eq!(Vec::from_iter(found).join(" "), expected, "{source}");
    }
}
