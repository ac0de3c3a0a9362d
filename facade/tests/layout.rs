//! The facade's modules import each other in one direction only, as docs/architecture.md shows.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// From the top down. A module may use those of its own layer and of the layers below.
const LAYERS: [&[&str]; 9] = [
    &["admin", "builder", "explain", "server", "signals", "tcp", "testing", "upgrade", "xml"],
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

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// Returns what follows `word::` at the start of `path`.
fn after<'a>(word: &str, path: &'a [TokenTree]) -> Option<&'a [TokenTree]> {
    match path {
        [first, a, b, rest @ ..] if is(first, word) && is(a, ":") && is(b, ":") => Some(rest),
        _ => None,
    }
}

/// Adds the items of the crate's root that `path` names. It starts `depth` modules below the root.
fn follow(path: &[TokenTree], depth: usize, found: &mut Vec<String>) {
    if let Some(rest) = after("super", path) {
        return follow(rest, depth.saturating_sub(1), found);
    }
    match path.first() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            for branch in tokens(group.stream()).split(|token| is(token, ",")) {
                follow(branch, depth, found);
            }
        }
        Some(name) if depth == 0 => found.push(name.to_string()),
        _ => {}
    }
}

/// Adds the items of the crate's root that `code` names, in a `use`, a type, a call or a macro.
fn scan(code: &[TokenTree], depth: usize, found: &mut Vec<String>) {
    for (index, token) in code.iter().enumerate() {
        if let Some(rest) = after("crate", &code[index..]) {
            follow(rest, 0, found);
        } else if after("super", &code[index..]).is_some() {
            follow(&code[index..], depth, found);
        } else if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && is(&code[index - 2], "mod");
            scan(&tokens(group.stream()), depth + usize::from(is_module), found);
        }
    }
}

/// Maps each name that lib.rs exports to the module or crate that it comes from.
fn exports(lib: &str) -> HashMap<String, String> {
    let mut origins = HashMap::new();
    for item in tokens(lib.parse().unwrap()).split(|token| is(token, ";")) {
        let Some(start) = item.iter().position(|token| is(token, "use")) else { continue };
        let path = after("crate", &item[start + 1..]).unwrap_or(&item[start + 1..]);
        let last = path.last().unwrap().to_string();
        for name in last.split(['{', '}', ',']).filter_map(|it| it.split_whitespace().last()) {
            origins.insert(name.to_owned(), path[0].to_string());
        }
    }
    origins
}

/// Returns what the file at `path`, relative to src/, uses from a layer above its own.
fn violations(path: &Path, source: &str, exports: &HashMap<String, String>) -> Vec<String> {
    let path = path.with_extension("");
    let modules: Vec<_> = path.iter().filter(|it| *it != "mod").collect();
    let own = modules[0].to_str().unwrap();
    let own_layer = layer(own).unwrap_or_else(|| panic!("give the module `{own}` a layer"));
    let mut names = Vec::new();
    scan(&tokens(source.parse().unwrap()), modules.len(), &mut names);
    names.retain(|name| {
        let origin = exports.get(name).unwrap_or(name);
        name == "*" || layer(origin).is_some_and(|layer| layer < own_layer)
    });
    names.sort();
    names.dedup();
    names
}

#[test]
fn no_module_uses_a_layer_above_its_own() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let exports = exports(&fs::read_to_string(src.join("lib.rs")).unwrap());
    let (mut pending, mut found, mut files) = (vec![src.clone()], Vec::new(), 0);
    while let Some(path) = pending.pop() {
        let relative = path.strip_prefix(&src).unwrap();
        if relative == Path::new("bin") || relative == Path::new("lib.rs") {
            continue;
        } else if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") {
            files += 1;
            for name in violations(relative, &fs::read_to_string(&path).unwrap(), &exports) {
                found.push(format!("{} uses {name}", relative.display()));
            }
        }
    }
    assert!(files > 50, "only {files} files were read");
    assert!(found.is_empty(), "these imports go against the order: {found:#?}");
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let exports = exports("pub use runtime::{CutOff, Result as Outcome}; pub use error::Error;");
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
        let found = violations(Path::new("request/state.rs"), source, &exports);
        assert_eq!(found.join(" "), expected, "{source}");
    }
}
