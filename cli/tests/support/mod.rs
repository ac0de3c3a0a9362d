//! What the end-to-end tests share: files, the real binary, and all that the library's tests have.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

#[path = "../../../facade/tests/support/mod.rs"]
mod library;
mod load;
mod process;
mod site;

pub(crate) use library::*;
pub(crate) use load::restart_in_turn_under_load;
pub(crate) use process::{Process, STATE_HOME, cofferdam};
pub(crate) use site::Site;
