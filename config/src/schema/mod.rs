//! The elements of the files and their rules, one module for each part.

mod access_log;
mod address;
mod advice;
mod application;
mod capacity;
mod connection;
mod connector;
mod deployment;
mod domain;
mod downloads;
mod engine;
mod fence;
mod group;
mod handler;
mod host;
mod listener;
mod mail;
pub(crate) mod places;
mod pool;
mod prefix;
mod proxy;
mod response;
mod root;
mod target;
mod tls;
mod watchdog;

pub(crate) use root::{check, load_application, load_server};
