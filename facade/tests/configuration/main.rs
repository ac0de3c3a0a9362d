//! What `check` promises of `serve`, and what a reload or a live change does when things go wrong.

mod check;
mod handlers;
mod reload;
#[path = "../support/mod.rs"]
mod support;

const DEMO: &str = "<handler><uri>/</uri><name>demo</name></handler>";
