//! The manual's Rust examples, each with the code that it leaves out.
//!
//! One that names a fixed address is only compiled. The README's is a doctest.

mod axum;
mod client;
mod connections;
mod handlers;
mod pool;
mod proxy;

use std::fs;
use std::path::Path;

type Done<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn texts(folder: &str, extension: &str) -> Vec<String> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == extension));
    paths.map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// Leaves out what rustfmt may add or move.
fn essence(code: &str) -> String {
    code.chars().filter(|c| !c.is_whitespace() && !",{}".contains(*c)).collect()
}

#[test]
fn every_example_of_the_manual_is_in_these_files() {
    let tested = essence(&texts("tests/manual", "rs").concat());
    let pages = texts("../docs", "md").concat();
    let examples: Vec<_> = pages.split("```").filter_map(|it| it.strip_prefix("rust")).collect();
    assert!(examples.len() > 10);
    let paragraphs = examples.iter().flat_map(|it| it.split_once('\n').unwrap().1.split("\n\n"));
    let missing: Vec<_> = paragraphs.filter(|it| !tested.contains(&essence(it))).collect();
    assert!(missing.is_empty(), "add these to tests/manual:\n\n{}", missing.join("\n\n"));
}
