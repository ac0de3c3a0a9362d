//! Loads and checks files through the public API.

mod applications;
mod connections;
mod groups;
mod jeus;
mod mail;
mod manual;
mod pools;
mod protections;
mod robustness;
mod samples;
mod support;
mod text;
