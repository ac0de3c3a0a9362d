//! What `check` promises of `serve`, and what a reload or a live change does when things go wrong.

mod check;
mod compression;
mod edge;
mod fronts;
mod handlers;
#[path = "../../../connector/tests/ajp/httpd.rs"]
mod httpd;
mod jeus_cases;
mod jeus_defaults;
mod logs_and_mail;
mod private_files;
mod reload;
mod rules;
#[path = "../../../monitor/tests/support/smtp.rs"]
#[allow(dead_code)]
mod smtp;
#[path = "../support/mod.rs"]
mod support;
mod upgrade;

use support::PATIENCE;

const DEMO: &str = "<handler><uri>/</uri><name>demo</name></handler>";
